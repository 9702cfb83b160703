// What a profiler saw of the machine around the program: OS calls, CPU samples and GPU metrics. These explain the
// trace's time, and never add to it.
#pragma once

#include "base/intern.h"
#include "base/spans.h"

struct gw_os_call {
    int64_t start_ns, end_ns;
    uint32_t name;
    uint32_t outermost; // the call that it began inside, or else itself
};

struct gw_function {
    uint32_t name, module; // the second is a file's name, without its path
};

struct gw_sample {
    int64_t at_ns;
    struct gw_function leaf;
    struct gw_function own; // the innermost of the program itself; the leaf, if the stack has none
};

// Any thread, also of a process that never used a GPU.
struct gw_system_thread {
    int64_t pid, tid;
    uint32_t process, thread;            // among the trace's, or GW_NONE
    GW_VECTOR(struct gw_os_call) calls;  // by start
    GW_VECTOR(struct gw_sample) samples; // by time
    int64_t period_ns;                   // the usual time between its samples, or 0
};

enum gw_gauge {
    GW_OTHER_GAUGE,
    GW_UNITS_ACTIVE,     // in percent of the SMs
    GW_MEMORY_BANDWIDTH, // in percent of the peak; reads and writes add up
};

struct gw_reading {
    int64_t at_ns;
    double value;
};

struct gw_metric {
    uint32_t name, unit;
    enum gw_gauge gauge;
    GW_VECTOR(struct gw_reading) readings; // by time
};

// The metrics of one GPU.
struct gw_meter {
    int64_t gpu; // its number on the machine
    GW_VECTOR(struct gw_metric) metrics;
};

struct gw_system {
    struct gw_intern names; // apart from the trace's texts, so that no symbol is taken for a kernel or an operator
    GW_VECTOR(struct gw_system_thread) threads;
    GW_VECTOR(struct gw_meter) meters;
};

// NULL for GW_NONE.
static inline const char *gw_system_name(const struct gw_system *system, uint32_t id)
{
    return id == GW_NONE ? NULL : gw_interned(&system->names, id);
}
