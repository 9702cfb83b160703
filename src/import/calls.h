// The GPU APIs' calls, by name.
#pragma once

#include "model/builder.h"

enum gw_role gw_role_of_name(const char *call);
enum gw_vendor gw_vendor_of_call(const char *call);

// Whether the grid that this launch takes counts work-items, and not workgroups.
bool gw_grid_counts_work_items(const char *call);

// CUPTI records some costs of the driver's and its own under one heading.
bool gw_names_loading(struct gw_slice name);
bool gw_names_profiler_overhead(struct gw_slice name);

// From a hipMemcpyKind or a cudaMemcpyKind.
enum gw_direction gw_direction_of_kind(int64_t kind);

// Gives all of the trace's calls their roles, unless the importer has.
void gw_assign_roles(struct gw_trace *trace);
