#include "derive/syncs.h"

#include "base/sort.h"
#include "derive/timeline.h"

static void gather_syncs(struct gw_view *view, uint32_t index, struct gw_syncs *syncs)
{
    const struct gw_thread *thread = &view->trace->threads.items[index];
    const uint8_t *flags = view->call_flags[index];

    for (uint32_t i = 0; i < thread->intervals[GW_CALL].count; i++) {
        const struct gw_interval *call = &thread->intervals[GW_CALL].items[i];

        if (!(flags[i] & GW_CALL_BLOCKED) || (call->parent != GW_NONE && flags[call->parent] & GW_CALL_BLOCKED)) {
            continue;
        }
        int64_t blocked_ns = gw_host_ns(view, thread->process, GW_SPAN_OF(call));

        if (blocked_ns != GW_NULL) {
            *GW_APPEND(view->pool, syncs->all) = (struct gw_sync){call->end_ns, blocked_ns, GW_NULL, index, i};
        }
    }
}

// When a device waited for the host or for a launch.
static void add_waits(struct gw_view *view, struct gw_pool *pool, const struct gw_device *device, gw_spans *waits)
{
    GW_EACH (gap, gw_timeline_of(view, device)->gaps) {
        struct gw_span parts[GW_CAUSES];

        gw_split_gap(view->trace, gap, parts);
        if (parts[GW_LAUNCH].end_ns > gap->start_ns) {
            *GW_APPEND(pool, *waits) = (struct gw_span){gap->start_ns, parts[GW_LAUNCH].end_ns};
        }
    }
}

static void price_syncs(struct gw_view *view, uint32_t process, struct gw_syncs *syncs)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);
    gw_spans waits = {0};
    bool has_device = false;

    GW_EACH (device, view->trace->devices) {
        if (device->process == process && syncs->all.count > 0) {
            add_waits(view, scratch, device, &waits);
            has_device = true;
        }
    }
    gw_union_make(scratch, &waits);
    struct gw_cover cover = gw_cover_of(scratch, waits);

    for (size_t i = 0; has_device && i < syncs->all.count; i++) {
        struct gw_sync *sync = &syncs->all.items[i];
        struct gw_span after = {sync->returned_ns, i + 1 < syncs->all.count ? sync[1].returned_ns : GW_ALL_TIME.end_ns};

        sync->cost_ns = gw_min(sync->blocked_ns, gw_covered_ns(&cover, after));
    }
}

const struct gw_syncs *gw_syncs_of(struct gw_view *view, uint32_t process)
{
    const struct gw_trace *trace = view->trace;

    if (!view->syncs) {
        struct gw_syncs *syncs = GW_NEW_ARRAY(view->pool, struct gw_syncs, trace->processes.count);

        for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
            gather_syncs(view, thread, &syncs[trace->threads.items[thread].process]);
        }
        for (uint32_t each = 0; each < trace->processes.count; each++) {
            GW_SORT_BY_KEY(view->pool, syncs[each].all, NULL);
            price_syncs(view, each, &syncs[each]);
        }
        view->syncs = syncs;
    }
    return &view->syncs[process];
}
