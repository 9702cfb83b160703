// Ties each op to the call that launched it: the one with its correlation id, in its process.
#include "base/sort.h"
#include "base/text.h"
#include "derive/view.h"

struct place {
    int64_t correlation;
    uint32_t thread, call;
};

// A process's calls by their ids. Ops ask in nearly the same order, so each search starts where the last one ended.
struct index {
    GW_VECTOR(struct place) places;
    size_t hint;
};

static const struct gw_interval *call_at(const struct gw_trace *trace, const struct place *place)
{
    return &trace->threads.items[place->thread].intervals[GW_CALL].items[place->call];
}

static struct index index_calls(struct gw_pool *pool, const struct gw_trace *trace, const gw_indexes *threads)
{
    struct index index = {0};
    size_t kept = 0;

    GW_EACH (thread, *threads) {
        const gw_intervals *calls = &trace->threads.items[*thread].intervals[GW_CALL];

        GW_EACH (call, *calls) {
            if (call->correlation != GW_NULL) {
                *GW_APPEND(pool, index.places) = (struct place){call->correlation, *thread, GW_INDEX_OF(*calls, call)};
            }
        }
    }
    GW_SORT_BY_KEY(pool, index.places, NULL);
    GW_EACH (place, index.places) { // of several calls with one id, the outermost is the launch
        struct place *last = kept ? &index.places.items[kept - 1] : NULL;

        if (!last || last->correlation != place->correlation) {
            index.places.items[kept++] = *place;
        } else if (call_at(trace, place)->start_ns < call_at(trace, last)->start_ns) {
            *last = *place;
        }
    }
    index.places.count = kept;
    return index;
}

static const struct place *find_call(struct index *index, int64_t correlation)
{
    size_t found =
        gw_count_up_to_near(index->places.items, index->places.count, sizeof(struct place), correlation, index->hint);

    index->hint = found;
    return found > 0 && index->places.items[found - 1].correlation == correlation ? &index->places.items[found - 1]
                                                                                  : NULL;
}

struct linking {
    struct gw_view *view;

    bool *seen_kernels; // for each text
    int64_t last_launch_ns;
};

static void link_op(struct linking *linking, struct gw_op *op, struct place place)
{
    const struct gw_trace *trace = linking->view->trace;

    op->thread = place.thread;
    op->launch = place.call;
    const struct gw_interval *call = gw_launch_of(trace, op);
    unsigned flags = GW_CALL_LAUNCHED | (linking->seen_kernels[op->name] ? 0 : GW_CALL_FIRST_LAUNCH);

    op->in_graph |= gw_role_of(trace, call) == GW_LAUNCHES_GRAPH;
    if (op->kind == GW_COPY && !op->in_graph) {
        const struct gw_work *work = gw_work_of(trace, op);

        flags |= call->end_ns >= op->end_ns ? GW_CALL_BLOCKED : 0;
        flags |= work->pageable == GW_YES ? GW_CALL_PAGEABLE_COPY : 0;
        flags |= work->direction == GW_WITHIN_DEVICE ? GW_CALL_DEVICE_COPY : 0;
    }
    linking->seen_kernels[op->name] = true;
    linking->last_launch_ns = gw_max(linking->last_launch_ns, call->start_ns);
    linking->view->call_flags[op->thread][op->launch] |= (uint8_t)flags;
}

// Launches that were captured into a graph have no op, and nor have those that were still queued at the end.
static void review_calls(const struct linking *linking, uint32_t thread)
{
    struct gw_trace *trace = linking->view->trace;
    const gw_intervals *calls = &trace->threads.items[thread].intervals[GW_CALL];
    uint8_t *flags = linking->view->call_flags[thread];
    bool capturing = false;
    int64_t lost = 0;

    for (size_t i = 0; i < calls->count; i++) {
        const struct gw_interval *call = &calls->items[i];
        enum gw_role role = gw_role_of(trace, call);
        bool ran = flags[i] & GW_CALL_LAUNCHED || call->parent != GW_NONE ||
                   (i + 1 < calls->count && call[1].parent == i && flags[i + 1] & GW_CALL_LAUNCHED);

        flags[i] |= gw_always_blocks(role) ? GW_CALL_BLOCKED : 0;
        lost = role == GW_ENDS_CAPTURE && !capturing ? 0 : lost; // the capture began before the recording
        capturing = role == GW_BEGINS_CAPTURE || (capturing && role != GW_ENDS_CAPTURE);
        lost += role == GW_LAUNCHES_KERNEL && !ran && !capturing && call->start_ns < linking->last_launch_ns;
    }
    trace->notices[GW_LAUNCHES_WITHOUT_OPS] += lost;
}

static void link_process(struct linking *linking, const gw_indexes *threads, const gw_indexes *devices)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(linking->view->pool);
    struct gw_trace *trace = linking->view->trace;
    struct index index = index_calls(scratch, trace, threads);

    linking->seen_kernels = GW_NEW_ARRAY(scratch, bool, gw_text_count(trace));
    linking->last_launch_ns = devices->count ? GW_NULL : INT64_MAX;

    GW_EACH (device, *devices) {
        GW_EACH (op, trace->devices.items[*device].ops) {
            const struct place *place = find_call(&index, op->correlation);

            if (place) {
                link_op(linking, op, *place);
            } else if (gw_has_recorded(trace, GW_RECORD_CALLS) && !gw_work_of(trace, op)->migration) {
                trace->notices[GW_UNLINKED_OPS]++;
            }
        }
    }
    GW_EACH (thread, *threads) {
        review_calls(linking, *thread);
    }
}

void gw_link_ops(struct gw_view *view)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);
    struct gw_trace *trace = view->trace;
    struct linking linking = {view};
    gw_indexes *threads = GW_NEW_ARRAY(scratch, gw_indexes, trace->processes.count);
    gw_indexes *devices = GW_NEW_ARRAY(scratch, gw_indexes, trace->processes.count);

    view->call_flags = GW_NEW_ARRAY(view->pool, uint8_t *, trace->threads.count);
    GW_EACH (thread, trace->threads) {
        view->call_flags[GW_INDEX_OF(trace->threads, thread)] =
            GW_NEW_ARRAY(view->pool, uint8_t, thread->intervals[GW_CALL].count);
        *GW_APPEND(scratch, threads[thread->process]) = GW_INDEX_OF(trace->threads, thread);
    }
    GW_EACH (device, trace->devices) {
        *GW_APPEND(scratch, devices[device->process]) = GW_INDEX_OF(trace->devices, device);
    }
    for (size_t process = 0; process < trace->processes.count; process++) {
        link_process(&linking, &threads[process], &devices[process]);
    }
}
