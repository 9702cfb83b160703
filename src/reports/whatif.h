// What would happen if: one trace by itself, or all the ranks of a job together.
#pragma once

#include "replay/change.h"
#include "reports/report.h"

// All that is needed of one trace. It may outlive the trace.
struct gw_prospect {
    gw_scripts scripts;
    unsigned threads;                  // that its replays are worth
    GW_VECTOR(struct gw_change) fixes; // one for each rule, in the same order for every trace
    GW_VECTOR(struct gw_change) speed_ups;
    gw_indexes found; // the fixes that are findings, in their order
    const char *why_unpredictable, *choices;
    bool has_stacks, has_lone_collectives;
};

// If `outlives` the view, all of it lies in `pool`.
struct gw_prospect gw_prospect_of(struct gw_pool *pool, struct gw_view *view, const char *speed_up, bool outlives);

void gw_add_whatif(struct gw_result *result, struct gw_pool *pool, const struct gw_prospect *prospects, size_t count,
                   const char *fix);
