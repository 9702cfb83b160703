#include "reports/summary.h"

#include "derive/narrow.h"
#include "findings/rule.h"
#include "reports/findings.h"
#include "reports/steps.h"

#define NOTABLE_IDLE_SHARE 0.1
#define TOP_CATEGORIES 4
#define TOP_KERNELS 5

struct verdict {
    const char *verdict, *scope;
    int64_t steps, wall_ns, busy_ns, idle_ns, lead_ns;
};

#define ROW struct verdict
static const struct gw_column verdict_columns[] = {
    GW_COLUMN(verdict, GW_SHOW), GW_COLUMN(scope),   GW_COLUMN(steps),   GW_COLUMN(wall_ns),
    GW_COLUMN(busy_ns),          GW_COLUMN(idle_ns), GW_COLUMN(lead_ns),
};
static const struct gw_table_spec verdict_table = GW_TABLE("summary", NULL, GW_VERDICT, 0, verdict_columns);
#undef ROW

struct share {
    const char *name, *short_name, *category;
    int64_t calls, time_ns;
    double share;
};

typedef GW_VECTOR(struct share) share_list;

#define ROW struct share
static const struct gw_column budget_columns[] = {GW_COLUMN(name, GW_SHOW), GW_COLUMN_AT("budget_ns", time_ns, GW_SHOW),
                                                  GW_COLUMN(share, GW_SHOW | GW_BAR)};
static const struct gw_column kernel_columns[] = {
    GW_COLUMN(name, GW_MATCH),
    GW_COLUMN(short_name, GW_SHOW | GW_LONG, "top kernels"),
    GW_COLUMN(category, GW_IF_ROOM),
    GW_COLUMN(calls, GW_SHOW),
    GW_COLUMN_AT("total_ns", time_ns, GW_SHOW),
    GW_COLUMN(share, GW_SHOW),
};
static const struct gw_column device_columns[] = {
    GW_COLUMN(name, GW_SHOW),
    GW_COLUMN_AT("busy_ns", time_ns, GW_SHOW),
    GW_COLUMN(share, GW_SHOW | GW_BAR),
};
static const struct gw_column host_columns[] = {
    GW_COLUMN(name, GW_SHOW | GW_LONG, "on the host"),
    GW_COLUMN_AT("kind", category, GW_SHOW),
    GW_COLUMN(calls, GW_SHOW),
    GW_COLUMN_AT("total_ns", time_ns, GW_SHOW),
};
static const struct gw_table_spec budget_table = GW_TABLE("budget", NULL, GW_BARE_GRID, 0, budget_columns);
static const struct gw_table_spec kernels_table = GW_TABLE("top_kernels", NULL, GW_GRID, 0, kernel_columns);
static const struct gw_table_spec devices_table = GW_TABLE("busy_devices", NULL, GW_BARE_GRID, 4, device_columns);
static const struct gw_table_spec host_table = GW_TABLE("top_host_events", NULL, GW_GRID, 0, host_columns);

const char *gw_headline(struct gw_pool *pool, const struct gw_view *view)
{
    const struct gw_gpu_view *first = view->gpus.count ? view->gpus.items : NULL;
    const char *gpu = first ? gw_gpu_name(pool, view->trace, &first->device->gpu) : NULL;
    const struct gw_steps *steps = first ? first->steps : NULL;
    struct gw_buffer text = {.pool = pool};

    gw_put(&text, view->trace->format->title);
    if (view->gpus.count > 1) {
        gw_putf(&text, " · %zu × %s", view->gpus.count, gpu ? gpu : "GPU");
    } else if (gpu) {
        gw_putf(&text, " · %s", gpu);
    }
    if (view->narrowing) {
        gw_putf(&text, " · only %s", view->narrowing);
    } else if (steps && steps->all.count > 0) {
        gw_putf(&text, " · %s", gw_counted((int64_t)steps->all.count, steps->inferred ? "inferred step" : "step").text);
    }
    return gw_buffer_text(&text);
}

// ---- The verdict ----

static share_list busy_shares(const struct gw_inquiry *inquiry)
{
    const struct gw_rules *rules = inquiry->facts->options.rules;
    share_list shares = {0};

    for (size_t category = 0; category < gw_category_count(rules); category++) {
        if (inquiry->category_ns[category] > 0) {
            *GW_APPEND(inquiry->pool, shares) =
                (struct share){gw_category_name(rules, category), .time_ns = inquiry->category_ns[category]};
        }
    }
    GW_SORT_ROWS(inquiry->pool, shares, time_ns, name);
    return shares;
}

static const char *why_idle(const struct gw_inquiry *inquiry)
{
    const struct gw_account *most = inquiry->accounts.items;
    int64_t idle_ns = 0;

    GW_EACH (account, inquiry->accounts) {
        most = account->idle_ns > most->idle_ns ? account : most;
        idle_ns += account->idle_ns;
    }
    return gw_format(inquiry->pool, "%s %s", 2 * most->idle_ns > idle_ns ? "mostly" : "above all", most->rule->waiting);
}

static const char *why_busy(const struct gw_inquiry *inquiry, const share_list *kernels)
{
    share_list shares = busy_shares(inquiry);
    struct gw_buffer text = {.pool = inquiry->pool};
    int64_t named_ns = 0;

    if (kernels->count > 0 && shares.count > 0 &&
        gw_equal(shares.items[0].name, "other")) { // then a kernel's name says more
        return gw_format(text.pool, "above all with %s (%s)", kernels->items[0].short_name,
                         gw_percent(gw_ratio(kernels->items[0].time_ns, inquiry->wall_ns)).text);
    }

    for (size_t i = 0; i < shares.count && i < 2 && 10 * gw_ratio(named_ns, inquiry->busy_ns) < 8; i++) {
        const char *name = shares.items[i].name;

        name = gw_equal(name, "other")    ? "uncategorised kernels"
               : gw_equal(name, "memory") ? "copies and fills"
               : gw_equal(name, "graph")  ? "graphs"
                                          : name;
        gw_putf(&text, "%s %s (%s)", i ? " and" : "", name,
                gw_percent(gw_ratio(shares.items[i].time_ns, inquiry->wall_ns)).text);
        named_ns += shares.items[i].time_ns;
    }
    return gw_format(text.pool, "%s with%s", 2 * named_ns > inquiry->busy_ns ? "mostly" : "above all",
                     gw_buffer_text(&text));
}

static const char *verdict_of(const struct gw_inquiry *inquiry, const share_list *kernels)
{
    struct gw_pool *pool = inquiry->pool;
    int64_t devices = (int64_t)inquiry->view->gpus.count;
    int64_t whole_ns = inquiry->wall_ns;
    bool lead_matters = gw_ratio(inquiry->lead_ns, gw_inquired_ns(inquiry)) >= NOTABLE_IDLE_SHARE;
    double idle_share = gw_ratio(whole_ns - inquiry->busy_ns, whole_ns);
    const char *subject = devices == 1 ? "The GPU was" : gw_format(pool, "The %lld GPUs were", (long long)devices);
    const char *time = gw_format(pool, "%s%s", gw_time(whole_ns / devices).text, devices == 1 ? "" : " on average");

    if (inquiry->steps) {
        time = gw_format(pool, "%s (%s)", gw_counted(inquiry->steps / devices, "steady step").text, time);
    }
    if (inquiry->busy_ns == 0 && whole_ns == 0) {
        return "No GPU time falls in this part of the trace.";
    }
    if (idle_share < NOTABLE_IDLE_SHARE && !lead_matters) {
        return gw_format(pool, "%s busy for %s of %s, %s.", subject, gw_percent(1 - idle_share).text, time,
                         why_busy(inquiry, kernels));
    }
    return gw_format(pool, "%s idle for %s of %s%s, %s.", subject, gw_percent(idle_share).text, time,
                     lead_matters
                         ? gw_format(pool, " and for %s before its first op", gw_time(inquiry->lead_ns / devices).text)
                         : "",
                     why_idle(inquiry));
}

// ---- The tables ----

static void add_shares(const struct gw_request *request, const struct gw_table_spec *spec, share_list rows,
                       int64_t whole_ns)
{
    GW_EACH (row, rows) {
        row->share = gw_ratio(row->time_ns, whole_ns);
    }
    GW_ADD_TABLE(request->result, spec, rows);
}

static void add_budget(const struct gw_request *request, const struct gw_inquiry *inquiry)
{
    static const char *const idle_names[] = {"idle: host", "idle: launch", "idle: queued", "idle: unknown"};
    GW_LISTS_ALL(idle_names, GW_CAUSES);
    struct gw_pool *pool = inquiry->pool;
    share_list rows = busy_shares(inquiry);
    int64_t cause_ns[GW_CAUSES] = {0};

    if (rows.count > TOP_CATEGORIES + 1) {
        struct share *rest = &rows.items[TOP_CATEGORIES];

        for (const struct share *row = rest + 1; row < rows.items + rows.count; row++) {
            rest->time_ns += row->time_ns;
        }
        rest->name = gw_format(pool, "%zu more categories", rows.count - TOP_CATEGORIES);
        rows.count = TOP_CATEGORIES + 1;
    }
    for (enum gw_reason reason = 0; reason < GW_REASONS; reason++) {
        cause_ns[gw_cause_of(reason)] += inquiry->idle.reason_ns[reason];
    }
    for (int cause = 0; cause < GW_CAUSES; cause++) {
        if (cause_ns[cause] > 0) {
            *GW_APPEND(pool, rows) = (struct share){idle_names[cause], .time_ns = cause_ns[cause]};
        }
    }
    add_shares(request, &budget_table, rows, inquiry->wall_ns);
}

static void add_devices(const struct gw_request *request)
{
    share_list rows = {0};

    GW_EACH (gpu, request->view->gpus) {
        const struct gw_timeline *timeline = gw_timeline_of(gpu);
        struct gw_place place = gw_place_of(gpu);

        *GW_APPEND(request->pool, rows) =
            (struct share){gw_format(request->pool, "GPU %lld of process %lld, busy",
                                     (long long)gw_or(place.device, -1), (long long)gw_or(place.process, -1)),
                           .time_ns = timeline->busy_ns, .share = gw_ratio(timeline->busy_ns, gw_wall_ns(timeline))};
    }
    gw_add_rows(request->result, &devices_table, rows.items, rows.count > 1 ? rows.count : 0);
}

static share_list top_kernels(const struct gw_request *request, const struct gw_inquiry *inquiry)
{
    uint32_t *row_of_name = GW_NEW_ARRAY(request->pool, uint32_t, gw_text_count(request->trace)); // plus one
    share_list rows = {0};

    GW_EACH (gpu, inquiry->view->gpus) {
        GW_EACH_OP (op, gpu) {
            if (op->kind != GW_KERNEL && op->kind != GW_GRAPH) {
                continue;
            }
            if (!row_of_name[op->name]) {
                *GW_APPEND(request->pool, rows) =
                    (struct share){gw_text(request->trace, op->name), .category = gw_category_text(request->facts, op)};
                row_of_name[op->name] = (uint32_t)rows.count;
            }
            rows.items[row_of_name[op->name] - 1].calls++;
            rows.items[row_of_name[op->name] - 1].time_ns += gw_shown_ns(gpu, op);
        }
    }
    GW_SORT_ROWS(request->pool, rows, time_ns, name);
    rows.count = gw_min_size(rows.count, TOP_KERNELS);
    GW_SHORTEN(request->pool, rows, name, short_name);
    return rows;
}

static void note_steps(const struct gw_request *request, const struct gw_inquiry *inquiry)
{
    struct gw_gpu_view *gpu = request->view->gpus.items;
    int64_t apart_ns = gw_view_wall_ns(request->view) - inquiry->wall_ns;
    struct gw_buffer text = {.pool = request->pool};

    for (enum gw_step_kind kind = 0; kind < GW_STEP_KINDS; kind++) {
        struct gw_step_stats row = gw_step_stats_of(request, gpu, kind);

        if (row.stats.calls > 0) {
            gw_putf(&text, "A %s%sstep takes %s", row.kind ? row.kind : "", row.kind ? " " : "",
                    gw_time(row.stats.median_ns).text);
            gw_putf(&text, row.stats.calls > 1 ? " (%s to %s). " : ". ", gw_time(row.stats.min_ns).text,
                    gw_time(row.stats.max_ns).text);
        }
    }
    if (apart_ns > 0) {
        gw_putf(&text, "Left out above: %s in the first step, in warm-up or outside the steps.",
                gw_time(apart_ns / (int64_t)request->view->gpus.count).text);
    }
    if (text.length > 0) {
        gw_note(request->result, "%.*s", (int)gw_trim(gw_slice_of(gw_buffer_text(&text))).length, text.bytes);
    }
}

// ---- With no GPU work ----

static const char *why_no_work(const struct gw_request *request)
{
    const struct gw_trace *trace = request->trace;

    if (trace->notices[GW_FOREIGN_DEVICE] > 0) {
        return "Its work ran on a device that gpuwhy does not model.";
    }
    if (trace->notices[GW_TRUNCATED] > 0 || trace->notices[GW_DAMAGED_REST] > 0) {
        return "The file is cut short or damaged, and GPU work may have been in the part that is lost.";
    }
    if (request->facts->notices[GW_LAUNCHES_WITHOUT_OPS] > 0) {
        return "Kernels were launched, so the profiler failed to record them, or was collecting counters instead.";
    }
    return gw_format(request->pool, "The program ran none while it was recorded, or GPU tracing was off: %s.",
                     gw_how_to_record(request->pool, trace, GW_RECORD_OPS));
}

static void add_host_side(const struct gw_request *request)
{
    struct gw_map row_of_name = {0};
    share_list rows = {0};

    for (size_t i = 0; i < request->trace->threads.count * GW_INTERVAL_KINDS; i++) {
        const struct gw_thread *thread = &request->trace->threads.items[i / GW_INTERVAL_KINDS];

        GW_EACH (interval, thread->intervals[i % GW_INTERVAL_KINDS]) {
            int64_t host_ns = gw_host_ns(request->view, thread->process, GW_SPAN_OF(interval));

            if (i % GW_INTERVAL_KINDS != GW_FRAME && host_ns != GW_NULL) {
                struct share *row =
                    GW_GROUP(request->pool, row_of_name, rows, interval->name, gw_text(request->trace, interval->name),
                             .category = gw_interval_kind_text(i % GW_INTERVAL_KINDS)->name);

                row->calls++;
                row->time_ns += host_ns;
            }
        }
    }
    GW_SORT_ROWS(request->pool, rows, time_ns, name);
    gw_add_rows(request->result, &host_table, rows.items, gw_min_size(rows.count, 2 * TOP_KERNELS));
}

static void summarize_without_gpu(const struct gw_request *request)
{
    struct verdict verdict = {"The trace has no GPU work.", "all", GW_NULL, 0, 0, 0, GW_NULL};

    if (request->trace->notices[GW_FOREIGN_DEVICE] > 0) {
        verdict.verdict = "The trace has no work on an NVIDIA or AMD GPU.";
    }
    gw_add_rows(request->result, &verdict_table, &verdict, 1);
    gw_note(request->result, "%s", why_no_work(request));
    add_host_side(request);
}

static void run_summary(const struct gw_request *request)
{
    if (request->trace->devices.count == 0) {
        summarize_without_gpu(request);
        return;
    }
    const struct gw_inquiry *inquiry = gw_inquire(request->view);
    gw_findings findings = inquiry->findings;
    share_list kernels = top_kernels(request, inquiry);
    struct verdict verdict = {verdict_of(inquiry, &kernels),
                              inquiry->steps ? "steady steps" : "all",
                              inquiry->steps ? inquiry->steps : GW_NULL,
                              inquiry->wall_ns,
                              inquiry->busy_ns,
                              inquiry->wall_ns - inquiry->busy_ns,
                              inquiry->lead_ns};

    gw_add_rows(request->result, &verdict_table, &verdict, 1);
    add_budget(request, inquiry);
    add_devices(request);
    note_steps(request, inquiry);
    add_shares(request, &kernels_table, kernels, inquiry->wall_ns);
    GW_ADD_TABLE(request->result, &gw_top_findings_table, findings);
    gw_note_next_command(request->result, findings.count > gw_top_findings_table.screen_rows ? "findings TRACE"
                                          : gw_ratio(verdict.idle_ns, verdict.wall_ns) >= NOTABLE_IDLE_SHARE
                                              ? "idle TRACE"
                                              : "kernels,layers TRACE");
}

const struct gw_report gw_summary_report = {
    "summary",
    "one screen: the verdict, the budget, steps, top kernels and findings",
    run_summary,
    {&budget_table, &verdict_table, &kernels_table, &gw_top_findings_table, &devices_table, &host_table},
    GW_NEED_EVENTS,
};
