// One pass over the focus, which measures all that the findings and the summary
// need. Each idle nanosecond is charged to exactly one rule's account, so no two findings can claim it.
#pragma once

#include "derive/focus.h"
#include "derive/idle.h"

// What a stretch of a GPU's time went to.
enum gw_bottleneck {
    GW_BY_KERNELS,
    GW_BY_COMMUNICATION,
    GW_BY_COPIES,
    GW_BY_HOST,
    GW_BY_PAUSES,
    GW_BY_UNKNOWN,
    GW_BOTTLENECKS
};

const char *gw_bottleneck_name(enum gw_bottleneck bottleneck);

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
    const struct gw_gap *worst_gap; // NULL if that case is no gap
    bool has_spoken;

    GW_VECTOR(const struct gw_gap *) gaps;
    unsigned reasons; // that it has taken of them
    GW_VECTOR(struct gw_culprit) culprits;
    struct gw_map culprit_of_name;
};

struct gw_inquiry {
    struct gw_pool *pool;
    struct gw_facts *facts;
    const struct gw_trace *trace;
    const struct gw_focus *focus;
    struct gw_view *view; // the focus's
    int64_t wall_ns;
    enum gw_bottleneck bottleneck;
    int64_t spent_ns[GW_BOTTLENECKS];
    int64_t busy_ns, ops, graph_ops;
    struct gw_idle idle;
    int64_t *category_ns; // the budget
    GW_VECTOR(struct gw_account) accounts;
    gw_findings findings; // the costliest first
};

const struct gw_inquiry *gw_inquire(struct gw_view *view);
