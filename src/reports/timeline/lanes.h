// What is drawn on each sheet.
#pragma once

#include "reports/report.h"
#include "reports/timeline/sheet.h"

#define GW_MAX_DRAWN_DEVICES 16
#define GW_MAX_DRAWN_THREADS 16

// Each GPU is a section of lanes, and then each thread is.
static inline size_t gw_drawn_devices(const struct gw_view *view)
{
    return gw_min_size(view->gpus.count, GW_MAX_DRAWN_DEVICES);
}

static inline const char *gw_thread_key(struct gw_pool *pool, uint32_t thread)
{
    return gw_format(pool, "%u", thread);
}

// gpu_lanes.c
void gw_draw_ops(const struct gw_request *request, struct gw_sheet *sheet);
void gw_draw_gaps(const struct gw_request *request, struct gw_sheet *sheet);
void gw_draw_steps(const struct gw_request *request, struct gw_sheet *sheet);
void gw_draw_critical_path(const struct gw_request *request, struct gw_sheet *sheet);

// host_lanes.c
void gw_draw_ranges(const struct gw_request *request, struct gw_sheet *sheet);
void gw_draw_operators(const struct gw_request *request, struct gw_sheet *sheet);
void gw_draw_calls(const struct gw_request *request, struct gw_sheet *sheet);
size_t gw_count_undrawn_threads(const struct gw_trace *trace);
