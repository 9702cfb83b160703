// The accounts, and the busy time's share of them. diagnosis_idle.c has the idle time's.
#include "findings/diagnosis.h"

#define MIN_PAGEABLE_BYTES ((int64_t)(64 * GW_KIB)) // smaller copies take no longer than pinned ones
#define MIN_SMALL_GRID_NS (20 * GW_US)              // a shorter kernel is mostly its own start-up
#define MAX_UNFUSED_NS (50 * GW_US)
#define MIN_LAUNCH_BOUND_GAPS 10
#define MIN_UNFUSED_RUN 3
#define FIRST_TENSOR_CORE_MAJOR 7

void gw_charge(struct gw_account *account, int64_t time_ns, const void *instance, struct gw_span place)
{
    bool is_new = instance != account->last_case;

    account->time_ns += time_ns;
    account->count += is_new;
    account->last_case = instance;
    account->case_ns = time_ns + (is_new ? 0 : account->case_ns);
    if (account->case_ns > account->worst_ns) {
        account->worst_ns = account->case_ns;
        account->worst = place;
    }
}

void gw_blame_site(struct gw_pool *pool, struct gw_account *account, uint32_t site, int64_t time_ns)
{
    GW_GROUP(pool, account->site_of_id, account->sites, site, site)->time_ns += time_ns;
}

static struct gw_culprit costliest(const struct gw_culprit *culprits, size_t count)
{
    struct gw_culprit top = {.id = GW_NONE};

    for (size_t i = 0; i < count; i++) {
        top = culprits[i].time_ns > top.time_ns ? culprits[i] : top;
    }
    return top;
}

struct gw_culprit gw_top_site(const struct gw_account *account)
{
    return costliest(account->sites.items, account->sites.count);
}

struct gw_culprit gw_top_kernel(const struct gw_account *account)
{
    return costliest(account->kernels.items, account->kernels.count);
}

static void charge_op(struct gw_diagnosis *diagnosis, enum gw_account_kind kind, const struct gw_op *op,
                      int64_t time_ns)
{
    struct gw_account *account = &diagnosis->accounts[kind];

    gw_charge(account, time_ns, op, GW_SPAN_OF(op));
    GW_GROUP(diagnosis->request->pool, account->kernel_of_id, account->kernels, op->name, op->name, .example = op)
        ->time_ns += time_ns;
}

// Libraries say in a kernel's name which instructions it uses. A name that says nothing is given the benefit.
static bool runs_on_plain_cores(const struct gw_trace *trace, const struct gw_device *device, const char *name)
{
    const char *gpu = gw_text(trace, device->gpu.name);

    if (gw_starts_with(name, "Cijk_")) {
        return !gw_contains(name, "_MI") && gw_contains(name, "_ISA9");
    }
    bool has_tensor_cores = device->gpu.major == GW_NULL ? gw_contains_any(name, "volta_|turing_|ampere_|sm80_|sm90_")
                                                         : device->gpu.major >= FIRST_TENSOR_CORE_MAJOR;

    return has_tensor_cores && trace->vendor != GW_AMD && !(gpu && gw_contains_any(gpu, "GTX|MX")) &&
           gw_contains_any(name, "_sgemm|_scudnn|_simt_|_ffma|sgemm_largek") &&
           !gw_contains_any(name, "tensorop|tf32|s1688|s884|s16816");
}

struct pass {
    struct gw_diagnosis *diagnosis;
    const struct gw_device *device;
    gw_flag *on_plain_cores;                  // for each text, plus one
    const struct gw_op *run, *longest_in_run; // of small elementwise kernels
    int64_t run_ns;
};

// Fused, a run would still take as long as its longest kernel.
static void end_run(struct pass *pass, const struct gw_op *end)
{
    if (pass->run && end - pass->run >= MIN_UNFUSED_RUN) {
        charge_op(pass->diagnosis, GW_FOR_UNFUSED, pass->run,
                  gw_max(0, pass->run_ns - GW_DURATION(pass->longest_in_run)));
    }
    pass->run = NULL;
}

static void judge_kernel(struct pass *pass, const struct gw_op *op, int64_t budget_ns)
{
    const struct gw_trace *trace = pass->diagnosis->request->trace;
    int64_t units = pass->device->gpu.units;

    if (op->category == GW_GEMM || op->category == GW_CONV) {
        if (!pass->on_plain_cores[op->name]) {
            pass->on_plain_cores[op->name] = 1 + runs_on_plain_cores(trace, pass->device, gw_text(trace, op->name));
        }
        if (pass->on_plain_cores[op->name] > 1) {
            charge_op(pass->diagnosis, GW_FOR_PLAIN_CORES, op, budget_ns);
        }
    }
    int64_t workgroups = GW_DURATION(op) >= MIN_SMALL_GRID_NS ? gw_workgroups(gw_work_of(trace, op)) : GW_NULL;

    // A kernel that shared the GPU with others did not leave it empty.
    if (workgroups > 0 && workgroups <= units / 2 && 10 * budget_ns >= 9 * GW_DURATION(op)) {
        charge_op(pass->diagnosis, GW_FOR_SMALL_GRIDS, op,
                  (int64_t)((double)budget_ns * (1 - gw_ratio(workgroups, units))));
    }
}

static void judge_op(struct pass *pass, const struct gw_op *op, int64_t budget_ns)
{
    struct gw_diagnosis *diagnosis = pass->diagnosis;
    const struct gw_work *work = gw_work_of(diagnosis->request->trace, op);
    bool fusible = op->category == GW_ELEMENTWISE || op->category == GW_ACTIVATION || op->category == GW_COPYING;

    diagnosis->ops++;
    diagnosis->graph_ops += op->in_graph || op->kind == GW_GRAPH;
    diagnosis->unlinked_ns += op->launch == GW_NONE && !work->migration ? budget_ns : 0;
    if (fusible && GW_DURATION(op) < MAX_UNFUSED_NS) {
        pass->longest_in_run =
            !pass->run || GW_DURATION(op) > GW_DURATION(pass->longest_in_run) ? op : pass->longest_in_run;
        pass->run_ns = budget_ns + (pass->run ? pass->run_ns : 0);
        pass->run = pass->run ? pass->run : op;
        return;
    }
    end_run(pass, op);
    if (op->category == GW_COMMUNICATION) {
        charge_op(diagnosis, GW_FOR_COMMUNICATION, op, budget_ns);
    } else if (work->migration) {
        charge_op(diagnosis, GW_FOR_MIGRATIONS, op, budget_ns);
    } else if (op->kind == GW_COPY && work->pageable == GW_YES && work->bytes >= MIN_PAGEABLE_BYTES) {
        charge_op(diagnosis, GW_FOR_PAGEABLE, op, budget_ns);
        diagnosis->pageable_bytes = gw_add(diagnosis->pageable_bytes, work->bytes);
        diagnosis->pageable_copy_ns += GW_DURATION(op);
    } else if (op->kind == GW_KERNEL && op->category != GW_MEMORY) {
        judge_kernel(pass, op, budget_ns);
    }
}

static void diagnose_busy(struct gw_diagnosis *diagnosis, const struct gw_device *device)
{
    const struct gw_request *request = diagnosis->request;
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(request->pool);
    struct gw_cover *windows = gw_windows_of(request->view, &diagnosis->scope, device);
    const int64_t *budgets = gw_budget_of(scratch, device, windows);
    struct pass pass = {diagnosis, device,
                        .on_plain_cores = GW_NEW_ARRAY(scratch, gw_flag, gw_text_count(request->trace))};

    GW_EACH (op, device->ops) {
        int64_t budget_ns = budgets[GW_INDEX_OF(device->ops, op)];

        diagnosis->busy_ns += budget_ns;
        diagnosis->category_ns[op->category] += budget_ns;
        if (budget_ns > 0 || gw_in_windows(windows, op->start_ns)) {
            judge_op(&pass, op, budget_ns);
        } else {
            end_run(&pass, op);
        }
    }
    end_run(&pass, device->ops.items + device->ops.count);
}

// The GPU work that slow steps had beyond a typical one's. Their extra idle time is charged gap by gap.
static void diagnose_slow_steps(struct gw_diagnosis *diagnosis, const struct gw_device *device)
{
    const struct gw_steps *steps = gw_steps_of(diagnosis->request->view, device);
    const struct gw_step *typical[GW_STEP_KINDS] = {0};

    GW_EACH (step, steps->all) {
        if (!step->slow || diagnosis->request->view->cut_in_time) {
            continue;
        }
        typical[step->kind] =
            typical[step->kind] ? typical[step->kind] : gw_typical_step(diagnosis->request->pool, steps, step->kind);
        gw_charge(&diagnosis->accounts[GW_FOR_SLOW_STEPS], gw_max(0, step->busy_ns - typical[step->kind]->busy_ns),
                  step, step->window);
        diagnosis->slow_steps++;
        if (!diagnosis->slowest_step || gw_length_ns(step->window) > gw_length_ns(diagnosis->slowest_step->window)) {
            diagnosis->slowest_device = device;
            diagnosis->slowest_step = step;
            diagnosis->its_typical_step = typical[step->kind];
        }
    }
}

static void move_account(struct gw_pool *pool, struct gw_account *from, struct gw_account *to)
{
    to->time_ns += from->time_ns;
    to->idle_ns += from->idle_ns;
    to->count += from->count;
    to->worst = from->worst_ns > to->worst_ns ? from->worst : to->worst;
    to->worst_ns = gw_max(from->worst_ns, to->worst_ns);
    GW_EACH (site, from->sites) {
        gw_blame_site(pool, to, site->id, site->time_ns);
    }
    *from = (struct gw_account){0};
}

// A few gaps are no pattern. But where most of the host's time comes in many short stretches, the long ones are of
// the same making.
static void fold_host_work(struct gw_diagnosis *diagnosis)
{
    struct gw_account *launches = &diagnosis->accounts[GW_FOR_LAUNCHES];
    struct gw_account *work = &diagnosis->accounts[GW_FOR_HOST_WORK];

    if (launches->count < MIN_LAUNCH_BOUND_GAPS) {
        move_account(diagnosis->request->pool, launches, work);
    } else if (launches->time_ns >= 2 * work->time_ns) {
        move_account(diagnosis->request->pool, work, launches);
    }
}

struct gw_diagnosis *gw_diagnose(const struct gw_request *request)
{
    struct gw_diagnosis *diagnosis = GW_NEW(request->pool, struct gw_diagnosis);

    diagnosis->request = request;
    diagnosis->scope = gw_verdict_scope(request->view, request->pool);
    diagnosis->category_ns = GW_NEW_ARRAY(request->pool, int64_t, gw_category_count(request->view->options.rules));
    GW_EACH (device, request->trace->devices) {
        diagnose_busy(diagnosis, device);
        diagnose_slow_steps(diagnosis, device);
        gw_diagnose_idle(diagnosis, device);
    }
    fold_host_work(diagnosis);
    return diagnosis;
}
