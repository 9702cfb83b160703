// Profilers now and then stamp an op with a time that is hours off. One such op must not make hours of idle time.
#include "model/builder.h"

#define STRAYS_ONE_IN 8
#define MIN_STRAY_DISTANCE_NS (10 * GW_SECOND)

// From the first event on the host to the last, or none if there are no calls.
static struct gw_span host_time(const struct gw_trace *trace)
{
    struct gw_span time = {INT64_MAX, INT64_MIN};

    GW_EACH (thread, trace->threads) {
        GW_EACH (call, thread->intervals[GW_CALL]) {
            time = (struct gw_span){gw_min(time.start_ns, call->start_ns), gw_max(time.end_ns, call->end_ns)};
        }
    }
    return time;
}

// A few ops at either end are strays if they lie outside all calls, and further from the other ops than those last.
// The program cannot have launched an op that long before its first call, or after its last.
static void drop_from(struct gw_trace *trace, gw_ops *ops, struct gw_span *host)
{
    size_t most = ops->count / STRAYS_ONE_IN;
    size_t first = 0;
    size_t end = ops->count;

    if (most == 0) {
        return;
    }
    struct gw_span core = {ops->items[most].start_ns, ops->items[end - most - 1].start_ns};
    int64_t far_ns = gw_max(gw_length_ns(core), MIN_STRAY_DISTANCE_NS);

    if (ops->items[0].start_ns >= core.start_ns - far_ns && GW_LAST(*ops).start_ns <= core.end_ns + far_ns) {
        return;
    }
    *host = host->start_ns == GW_NULL ? host_time(trace) : *host;
    if (host->start_ns > host->end_ns) {
        return;
    }
    while (ops->items[first].end_ns < gw_min(host->start_ns, core.start_ns) - far_ns && first < most) {
        first++;
    }
    for (int64_t busy_until_ns = gw_max(host->end_ns, core.end_ns), i = (int64_t)(end - most); i < (int64_t)end; i++) {
        end = ops->items[i].start_ns - far_ns > busy_until_ns ? (size_t)i : end;
        busy_until_ns = gw_max(busy_until_ns, ops->items[i].end_ns);
    }
    trace->notices[GW_STRAY_OPS] += (int64_t)(ops->count - (end - first));
    ops->count = end - first;
    memmove(ops->items, ops->items + first, ops->count * sizeof *ops->items);
}

void gw_drop_stray_ops(struct gw_trace *trace)
{
    struct gw_span host = {GW_NULL, GW_NULL}; // found when first needed

    GW_EACH (device, trace->devices) {
        drop_from(trace, &device->ops, &host);
    }
}
