// One pass over the verdict's scope that measures all that the findings and the summary need. Each idle nanosecond
// is charged to exactly one account, so no two findings can claim it.
#pragma once

#include "derive/idle.h"
#include "derive/scope.h"
#include "derive/syncs.h"
#include "reports/report.h"

enum gw_account_kind {
    // Idle time.
    GW_FOR_DATA,
    GW_FOR_COMPILE,
    GW_FOR_GC,
    GW_FOR_ALLOCATOR,
    GW_FOR_SYNC,
    GW_FOR_LAUNCHES,  // short stretches of host work, and the launches themselves
    GW_FOR_HOST_WORK, // long stretches
    GW_FOR_STALLS,
    GW_FOR_EVENTS,
    GW_FOR_SPACING,
    GW_FOR_UNLINKED,
    // Idle and busy time.
    GW_FOR_PAGEABLE,
    GW_FOR_MIGRATIONS,
    GW_FOR_SLOW_STEPS,
    // Busy time.
    GW_FOR_COMMUNICATION,
    GW_FOR_SMALL_GRIDS,
    GW_FOR_UNFUSED,
    GW_FOR_PLAIN_CORES,
    GW_ACCOUNTS,
};

// A site, or a kernel's name.
struct gw_culprit {
    uint32_t id;
    int64_t time_ns;
    const struct gw_op *example;
};

struct gw_account {
    int64_t time_ns, idle_ns;
    int64_t count;        // of gaps, syncs, ops or runs
    struct gw_span worst; // the largest single case
    int64_t worst_ns, case_ns;
    GW_VECTOR(struct gw_culprit) sites, kernels;
    struct gw_map site_of_id, kernel_of_id;
    const void *last_case;
};

struct gw_diagnosis {
    const struct gw_request *request;
    struct gw_scope scope;
    int64_t lead_ns; // counted besides the scope's wall time
    int64_t busy_ns, reason_ns[GW_REASONS];
    int64_t *category_ns; // the budget
    int64_t ops, graph_ops, unlinked_ns, pageable_bytes, pageable_copy_ns;
    struct gw_account accounts[GW_ACCOUNTS];

    const struct gw_sync *worst_sync;

    // The slow step that lost the most.
    const struct gw_device *slowest_device;
    const struct gw_step *slowest_step, *its_typical_step;
    int64_t slow_steps;
};

struct gw_diagnosis *gw_diagnose(const struct gw_request *request);

static inline int64_t gw_diagnosed_ns(const struct gw_diagnosis *diagnosis)
{
    return diagnosis->scope.wall_ns + diagnosis->lead_ns;
}

// The costliest; its id is GW_NONE if there is none.
struct gw_culprit gw_top_site(const struct gw_account *account);
struct gw_culprit gw_top_kernel(const struct gw_account *account);

// ---- For diagnosis.c ----

void gw_diagnose_idle(struct gw_diagnosis *diagnosis, const struct gw_device *device);
// Adds time to an account. Charges in a row with the same `instance` are one case, which lies at `place`.
void gw_charge(struct gw_account *account, int64_t time_ns, const void *instance, struct gw_span place);
void gw_blame_site(struct gw_pool *pool, struct gw_account *account, uint32_t site, int64_t time_ns);
