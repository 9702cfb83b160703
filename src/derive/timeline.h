// Each device's time, split into busy stretches and gaps.
#pragma once

#include "derive/view.h"

// It keeps what it needs of the ops around it, since narrowing may take those away.
struct gw_gap {
    int64_t start_ns, end_ns;
    uint32_t previous_name, next_name;
    uint32_t thread, launch; // of the op that ends it
    bool before_migration;
    uint8_t next_kind; // enum gw_op_kind; GW_GRAPH for any op of a graph
};

struct gw_timeline {
    GW_VECTOR(struct gw_gap) gaps;
    struct gw_span time; // from its first op to its last
    int64_t busy_ns, idle_ns;
};

struct gw_timeline *gw_timeline_of(struct gw_view *view, const struct gw_device *device);

// The union of the device's ops.
gw_spans gw_busy_spans(struct gw_pool *pool, const struct gw_device *device);

// Brings the totals up to date after ops and gaps were taken away.
void gw_timeline_recount(struct gw_timeline *timeline, const struct gw_device *device);

enum gw_cause {
    GW_HOST,
    GW_LAUNCH,
    GW_QUEUED,
    GW_UNKNOWN_CAUSE,
    GW_CAUSES
};

// The gap's part for each cause. They follow each other, and most are empty.
void gw_split_gap(const struct gw_trace *trace, const struct gw_gap *gap, struct gw_span parts[GW_CAUSES]);

// Each op's share of the budget, by its index. With `windows`, only the time inside them is handed out.
int64_t *gw_budget_of(struct gw_pool *pool, const struct gw_device *device, struct gw_cover *windows);
