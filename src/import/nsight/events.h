// The events in a report's batches.
#pragma once

#include "import/nsight/records.h"

// clang-format off
enum nsight_kind {
    NSIGHT_KERNELS, NSIGHT_COPIES, NSIGHT_FILLS, NSIGHT_GRAPHS, NSIGHT_CALLS, NSIGHT_NVTX, NSIGHT_MEMORY, NSIGHT_SYNCS,
    NSIGHT_EVENT_RECORDS, NSIGHT_OVERHEAD, NSIGHT_DIAGNOSTICS, NSIGHT_OS_CALLS, NSIGHT_SAMPLES, NSIGHT_METRICS,
    // These are not read.
    NSIGHT_SCHEDULING, NSIGHT_PROCESSES, NSIGHT_MEMORY_MAPS, NSIGHT_OTHER_SAMPLES, NSIGHT_OTHERS, NSIGHT_KINDS
};
// clang-format on

struct nsight_events {
    struct nsight_import *import;
    bool skips_system;
    GW_VECTOR(struct nsight_packed_value) layout;
    struct gw_map layout_of_source; // where its values begin
    int64_t counts[NSIGHT_KINDS];
    int64_t total; // without the samples of metrics, as the report counts them
};

// From the report's second frame. Call it once the strings are known.
void nsight_read_metric_layouts(struct nsight_events *events, struct gw_slice frame);
void nsight_read_batch(struct nsight_events *events, struct gw_slice batch);
void nsight_count_events(const struct nsight_events *events);
