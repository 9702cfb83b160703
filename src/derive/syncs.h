// The calls that blocked the host on the GPU, and what each cost.
#pragma once

#include "derive/view.h"

struct gw_sync {
    int64_t returned_ns;
    int64_t blocked_ns; // its duration, as far as it lies in the view
    int64_t cost_ns;    // GW_NULL where its process has no GPU work
    uint32_t thread, call;
};

// One process's, in the order of their return.
struct gw_syncs {
    GW_VECTOR(struct gw_sync) all;
};

const struct gw_syncs *gw_syncs_of(struct gw_view *view, uint32_t process);

static inline const struct gw_interval *gw_call_of(const struct gw_trace *trace, const struct gw_sync *sync)
{
    return &trace->threads.items[sync->thread].intervals[GW_CALL].items[sync->call];
}
