// Nsight Systems' OS calls, CPU samples and GPU metrics, as both of its containers hold them.
#pragma once

#include "import/import.h"

// clang-format off
enum nsight_sample_field { NSIGHT_SAMPLE_ID, NSIGHT_SAMPLE_AT, NSIGHT_SAMPLE_GLOBAL_ID, NSIGHT_SAMPLE_CYCLES };
enum nsight_frame_field {
    NSIGHT_FRAME_SAMPLE, NSIGHT_FRAME_DEPTH, NSIGHT_FRAME_SYMBOL, NSIGHT_FRAME_MODULE, NSIGHT_FRAME_IN_KERNEL,
    NSIGHT_FRAME_FIELDS,
};
enum nsight_reading_field { NSIGHT_READING_SOURCE, NSIGHT_READING_METRIC, NSIGHT_READING_AT, NSIGHT_READING_VALUE };
// clang-format on

struct nsight_import;

struct nsight_system {
    struct gw_map threads, names, stack_of_id, frame_of_key, metrics, meters;
    gw_numbers global_ids; // for each of the system's threads
    GW_VECTOR(struct nsight_stack) stacks;
    GW_VECTOR(struct nsight_frame) frames;
};

// Their context is a struct nsight_import. A sample comes before its frames, and a metric before its readings.
void nsight_add_os_call(void *context, const int64_t *record); // with the fields of a call
void nsight_add_sample(void *context, const int64_t *record);
void nsight_add_frame(void *context, const int64_t *record);
void nsight_add_reading(void *context, const int64_t *record);
void nsight_add_metric(struct nsight_import *import, int64_t source, int64_t id, struct gw_slice title);

// GW_NONE if that GPU has no metrics.
uint32_t nsight_meter_of(const struct nsight_import *import, int64_t gpu_id);

void nsight_finish_system(struct nsight_import *import);
