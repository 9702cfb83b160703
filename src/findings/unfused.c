// Runs of small elementwise kernels, which one kernel could do in one pass over memory.
#include "findings/rule.h"

#define MAX_KERNEL_NS (50 * GW_US)
#define MIN_RUN 3

struct run {
    const struct gw_op *first, *longest;
    int64_t length, budget_ns;
};

// Fused, a run would still take as long as its longest kernel.
static void end_run(struct gw_account *account, struct gw_gpu_view *gpu, struct run *run)
{
    if (run->length >= MIN_RUN) {
        gw_charge_op(account, run->first, gw_max(0, run->budget_ns - GW_DURATION(run->longest)));
        for (const struct gw_op *op = run->first; run->length-- > 0; op = gw_shown_from(gpu, op + 1)) {
            if (op != run->longest) {
                gw_shorten_op(account, op, gw_estimate_of(0.2, 0, 0.6));
            }
        }
    }
    *run = (struct run){NULL};
}

// A library's helpers run inside one call of its own, where nobody else can fuse them.
static bool is_librarys(struct gw_account *account, const struct gw_op *op)
{
    uint32_t *known = gw_map_at(account->inquiry->pool, account->state, op->name);

    if (*known == GW_NONE) {
        *known =
            gw_contains_any(gw_text(account->inquiry->trace, op->name),
                            "TensorOp|OpTensor|batched_transpose|cudnn|cublas|miopen|MIOpen|nchwToNhwc|nhwcToNchw");
    }
    return *known;
}

static void examine(struct gw_account *account, struct gw_gpu_view *gpu)
{
    struct run run = {NULL};

    GW_EACH_OP (op, gpu) {
        unsigned category = gw_category_of(gpu->view->facts, op);
        bool fusible = category == GW_ELEMENTWISE || category == GW_ACTIVATION || category == GW_COPYING;

        if (fusible && GW_DURATION(op) < MAX_KERNEL_NS && !is_librarys(account, op)) {
            run = (struct run){run.first ? run.first : op,
                               run.longest && GW_DURATION(run.longest) >= GW_DURATION(op) ? run.longest : op,
                               run.length + 1, run.budget_ns + gw_budget_ns(gpu, op)};
        } else {
            end_run(account, gpu, &run);
        }
    }
    end_run(account, gpu, &run);
}

static bool describe(const struct gw_account *account, struct gw_finding *finding)
{
    finding->title = "Small elementwise kernels run one after another";
    finding->evidence =
        GW_SAY("In %s of three or more, each kernel passes over memory again; the costliest begins with %s.",
               gw_counted(account->count, "run").text, gw_top_op_name(account));
    finding->fix = gw_uses_pytorch(account)
                       ? "Fuse them with torch.compile, or use fused operators; `gpuwhy layers` shows the runs."
                       : "Fuse each run into one kernel; `gpuwhy layers` shows them.";
    return true;
}

const struct gw_rule gw_unfused_rule = {
    .id = "unfused",
    .min_percent = 5,
    .examine = examine,
    .state_bytes = sizeof(struct gw_map), // whether each name is a library's
    .assumes = "In each run the longest kernel stays, and up to 60% of the others' time, on the GPU and on the host.",
    .effects = GW_FUSES,
    .describe = describe,
};
