// Unified memory that moves on demand.
#include "findings/rule.h"

static int64_t claim(struct gw_account *account, const struct gw_idle_case *idle)
{
    return gw_work_of(account->inquiry->trace, idle->next)->migration ? idle->left.reason_ns[GW_UNLINKED] : 0;
}

static void examine(struct gw_account *account, struct gw_gpu_view *gpu)
{
    GW_EACH_OP (op, gpu) {
        if (op->kind == GW_COPY && gw_work_of(account->inquiry->trace, op)->migration) {
            gw_charge_op(account, op, gw_budget_ns(gpu, op));
        }
    }
}

static bool describe(const struct gw_account *account, struct gw_finding *finding)
{
    finding->title = "Unified memory moves page by page, on demand";
    finding->evidence = "The cost is the migrations and the pauses before them. Kernels that fault run longer too.";
    finding->fix = GW_SAY("Move the data ahead with %s, or copy it explicitly.",
                          gw_by_vendor(account, "cudaMemPrefetchAsync", "hipMemPrefetchAsync", "queue::prefetch"));
    return true;
}

const struct gw_rule gw_unified_memory_rule = {
    .id = "unified-memory",
    .min_percent = 5,
    .reasons = GW_REASON(GW_UNLINKED),
    .claim = claim,
    .waiting = "between migrations of unified memory",
    .examine = examine,
    .describe = describe,
};
