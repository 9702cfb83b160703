// The reason for every idle nanosecond.
#pragma once

#include "derive/host.h"
#include "derive/timeline.h"

// clang-format off
enum gw_reason {
    // The host's are in the order of enum gw_trait.
    GW_DATA_LOADER, GW_COMPILE, GW_GC, GW_ALLOCATOR, GW_SYNC, GW_HOST_COMMUNICATION, GW_OPERATOR_TIME, GW_PYTHON,
    GW_UNTRACED,
    GW_LOADING, GW_KERNEL_LAUNCH, GW_GRAPH_LAUNCH, GW_COPY_LAUNCH,
    GW_SPACING, GW_EVENT_WAIT, GW_STALLED,
    GW_UNLINKED,
    GW_REASONS,
};
// clang-format on

_Static_assert(1 << GW_DATA_LOADER == GW_IN_DATA_LOADER && 1 << GW_COMPILE == GW_IN_COMPILE && 1 << GW_GC == GW_IN_GC &&
                   1 << GW_ALLOCATOR == GW_IN_ALLOCATOR && 1 << GW_SYNC == GW_IN_SYNC &&
                   1 << GW_HOST_COMMUNICATION == GW_IN_COMMUNICATION && 1 << GW_OPERATOR_TIME == GW_IN_OPERATOR &&
                   1 << GW_PYTHON == GW_IN_PYTHON,
               "a host reason is the place of its trait's bit");

enum gw_cause gw_cause_of(enum gw_reason reason);
const char *gw_cause_name(enum gw_cause cause);
const char *gw_reason_name(enum gw_reason reason);

// A stretch of a gap with one reason and one site.
struct gw_idle_piece {
    struct gw_span span;
    enum gw_reason reason;
    uint32_t site;
    const struct gw_gap *gap;
};

struct gw_idle_visitor {
    void (*visit)(void *context, const struct gw_idle_piece *piece);
    void *context;
};

// Visits the pieces in order of time.
void gw_walk_gap(struct gw_view *view, const struct gw_gap *gap, struct gw_idle_visitor visitor);

// The time from a device's first step marker to its first op, as a gap that is no part of its span. Returns false
// where there is none.
bool gw_lead_of(struct gw_view *view, const struct gw_device *device, struct gw_gap *lead);

// Adds each piece to `sums`, an int64_t for each reason.
void gw_sum_by_reason(void *sums, const struct gw_idle_piece *piece);

// The reason that has the most of a gap, and that reason's largest site. Its span has only the right length.
struct gw_idle_piece gw_main_piece_of(struct gw_view *view, struct gw_pool *pool, const struct gw_gap *gap);
