// What a call does, in words that fit every GPU API. Importers decide it, and no later layer looks at a call's name.
#pragma once

#include "base/common.h"

enum gw_role {
    GW_PLAIN_CALL,
    GW_LAUNCHES_KERNEL,
    GW_LAUNCHES_GRAPH,
    GW_COPIES_ASYNC,
    GW_COPIES_AND_WAITS,
    GW_FILLS,
    GW_PREFETCHES,
    GW_SYNCS_DEVICE,
    GW_SYNCS_STREAM,
    GW_SYNCS_EVENT,
    GW_RECORDS_EVENT,
    GW_TIMES_EVENTS,
    GW_POLLS,             // asks whether an event or a stream is done
    GW_MAKES_STREAM_WAIT, // holds up a stream, and not the host
    GW_ALLOCATES,
    GW_FREES,
    GW_BEGINS_CAPTURE,
    GW_ENDS_CAPTURE,
    GW_LOADS_MODULE, // or compiles one
    GW_INSTANTIATES_GRAPH,
    GW_STARTS_PROFILER,
    GW_STOPS_PROFILER,
    GW_ROLES,
};

// Whether such a call always blocks the host on the GPU. An asynchronous copy only may.
static inline bool gw_always_blocks(enum gw_role role)
{
    return role == GW_COPIES_AND_WAITS || role == GW_SYNCS_DEVICE || role == GW_SYNCS_STREAM || role == GW_SYNCS_EVENT;
}

// NULL for a plain call.
const char *gw_role_name(enum gw_role role);
