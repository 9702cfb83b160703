// The GPU waits while the host is inside MPI. What MPI does in there is its own affair, so this names the call.
#include "findings/rule.h"

#define INSIDE_MPI \
    (GW_REASON(GW_ALLOCATOR) | GW_REASON(GW_SYNC) | GW_REASON(GW_HOST_COMMUNICATION) | GW_REASON(GW_COPY_LAUNCH))

struct state {
    int64_t copies, bytes;
};

static int64_t claim(struct gw_account *account, const struct gw_idle_case *idle)
{
    struct gw_facts *facts = account->inquiry->facts;

    if (!(gw_traits_in_trace(facts) & GW_IN_MPI)) {
        return 0;
    }
    return gw_is_mpis(facts, idle->next) ? gw_idle_ns(&idle->left, INSIDE_MPI)
                                         : idle->left.reason_ns[GW_HOST_COMMUNICATION];
}

static void examine(struct gw_account *account, struct gw_gpu_view *gpu)
{
    struct state *state = account->state;

    GW_EACH_OP (op, gpu) {
        if (op->kind == GW_COPY && gw_is_mpis(gpu->view->facts, op)) {
            gw_charge(account, gw_budget_ns(gpu, op), op, GW_SPAN_OF(op));
            state->copies++;
            state->bytes += gw_clamp(gw_work_of(gpu->view->trace, op)->bytes, 0, INT32_MAX);
        }
    }
}

static bool describe(const struct gw_account *account, struct gw_finding *finding)
{
    const struct state *state = account->state;

    if (state->copies == 0) {
        finding->id = "mpi-wait";
        finding->title = "The GPU waits while the host is in MPI";
        finding->evidence = GW_SAY("That happened %s, with nothing queued.", gw_how_often(account));
        finding->fix =
            "Launch the work that needs no message before waiting for one. `gpuwhy ranks` shows who is late.";
        return true;
    }
    finding->title = "MPI stages GPU buffers through the host";
    finding->evidence = GW_SAY("Its calls made %s copies of %s on average, and the GPU had nothing else to do.",
                               gw_count(state->copies).text, gw_size(state->bytes / state->copies).text);
    finding->fix = GW_SAY(
        "Compute while messages travel, send fewer and larger ones, or use %s or an MPI that sends from GPU to GPU.",
        gw_by_vendor(account, "NCCL", "RCCL", "oneCCL"));
    return true;
}

const struct gw_rule gw_mpi_rule = {
    .id = "mpi-staging",
    .min_percent = 5,
    .explains = GW_BY_HOST,
    .reasons = INSIDE_MPI,
    .claim = claim,
    .waiting = "waiting while the host was in MPI",
    .examine = examine,
    .state_bytes = sizeof(struct state),
    .describe = describe,
};
