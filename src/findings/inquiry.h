// One pass over the part of a view that the verdict describes, which measures all that the findings and the summary
// need. Each idle nanosecond is charged to exactly one rule's account, so no two findings can claim it.
#pragma once

#include "derive/idle.h"
#include "derive/view.h"

struct gw_finding {
    const char *id;
    int64_t cost_ns; // GW_NULL where the trace cannot say
    double share;
    const char *title, *evidence, *site, *fix;
    int64_t start_ns, end_ns; // of its worst case
};

typedef GW_VECTOR(struct gw_finding) gw_findings;

// The ops of one name.
struct gw_culprit {
    const struct gw_op *example;
    int64_t time_ns;
};

struct gw_account {
    struct gw_inquiry *inquiry;
    const struct gw_rule *rule;
    void *state; // the rule's own

    int64_t time_ns, idle_ns;
    int64_t count;        // of gaps, syncs, ops or runs
    struct gw_span worst; // the largest single case
    int64_t worst_ns, case_ns;
    const void *last_case;

    GW_VECTOR(const struct gw_gap *) gaps;
    unsigned reasons; // that it has taken of them
    GW_VECTOR(struct gw_culprit) culprits;
    struct gw_map culprit_of_name;
};

struct gw_inquiry {
    struct gw_pool *pool;
    struct gw_facts *facts;
    const struct gw_trace *trace;
    struct gw_view *view; // the steady steps of the view that was asked about, or all of it
    int64_t steps;        // steady ones, summed over the devices; 0 for all of the view
    int64_t wall_ns;      // summed over the devices
    int64_t lead_ns;      // counted besides the wall time
    int64_t busy_ns, ops, graph_ops;
    struct gw_idle idle;
    int64_t *category_ns; // the budget
    GW_VECTOR(struct gw_account) accounts;
    gw_findings findings; // the costliest first
};

const struct gw_inquiry *gw_inquire(struct gw_view *view);

static inline int64_t gw_inquired_ns(const struct gw_inquiry *inquiry)
{
    return inquiry->wall_ns + inquiry->lead_ns;
}
