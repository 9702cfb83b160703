// Joins waits to the calls that recorded their events, for formats that know an event only by its handle.
#pragma once

#include "model/builder.h"

// A call that records an event, or that waits. `event` is GW_NULL in a wait for a whole stream.
struct gw_event_use {
    int64_t correlation, event, stream;
    uint32_t process;
    bool records;
};

typedef GW_VECTOR(struct gw_event_use) gw_event_uses;

// Adds the waits to the trace. An event may be recorded again and again: a wait is for the latest time before it.
void gw_join_events(struct gw_pool *pool, struct gw_trace *trace, gw_event_uses *uses);
