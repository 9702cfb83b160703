// The arithmetic of PyTorch's matrix products, convolutions and attention, from the shapes of their inputs.
#pragma once

#include "model/trace.h"

// GW_NULL for any other operator, and where the shapes or the arguments that matter were not recorded.
int64_t gw_flops_of(const struct gw_trace *trace, const struct gw_interval *operation);
