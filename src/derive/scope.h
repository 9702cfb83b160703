// The part of a trace that a verdict or a comparison describes: all of it, or its steady steps.
#pragma once

#include "derive/steps.h"
#include "derive/timeline.h"

struct gw_scope {
    struct gw_cover *windows; // for each device; NULL for the whole trace
    int64_t steps;            // summed over the devices
    int64_t wall_ns;          // the same
};

struct gw_scope gw_whole_scope(struct gw_view *view);

// The steady steps of one kind, or of every kind for GW_STEP_KINDS.
struct gw_scope gw_steady_scope(struct gw_view *view, struct gw_pool *pool, enum gw_step_kind kind);

// The steady steps if there are three or more steps, and else the whole.
struct gw_scope gw_verdict_scope(struct gw_view *view, struct gw_pool *pool);

static inline struct gw_cover *gw_windows_of(const struct gw_view *view, const struct gw_scope *scope,
                                             const struct gw_device *device)
{
    return scope->windows ? &scope->windows[GW_INDEX_OF(view->trace->devices, device)] : NULL;
}

// Whether the op or the gap that starts at this instant is in the scope.
static inline bool gw_in_windows(struct gw_cover *windows, int64_t at_ns)
{
    return !windows || gw_covered_ns(windows, (struct gw_span){at_ns, at_ns + 1}) > 0;
}
