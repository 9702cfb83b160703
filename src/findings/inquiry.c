#include "base/sort.h"
#include "derive/narrow.h"
#include "findings/rule.h"

#define MIN_STEPS_FOR_STEADY 3

// In the order in which they may claim idle time.
static const struct gw_rule *const rules[] = {
    &gw_data_loader_rule,   &gw_compile_rule,          &gw_gc_rule,           &gw_allocator_rule,
    &gw_pageable_copy_rule, &gw_unified_memory_rule,   &gw_slow_step_rule,    &gw_sync_rule,
    &gw_host_work_rule,     &gw_launch_bound_rule,     &gw_stalled_rule,      &gw_event_wait_rule,
    &gw_pauses_rule,        &gw_incomplete_trace_rule, &gw_exposed_comm_rule, &gw_small_grid_rule,
    &gw_unfused_rule,       &gw_no_tensor_cores_rule,
};

// Takes the time from the rule's reasons, the first first.
static void take(struct gw_account *account, struct gw_idle_case *idle, int64_t time_ns)
{
    *GW_APPEND(account->inquiry->pool, account->gaps) = idle->gap;
    account->idle_ns += time_ns;
    for (unsigned rest = account->rule->reasons & idle->left.reasons; rest && time_ns > 0; rest &= rest - 1) {
        int64_t *left_ns = &idle->left.reason_ns[__builtin_ctz(rest)];
        int64_t taken_ns = gw_min(time_ns, *left_ns);

        account->reasons |= taken_ns > 0 ? rest & -rest : 0;
        *left_ns -= taken_ns;
        time_ns -= taken_ns;
    }
}

static void offer_gap(struct gw_inquiry *inquiry, struct gw_idle_case *idle)
{
    idle->left = idle->whole;
    GW_EACH (account, inquiry->accounts) {
        const struct gw_rule *rule = account->rule;

        if (!(rule->reasons & idle->whole.reasons)) {
            continue;
        }
        int64_t charged_ns = account->time_ns;
        int64_t claimed_ns = rule->claim ? rule->claim(account, idle) : gw_idle_ns(&idle->left, rule->reasons);

        if (claimed_ns > 0) {
            if (account->time_ns == charged_ns) { // else the rule has charged it to a case of its own
                gw_charge(account, claimed_ns, idle->gap, GW_SPAN_OF(idle->gap));
            }
            take(account, idle, claimed_ns);
        }
    }
}

static void inquire_into_lead(struct gw_inquiry *inquiry, struct gw_gpu_view *gpu)
{
    struct gw_gap *lead = GW_NEW(inquiry->pool, struct gw_gap);

    if (gw_lead_of(gpu, lead)) {
        struct gw_idle_case idle = {gpu, lead, .next = gw_op_after(inquiry->trace, lead)};

        gw_explain_gap(inquiry->facts, lead, &idle.whole);
        idle.whole.reasons &= GW_HOST_REASONS | GW_LAUNCH_REASONS; // in the rest, the GPU may have run older work
        inquiry->lead_ns += gw_idle_ns(&idle.whole, GW_ALL_REASONS);
        offer_gap(inquiry, &idle);
    }
}

static void inquire_into_idle_time(struct gw_inquiry *inquiry, struct gw_gpu_view *gpu)
{
    GW_EACH (gap, gw_timeline_of(gpu)->gaps) {
        struct gw_idle_case idle = {gpu, gap, .next = gw_op_after(inquiry->trace, gap)};

        gw_explain_gap(inquiry->facts, gap, &idle.whole);
        for (unsigned rest = idle.whole.reasons; rest; rest &= rest - 1) {
            enum gw_reason reason = (enum gw_reason)__builtin_ctz(rest);

            gw_add_idle(&inquiry->idle, reason, idle.whole.reason_ns[reason]);
        }
        offer_gap(inquiry, &idle);
    }
}

static void inquire_into_busy_time(struct gw_inquiry *inquiry, struct gw_gpu_view *gpu)
{
    GW_EACH_OP (op, gpu) {
        inquiry->busy_ns += gw_budget_ns(gpu, op);
        inquiry->category_ns[gw_category_of(inquiry->facts, op)] += gw_budget_ns(gpu, op);
        inquiry->ops++;
        inquiry->graph_ops += gw_in_graph(inquiry->facts, op) || op->kind == GW_GRAPH;
    }
    GW_EACH (account, inquiry->accounts) {
        if (account->rule->examine) {
            account->rule->examine(account, gpu);
        }
    }
}

static void describe(struct gw_inquiry *inquiry, const struct gw_account *account)
{
    const struct gw_rule *rule = account->rule;
    bool placed = account->worst_ns > 0;

    if (!rule->id ||
        (rule->min_percent > 0 && !(100 * gw_ratio(account->time_ns, gw_inquired_ns(inquiry)) >= rule->min_percent))) {
        return;
    }
    struct gw_finding finding = {
        rule->id, account->time_ns, .site = rule->min_percent > 0 ? gw_site_of_account(account) : NULL,
        .start_ns = placed ? account->worst.start_ns : GW_NULL, .end_ns = placed ? account->worst.end_ns : GW_NULL};

    if (rule->describe(account, &finding)) {
        finding.share = gw_ratio(finding.cost_ns, gw_inquired_ns(inquiry));
        *GW_APPEND(inquiry->pool, inquiry->findings) = finding;
    }
}

static int costliest_first(const void *a, const void *b, void *context)
{
    const struct gw_finding *first = a;
    const struct gw_finding *second = b;
    int order = gw_compare(second->cost_ns, first->cost_ns);

    (void)context;
    return order ? order : gw_compare_text(first->id, second->id);
}

// The steady steps if there are three or more steps, and else the whole.
static void choose_part(struct gw_inquiry *inquiry, struct gw_view *view)
{
    bool enough = view->gpus.count > 0 && !view->cut_in_time; // whoever narrows has chosen a part

    GW_EACH (gpu, view->gpus) {
        enough &= gw_steps_of(gpu)->all.count >= MIN_STEPS_FOR_STEADY;
    }
    struct gw_view *steady = enough ? gw_view_of_steady_steps(view->pool, view, GW_STEP_KINDS) : NULL;

    inquiry->view = steady && gw_view_wall_ns(steady) > 0 ? steady : view;
    inquiry->wall_ns = gw_view_wall_ns(inquiry->view);
    for (size_t i = 0; inquiry->view != view && i < view->gpus.count; i++) {
        inquiry->steps += (int64_t)gw_steps_of(&steady->gpus.items[i])->all.count;
    }
}

static struct gw_inquiry *open_inquiry(struct gw_view *view)
{
    struct gw_pool *pool = view->pool;
    struct gw_inquiry *inquiry = GW_NEW(pool, struct gw_inquiry);

    *inquiry =
        (struct gw_inquiry){pool, view->facts, view->trace,
                            .category_ns = GW_NEW_ARRAY(pool, int64_t, gw_category_count(view->facts->options.rules))};
    for (size_t i = 0; i < GW_COUNT_OF(rules); i++) {
        void *state = gw_allocate(pool, rules[i]->state_bytes, 1);

        *GW_APPEND(pool, inquiry->accounts) = (struct gw_account){inquiry, rules[i], .state = state};
    }
    choose_part(inquiry, view);
    return inquiry;
}

const struct gw_inquiry *gw_inquire(struct gw_view *view)
{
    if (view->inquiry) {
        return view->inquiry;
    }
    struct gw_inquiry *inquiry = open_inquiry(view);

    GW_EACH (gpu, inquiry->view->gpus) {
        inquire_into_busy_time(inquiry, gpu);
        inquire_into_lead(inquiry, gpu);
        inquire_into_idle_time(inquiry, gpu);
    }
    GW_EACH (account, inquiry->accounts) {
        if (account->rule->settle) {
            account->rule->settle(account);
        }
    }
    GW_EACH (account, inquiry->accounts) {
        describe(inquiry, account);
    }
    GW_SORT(inquiry->pool, inquiry->findings, costliest_first);
    return view->inquiry = inquiry;
}
