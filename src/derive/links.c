// Ties each op to the call that launched it: the one with its correlation id, in its process.
#include "base/text.h"
#include "derive/view.h"

#define MAX_IDS_PER_CALL 8 // beyond this, an array by id would be mostly empty

struct place {
    uint32_t thread, call;
};

// Correlation ids count up, so they usually index an array. Otherwise they go through a map first.
struct index {
    struct gw_pool *pool;
    int64_t first_id, last_id;
    bool dense;
    struct gw_map slot_of_id;
    struct place *places; // `thread` is stored plus one, so that zero is empty
};

static struct index index_for(struct gw_pool *pool, const struct gw_trace *trace, const gw_indexes *threads)
{
    struct index index = {pool, .first_id = INT64_MAX, .last_id = GW_NULL};
    size_t calls = 0;

    GW_EACH (thread, *threads) {
        GW_EACH (call, trace->threads.items[*thread].intervals[GW_CALL]) {
            index.first_id = call->correlation == GW_NULL ? index.first_id : gw_min(index.first_id, call->correlation);
            index.last_id = gw_max(index.last_id, call->correlation);
            calls++;
        }
    }
    uint64_t ids = (uint64_t)index.last_id - (uint64_t)index.first_id;

    index.dense = ids < calls * MAX_IDS_PER_CALL;
    index.places = GW_NEW_ARRAY(pool, struct place, index.dense ? ids + 1 : calls);
    return index;
}

static struct place *place_of(struct index *index, int64_t id, bool add)
{
    if (id < index->first_id || id > index->last_id) {
        return NULL;
    }
    if (index->dense) {
        return &index->places[id - index->first_id];
    }
    uint32_t slot = gw_map_get(&index->slot_of_id, (uint64_t)id);

    if (slot == GW_NONE && add) {
        slot = (uint32_t)index->slot_of_id.count;
        *gw_map_at(index->pool, &index->slot_of_id, (uint64_t)id) = slot;
    }
    return slot == GW_NONE ? NULL : &index->places[slot];
}

// Of several calls with one id, the outermost is the launch.
static void index_calls(struct index *index, const struct gw_trace *trace, uint32_t thread)
{
    const gw_intervals *calls = &trace->threads.items[thread].intervals[GW_CALL];

    GW_EACH (call, *calls) {
        struct place *place = place_of(index, call->correlation, true);

        if (place &&
            (!place->thread ||
             call->start_ns < trace->threads.items[place->thread - 1].intervals[GW_CALL].items[place->call].start_ns)) {
            *place = (struct place){thread + 1, GW_INDEX_OF(*calls, call)};
        }
    }
}

enum call_role {
    UNKNOWN_ROLE,
    PLAIN,
    LAUNCHES_KERNEL,
    LAUNCHES_GRAPH,
    BLOCKS,
    BEGINS_CAPTURE,
    ENDS_CAPTURE
};

struct linking {
    struct gw_view *view;
    uint8_t *roles;     // for each text
    bool *seen_kernels; // for each text
    int64_t last_launch_ns;
};

static enum call_role find_role(const char *name)
{
    if (gw_contains(name, "Synchronize") || (gw_contains(name, "Memcpy") && !gw_contains_any(name, "Async|Node"))) {
        return BLOCKS;
    }
    return gw_contains(name, "GraphLaunch")                                ? LAUNCHES_GRAPH
           : gw_contains_any(name, "LaunchKernel|LaunchCooperativeKernel") ? LAUNCHES_KERNEL
           : gw_contains(name, "BeginCapture")                             ? BEGINS_CAPTURE
           : gw_contains(name, "EndCapture")                               ? ENDS_CAPTURE
                                                                           : PLAIN;
}

static inline enum call_role role_of(const struct linking *linking, const struct gw_interval *call)
{
    if (!linking->roles[call->name]) {
        linking->roles[call->name] = (uint8_t)find_role(gw_text(linking->view->trace, call->name));
    }
    return linking->roles[call->name];
}

static void link_op(struct linking *linking, struct gw_op *op, struct place place)
{
    const struct gw_trace *trace = linking->view->trace;

    op->thread = place.thread - 1;
    op->launch = place.call;
    const struct gw_interval *call = gw_launch_of(trace, op);
    unsigned flags = GW_CALL_LAUNCHED | (linking->seen_kernels[op->name] ? 0 : GW_CALL_FIRST_LAUNCH);

    op->in_graph |= role_of(linking, call) == LAUNCHES_GRAPH;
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
        enum call_role role = role_of(linking, call);
        bool ran = flags[i] & GW_CALL_LAUNCHED || call->parent != GW_NONE ||
                   (i + 1 < calls->count && call[1].parent == i && flags[i + 1] & GW_CALL_LAUNCHED);

        flags[i] |= role == BLOCKS ? GW_CALL_BLOCKED : 0;
        lost = role == ENDS_CAPTURE && !capturing ? 0 : lost; // the capture began before the recording
        capturing = role == BEGINS_CAPTURE || (capturing && role != ENDS_CAPTURE);
        lost += role == LAUNCHES_KERNEL && !ran && !capturing && call->start_ns < linking->last_launch_ns;
    }
    trace->notices[GW_LAUNCHES_WITHOUT_OPS] += lost;
}

static void link_process(struct linking *linking, const gw_indexes *threads, const gw_indexes *devices)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(linking->view->pool);
    struct gw_trace *trace = linking->view->trace;
    struct index index = index_for(scratch, trace, threads);

    linking->seen_kernels = GW_NEW_ARRAY(scratch, bool, gw_text_count(trace));
    linking->last_launch_ns = devices->count ? GW_NULL : INT64_MAX;
    GW_EACH (thread, *threads) {
        index_calls(&index, trace, *thread);
    }
    GW_EACH (device, *devices) {
        GW_EACH (op, trace->devices.items[*device].ops) {
            const struct place *place = place_of(&index, op->correlation, false);

            if (place && place->thread) {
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
    struct linking linking = {view, .roles = GW_NEW_ARRAY(scratch, uint8_t, gw_text_count(trace))};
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
