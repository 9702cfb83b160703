// How many of a kernel's workgroups fit on one SM or compute unit at once, and what keeps more from fitting.
#pragma once

#include "hardware/gpus.h"

struct gw_occupancy {
    double share;      // of the unit's warps that are resident; NaN if unknown
    const char *limit; // "threads" where all are, else "blocks", "registers" or "shared memory"; NULL if unknown
    double waves;      // how many times the grid fills the GPU
    double lane_share; // of the lanes of a workgroup's warps, those that have a thread
};

struct gw_occupancy gw_occupancy_of(const struct gw_gpu_limits *limits, const struct gw_work *work);
