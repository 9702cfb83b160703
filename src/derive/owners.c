#include "derive/owners.h"

#include "base/sort.h"
#include "derive/host.h"

struct gw_launches {
    struct gw_owned *before; // for each call and one more: all that the earlier calls launched
    size_t hint;
};

static struct gw_launches *sum_launches(struct gw_view *view)
{
    const struct gw_trace *trace = view->trace;
    struct gw_launches *launches = GW_NEW_ARRAY(view->pool, struct gw_launches, trace->threads.count);

    for (size_t i = 0; i < trace->threads.count; i++) {
        launches[i].before =
            GW_NEW_ARRAY(view->pool, struct gw_owned, trace->threads.items[i].intervals[GW_CALL].count + 1);
    }
    GW_EACH (device, trace->devices) {
        GW_EACH (op, device->ops) {
            if (op->launch != GW_NONE) {
                launches[op->thread].before[op->launch + 1].gpu_ns += GW_DURATION(op);
                launches[op->thread].before[op->launch + 1].ops++;
            }
        }
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct gw_owned *before = launches[i].before;

        for (size_t call = 0; call < trace->threads.items[i].intervals[GW_CALL].count; call++) {
            before[call + 1].gpu_ns += before[call].gpu_ns;
            before[call + 1].ops += before[call].ops;
        }
    }
    return launches;
}

struct gw_owned gw_launched_in(struct gw_view *view, uint32_t thread, struct gw_span span)
{
    const gw_intervals *calls = &view->trace->threads.items[thread].intervals[GW_CALL];

    view->launches = view->launches ? view->launches : sum_launches(view);
    struct gw_launches *launches = &view->launches[thread];
    size_t first =
        gw_count_up_to_near(calls->items, calls->count, sizeof *calls->items, span.start_ns - 1, launches->hint);
    size_t last = gw_count_up_to_near(calls->items, calls->count, sizeof *calls->items, span.end_ns - 1, first);

    launches->hint = first;
    return (struct gw_owned){launches->before[last].gpu_ns - launches->before[first].gpu_ns,
                             launches->before[last].ops - launches->before[first].ops};
}

gw_intervals gw_owning_ranges(struct gw_view *view, struct gw_pool *pool, uint32_t thread)
{
    const struct gw_trace *trace = view->trace;
    gw_intervals ranges = {0};

    if (!gw_is_worker(view, thread)) {
        return trace->threads.items[thread].intervals[GW_RANGE];
    }
    for (uint32_t other = 0; other < trace->threads.count; other++) {
        if (trace->threads.items[other].process == trace->threads.items[thread].process &&
            (other == thread || !gw_is_worker(view, other))) {
            GW_EACH (range, trace->threads.items[other].intervals[GW_RANGE]) {
                *GW_APPEND(pool, ranges) = *range;
            }
        }
    }
    GW_SORT_BY_KEY(pool, ranges, NULL);
    return ranges;
}
