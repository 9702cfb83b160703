// A trace with the facts that are worked out from it. Each fact is derived once, when it is first asked for, by the
// file that declares it. A view belongs to one thread.
#pragma once

#include "base/regex.h"
#include "derive/rules.h"
#include "model/trace.h"

struct gw_view_options {
    const struct gw_rules *rules;
    const struct gw_regex *step_marker; // NULL to find one
    unsigned threads;
};

// What a call turned out to do.
enum {
    GW_CALL_LAUNCHED = 1,
    GW_CALL_BLOCKED = 2,      // it is a sync
    GW_CALL_FIRST_LAUNCH = 4, // of its kernel
    GW_CALL_PAGEABLE_COPY = 8,
    GW_CALL_DEVICE_COPY = 16,
};

struct gw_view {
    struct gw_pool *pool;
    struct gw_trace *trace;
    struct gw_view_options options;
    uint8_t **call_flags; // for each thread and call

    struct gw_cover *host_windows; // for each process, if the view was narrowed (narrow.h)
    const char *narrowing;         // in words; NULL if it was not
    bool cut_in_time;              // by more than a device
    bool cut_across_steps;         // so that its steps are no longer whole
    int64_t only_device;           // GW_NULL for all

    struct gw_host *host;          // host.h
    struct gw_timeline *timelines; // timeline.h
    struct gw_stepping *stepping;  // steps.h
    struct gw_syncs *syncs;        // syncs.h
    struct gw_launches *launches;  // owners.h
};

// Links each op to its launch and gives it a category.
struct gw_view *gw_view_new(struct gw_trace *trace, struct gw_view_options options);

void gw_link_ops(struct gw_view *view);

static inline const char *gw_category_of(const struct gw_view *view, const struct gw_op *op)
{
    return gw_category_name(view->options.rules, op->category);
}

// The part of a host interval that lies in the view; GW_NULL if none does.
static inline int64_t gw_host_ns(struct gw_view *view, uint32_t process, struct gw_span span)
{
    if (!view->host_windows) {
        return gw_length_ns(span);
    }
    struct gw_cover *windows = &view->host_windows[process];
    int64_t covered_ns = gw_covered_ns(windows, span);

    return covered_ns > 0 || gw_union_find(&windows->spans, span.start_ns) != GW_NONE ? covered_ns : GW_NULL;
}

static inline bool gw_host_shows(struct gw_view *view, uint32_t process, int64_t at_ns)
{
    return gw_host_ns(view, process, (struct gw_span){at_ns, at_ns}) != GW_NULL;
}
