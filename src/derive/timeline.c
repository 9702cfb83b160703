#include "derive/timeline.h"

static int64_t launched_ns(const struct gw_trace *trace, const struct gw_op *op)
{
    return op->launch == GW_NONE ? INT64_MAX : gw_launch_of(trace, op)->start_ns;
}

// Of the ops that start together with this one, the one that was launched first.
static const struct gw_op *gap_ender(const struct gw_trace *trace, const struct gw_op *op, const struct gw_op *end)
{
    const struct gw_op *first = op;

    for (const struct gw_op *tied = op + 1; tied < end && tied->start_ns == op->start_ns; tied++) {
        first = launched_ns(trace, tied) < launched_ns(trace, first) ? tied : first;
    }
    return first;
}

static void find_gaps(struct gw_view *view, const struct gw_device *device, struct gw_timeline *timeline)
{
    const struct gw_op *latest = device->ops.items;

    GW_EACH (op, device->ops) {
        if (op->start_ns > latest->end_ns) {
            const struct gw_op *next = gap_ender(view->trace, op, op_end);

            *GW_APPEND(view->pool, timeline->gaps) =
                (struct gw_gap){latest->end_ns,
                                op->start_ns,
                                latest->name,
                                next->name,
                                next->thread,
                                next->launch,
                                next->launch == GW_NONE && gw_work_of(view->trace, next)->migration,
                                next->in_graph ? GW_GRAPH : next->kind};
        }
        latest = op->end_ns >= latest->end_ns ? op : latest;
    }
}

void gw_timeline_recount(struct gw_timeline *timeline, const struct gw_device *device)
{
    int64_t start_ns = device->ops.count      ? device->ops.items[0].start_ns
                       : timeline->gaps.count ? timeline->gaps.items[0].start_ns
                                              : 0;
    int64_t until_ns = start_ns;

    timeline->busy_ns = timeline->idle_ns = 0;
    GW_EACH (op, device->ops) {
        timeline->busy_ns += gw_max(0, op->end_ns - gw_max(op->start_ns, until_ns));
        until_ns = gw_max(until_ns, op->end_ns);
    }
    GW_EACH (gap, timeline->gaps) {
        timeline->idle_ns += GW_DURATION(gap);
    }
    timeline->time = (struct gw_span){start_ns, until_ns};
    if (timeline->gaps.count > 0) {
        timeline->time = (struct gw_span){gw_min(start_ns, timeline->gaps.items[0].start_ns),
                                          gw_max(until_ns, GW_LAST(timeline->gaps).end_ns)};
    }
}

struct gw_timeline *gw_timeline_of(struct gw_view *view, const struct gw_device *device)
{
    const struct gw_trace *trace = view->trace;

    if (!view->timelines) {
        struct gw_timeline *timelines = GW_NEW_ARRAY(view->pool, struct gw_timeline, trace->devices.count);

        for (size_t i = 0; i < trace->devices.count; i++) {
            find_gaps(view, &trace->devices.items[i], &timelines[i]);
            gw_timeline_recount(&timelines[i], &trace->devices.items[i]);
        }
        view->timelines = timelines;
    }
    return &view->timelines[GW_INDEX_OF(trace->devices, device)];
}

gw_spans gw_busy_spans(struct gw_pool *pool, const struct gw_device *device)
{
    gw_spans spans = {0};

    GW_EACH (op, device->ops) {
        gw_union_add(pool, &spans, GW_SPAN_OF(op));
    }
    return spans;
}

void gw_split_gap(const struct gw_trace *trace, const struct gw_gap *gap, struct gw_span parts[GW_CAUSES])
{
    struct gw_span launch = {gap->start_ns, gap->start_ns};
    int64_t known_until_ns = gap->start_ns;

    if (gap->launch != GW_NONE) {
        launch = gw_clip(GW_SPAN_OF(&trace->threads.items[gap->thread].intervals[GW_CALL].items[gap->launch]),
                         GW_SPAN_OF(gap));
        known_until_ns = gap->end_ns;
    }
    parts[GW_HOST] = (struct gw_span){gap->start_ns, launch.start_ns};
    parts[GW_LAUNCH] = launch;
    parts[GW_QUEUED] = (struct gw_span){launch.end_ns, known_until_ns};
    parts[GW_UNKNOWN_CAUSE] = (struct gw_span){known_until_ns, gap->end_ns};
}
