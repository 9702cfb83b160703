// PyTorch's emit_nvtx writes each operator as a range, with a running number and perhaps its shapes in the name.
#pragma once

#include "model/builder.h"

// Makes operators of such ranges, and gives those that are the user's own their plain names.
void gw_recover_operators(struct gw_pool *pool, struct gw_trace *trace);
