#include "export/chrome.h"
#include "base/sort.h"
#include "derive/host.h"
#include "export/export.h"
#include "io/json_stream.h"
#include "render/render.h"

#define MAX_LIST_DEPTH 8 // a list of tensors has 3
#define MAX_LANES 64     // of one stream

static const char *label_of(const struct chrome_writer *writer, uint32_t process, const char *what)
{
    int64_t rank = writer->trace->processes.items[process].rank;

    return rank == GW_NULL ? what : gw_format(writer->pool, "rank %lld: %s", (long long)rank, what);
}

// ---- The GPU ----

static void put_dimensions(struct gw_buffer *out, const char *key, const int64_t dimensions[3])
{
    if (dimensions[0] != GW_NULL && dimensions[1] != GW_NULL && dimensions[2] != GW_NULL) {
        gw_putf(out, ",\"%s\":[%lld,%lld,%lld]", key, (long long)dimensions[0], (long long)dimensions[1],
                (long long)dimensions[2]);
    }
}

static void put_op(struct chrome_writer *writer, const struct gw_gpu_view *gpu, const struct gw_op *op,
                   struct chrome_track track)
{
    static const char *const categories[] = {"kernel", "gpu_memcpy", "gpu_memset", "gpu_graph"};
    GW_LISTS_ALL(categories, GW_OP_KINDS);
    static const int64_t hip_kinds[] = {GW_NULL, 1, 2, 3, 0, GW_NULL};
    GW_LISTS_ALL(hip_kinds, GW_DIRECTIONS);
    const struct gw_device *device = gpu->device;
    const struct gw_work *work = gw_work_of(writer->trace, op);
    struct gw_buffer *out = writer->out;

    chrome_begin_event(writer, "X", categories[op->kind], gw_text(writer->trace, op->name), track,
                       gw_shown_span(gpu, op));
    chrome_put_number(out, "device", gw_or(device->number, -1));
    chrome_put_number(out, "process id", writer->pids[device->process]);
    chrome_put_number(out, "stream", gw_or(work->stream, -1));
    chrome_put_number(out, "correlation", op->correlation);
    chrome_put_number(out, "hardware queue", work->queue);
    chrome_put_number(out, "graph id", work->graph);
    chrome_put_number(out, "graph node id", op->has_node ? (int64_t)op->node : GW_NULL);
    put_dimensions(out, "grid", work->grid);
    put_dimensions(out, "block", work->block);
    chrome_put_number(out, "registers per thread", work->registers);
    chrome_put_number(out, "shared memory", work->shared_bytes);
    chrome_put_number(out, "bytes", work->bytes);
    chrome_put_number(out, "kind", hip_kinds[work->direction]);
    chrome_put_text(out, "Collective name", gw_text(writer->trace, work->collective));
    chrome_put_text(out, "Process Group Name", gw_text(writer->trace, work->group));
    chrome_put_text(out, "Process Group Ranks", gw_text(writer->trace, work->group_ranks));
    chrome_put_number(out, "Group size", work->group_size);
    chrome_put_number(out, "Dst Rank", work->peer);
    chrome_put_number(out, "Seq", work->sequence);
    chrome_put_text(out, "category", gw_category_text(writer->view->facts, op));
    chrome_end_event(writer);
}

static void put_arrow(struct chrome_writer *writer, const struct gw_gpu_view *gpu, const struct gw_op *op,
                      struct chrome_track track)
{
    const struct gw_op_facts *link = gw_facts_of(gpu->view->facts, op);

    writer->arrows++;
    writer->launched[link->thread][link->launch] = true;
    chrome_begin_event(writer, "s", "ac2g", "ac2g", chrome_track_of(writer, link->thread),
                       GW_SPAN_OF(gw_launch_of(gpu->view->facts, op)));
    chrome_end_event(writer);
    chrome_begin_event(writer, "f", "ac2g", "ac2g", track, gw_shown_span(gpu, op));
    chrome_end_event(writer);
}

// A viewer hides events that overlap on one row. So a stream gets as many rows as it needs.
struct stream {
    int64_t free_at_ns[MAX_LANES];
    size_t lanes;
};

static void put_device(struct chrome_writer *writer, const struct gw_gpu_view *gpu)
{
    const struct gw_device *device = gpu->device;
    int64_t pid = CHROME_FIRST_GPU_PID + GW_INDEX_OF(writer->trace->devices, device);
    GW_VECTOR(struct stream) streams = {0};
    struct gw_map stream_of_number = {0};

    chrome_name_track(
        writer, "process_name", (struct chrome_track){pid, 0},
        label_of(writer, device->process, gw_format(writer->pool, "GPU %lld", (long long)gw_or(device->number, 0))));
    GW_EACH_OP (op, gpu) {
        int64_t number = gw_stream_of(gw_work_of(writer->trace, op));
        struct stream *stream = GW_GROUP(writer->pool, stream_of_number, streams, number, .lanes = 0);
        size_t lane = 0;

        while (lane < stream->lanes && lane + 1 < MAX_LANES && stream->free_at_ns[lane] > op->start_ns) {
            lane++;
        }
        struct chrome_track track = {pid, (int64_t)((size_t)GW_INDEX_OF(streams, stream) * MAX_LANES + lane + 1)};

        if (lane == stream->lanes) {
            stream->lanes++;
            chrome_name_track(writer, "thread_name", track,
                              gw_format(writer->pool, lane ? "stream %lld, overlapping" : "stream %lld",
                                        (long long)gw_or(number, 0)));
        }
        stream->free_at_ns[lane] = op->end_ns;
        put_op(writer, gpu, op, track);
        if (gw_is_linked(gpu->view->facts, op)) {
            put_arrow(writer, gpu, op, track);
        }
    }
}

// ---- The host ----

// The list may be damaged, so it is written anew: its arrays, whole numbers and strings, and null for anything else.
static void put_list_value(struct chrome_writer *writer, struct gw_json *json, int depth)
{
    struct gw_buffer *out = writer->out;

    if (gw_json_peek(json) == '"') {
        struct gw_slice text = gw_json_unescape(gw_json_string(json), &writer->unescaped);

        writer->string.length = 0;
        gw_put_bytes(&writer->string, text.bytes ? text.bytes : "", text.length);
        gw_put_json_string(out, gw_buffer_text(&writer->string));
    } else if (*json->at == '[' && depth < MAX_LIST_DEPTH) {
        gw_put_char(out, *json->at++);
        for (bool first = true; gw_json_next_item(json, first); first = false) {
            gw_put(out, first ? "" : ",");
            put_list_value(writer, json, depth + 1);
        }
        gw_put_char(out, ']');
    } else {
        int64_t number = gw_json_any_number(json, 0);

        gw_put_json_value(out,
                          &(struct gw_value){number == GW_NULL ? GW_TYPE_NULL : GW_TYPE_INTEGER, .integer = number});
    }
}

static void put_list(struct chrome_writer *writer, const char *key, uint32_t text)
{
    if (text != GW_NONE) {
        writer->list.length = 0;
        gw_put(&writer->list, gw_text(writer->trace, text));
        struct gw_json json = gw_json_over_buffer(&writer->list);

        gw_putf(writer->out, ",\"%s\":", key);
        put_list_value(writer, &json, 0);
    }
}

static void put_inputs(struct chrome_writer *writer, const struct gw_interval *operation)
{
    const struct gw_inputs *inputs = gw_inputs_of(writer->trace, operation);

    chrome_put_number(writer->out, "Fwd thread id", inputs->backward);
    chrome_put_number(writer->out, "Sequence number",
                      operation->sequence == GW_NONE ? GW_NULL : (int64_t)operation->sequence);
    chrome_put_text(writer->out, "Call stack", gw_text(writer->trace, inputs->stack));
    put_list(writer, "Input Dims", inputs->shapes);
    put_list(writer, "Input type", inputs->types);
    put_list(writer, "Concrete Inputs", inputs->values);
    put_list(writer, "Input Strides", inputs->strides);
}

// In a piece cut out of a trace, an interval is cut to that piece too.
static struct gw_span shown_part(const struct chrome_writer *writer, uint32_t process, struct gw_span span)
{
    const gw_spans *windows = writer->view->cut_in_time ? &writer->view->host_windows[process].spans : NULL;

    return windows && windows->count ? gw_clip(span, gw_extent_of(windows)) : span;
}

static void put_intervals(struct chrome_writer *writer, uint32_t index, enum gw_interval_kind kind)
{
    static const char *const categories[] = {"cuda_runtime", "cpu_op", "python_function", "user_annotation"};
    GW_LISTS_ALL(categories, GW_INTERVAL_KINDS);
    const struct gw_thread *thread = &writer->trace->threads.items[index];

    GW_EACH (interval, thread->intervals[kind]) {
        bool needed = kind == GW_CALL && writer->launched[index][GW_INDEX_OF(thread->intervals[kind], interval)];

        if (!needed && gw_host_ns(writer->view, thread->process, GW_SPAN_OF(interval)) == GW_NULL) {
            continue;
        }
        chrome_begin_event(
            writer, "X", categories[kind], gw_text(writer->trace, interval->name), chrome_track_of(writer, index),
            kind == GW_CALL ? GW_SPAN_OF(interval) : shown_part(writer, thread->process, GW_SPAN_OF(interval)));
        if (kind == GW_OPERATOR) {
            put_inputs(writer, interval);
        }
        chrome_put_number(writer->out, "correlation", kind == GW_CALL ? interval->correlation : GW_NULL);
        chrome_put_number(writer->out, "from library", kind == GW_RANGE && interval->from_library ? 1 : GW_NULL);
        chrome_end_event(writer);
    }
}

// Each is drawn inside its call.
static void put_waits(struct chrome_writer *writer, uint32_t index)
{
    const struct gw_thread *thread = &writer->trace->threads.items[index];
    const struct gw_process *process = &writer->trace->processes.items[thread->process];

    GW_EACH (call, thread->intervals[GW_CALL]) {
        size_t found = GW_COUNT_UP_TO(process->waits, call->correlation);
        const struct gw_wait *wait = found ? &process->waits.items[found - 1] : NULL;

        if (wait && wait->correlation == call->correlation &&
            gw_host_ns(writer->view, thread->process, GW_SPAN_OF(call)) != GW_NULL) {
            chrome_begin_event(writer, "X", "cuda_sync", "Wait", chrome_track_of(writer, index), GW_SPAN_OF(call));
            chrome_put_number(writer->out, "device", -1);
            chrome_put_number(writer->out, "process id", writer->pids[thread->process]);
            chrome_put_number(writer->out, "correlation", wait->correlation);
            chrome_put_number(writer->out, "stream", wait->stream);
            chrome_put_number(writer->out, "wait_on_stream", wait->event_stream);
            chrome_put_number(writer->out, "wait_on_cuda_event_record_corr_id", wait->event_correlation);
            chrome_end_event(writer);
        }
    }
}

static void put_instants(struct chrome_writer *writer)
{
    GW_EACH (mark, writer->trace->marks) {
        if (gw_host_shows(writer->view, writer->trace->threads.items[mark->thread].process, mark->at_ns)) {
            chrome_begin_event(writer, "i", "cpu_instant_event", gw_text(writer->trace, mark->name),
                               chrome_track_of(writer, mark->thread), (struct gw_span){mark->at_ns, 0});
            chrome_end_event(writer);
        }
    }
    GW_EACH (event, writer->trace->memory) {
        if (!gw_host_shows(writer->view, event->process, event->at_ns)) {
            continue;
        }
        uint32_t thread =
            event->thread == GW_NONE ? gw_main_thread(writer->view->facts, event->process) : event->thread;

        chrome_begin_event(writer, "i", "cpu_instant_event",
                           event->action == GW_OUT_OF_MEMORY ? "[OutOfMemory]" : "[memory]",
                           thread == GW_NONE ? (struct chrome_track){writer->pids[event->process], 0}
                                             : chrome_track_of(writer, thread),
                           (struct gw_span){event->at_ns, 0});
        chrome_put_number(writer->out, "Bytes", gw_multiply(event->bytes, event->action == GW_FREE ? -1 : 1));
        chrome_put_number(writer->out, "freed", event->action == GW_FREE ? 1 : GW_NULL);
        chrome_put_number(writer->out, "Addr", event->address);
        chrome_put_number(writer->out, "Total Allocated", event->allocated_bytes);
        chrome_put_number(writer->out, "Total Reserved", event->reserved_bytes);
        chrome_put_number(writer->out, "Device Id", gw_or(event->device, -1));
        chrome_put_number(writer->out, "Device Type", event->device != GW_NULL);
        chrome_end_event(writer);
    }
}

static void put_host(struct chrome_writer *writer)
{
    const struct gw_trace *trace = writer->trace;

    for (uint32_t process = 0; process < trace->processes.count; process++) {
        chrome_name_track(writer, "process_name", (struct chrome_track){writer->pids[process], 0},
                          label_of(writer, process, "host"));
        GW_EACH (span, trace->processes.items[process].loading) {
            if (gw_host_ns(writer->view, process, *span) != GW_NULL) {
                chrome_begin_event(writer, "X", "overhead", "Module Loading",
                                   (struct chrome_track){writer->pids[process], 0}, *span);
                chrome_end_event(writer);
            }
        }
        GW_EACH (span, trace->processes.items[process].overhead) {
            if (gw_host_ns(writer->view, process, *span) != GW_NULL) {
                chrome_begin_event(writer, "X", "overhead", "Instrumentation",
                                   (struct chrome_track){writer->pids[process], 0}, *span);
                chrome_end_event(writer);
            }
        }
    }
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        if (trace->threads.items[thread].name != GW_NONE && trace->threads.items[thread].intervals[GW_CALL].count > 0) {
            chrome_name_track(writer, "thread_name", chrome_track_of(writer, thread),
                              gw_text(trace, trace->threads.items[thread].name));
        }
        for (int kind = GW_INTERVAL_KINDS; kind-- > 0;) { // the outer kinds first, for ties
            put_intervals(writer, thread, (enum gw_interval_kind)kind);
        }
        put_waits(writer, thread);
    }
    put_instants(writer);
}

// ---- Around the events ----

// Processes keep their pids where those differ. An unknown one is negative.
static int64_t *choose_pids(struct gw_pool *pool, const struct gw_trace *trace)
{
    int64_t *pids = GW_NEW_ARRAY(pool, int64_t, trace->processes.count);
    struct gw_map taken = {0};

    for (uint32_t process = 0; process < trace->processes.count; process++) {
        uint32_t *owner = gw_map_at(pool, &taken, (uint64_t)gw_pid_of(trace, process));

        pids[process] = gw_pid_of(trace, process) == GW_NULL ? -1 - (int64_t)process
                        : *owner == GW_NONE                  ? gw_pid_of(trace, process)
                                                             : CHROME_FIRST_SPARE_PID + process;
        *owner = process;
    }
    return pids;
}

static void put_metadata(const struct chrome_writer *writer)
{
    const struct gw_trace *trace = writer->trace;
    struct gw_buffer *out = writer->out;

    gw_put(out, "{\"schemaVersion\":1,\"displayTimeUnit\":\"ns\"");
    chrome_put_number(out, "baseTimeNanoseconds", gw_add(trace->epoch_ns, -writer->shift_ns));
    gw_put(out, ",\"distributedInfo\":{");
    chrome_put_number(out, "rank",
                      writer->view->gpus.count == 1
                          ? trace->processes.items[writer->view->gpus.items[0].device->process].rank
                          : GW_NULL);
    chrome_put_number(out, "world_size", trace->world_size);
    gw_put(out, "},\"deviceProperties\":[");
    GW_EACH (gpu, writer->view->gpus) {
        const struct gw_device *device = gpu->device;

        gw_put(out, gpu == writer->view->gpus.items ? "{" : ",{");
        chrome_put_number(out, "id", device->number);
        chrome_put_number(out, "process id",
                          gw_pid_of(trace, device->process) == GW_NULL ? GW_NULL : writer->pids[device->process]);
        chrome_put_text(out, "name", gw_gpu_name(writer->pool, trace, &device->gpu));
        chrome_put_number(out, "numSms", device->gpu.units);
        chrome_put_number(out, "totalGlobalMem", device->gpu.memory_bytes);
        chrome_put_number(out, "computeMajor", device->gpu.major);
        chrome_put_number(out, "computeMinor", device->gpu.minor);
        gw_put_char(out, '}');
    }
    gw_put(out, "],\"traceEvents\":[");
}

void gw_export_chrome(struct gw_view *view, struct gw_output *output)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);
    const struct gw_trace *trace = view->trace;
    struct chrome_writer writer = {view,
                                   trace,
                                   scratch,
                                   output,
                                   &output->buffer,
                                   choose_pids(scratch, trace),
                                   GW_NEW_ARRAY(scratch, bool *, trace->threads.count),
                                   .shift_ns = gw_max(0, -trace->time.start_ns)};

    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        writer.launched[thread] = GW_NEW_ARRAY(scratch, bool, trace->threads.items[thread].intervals[GW_CALL].count);
    }
    GW_EACH (device, trace->devices) { // an op that begins and ends at zero would be taken for one with lost times
        writer.shift_ns += device->ops.count > 0 && device->ops.items[0].start_ns + writer.shift_ns == 0 &&
                           GW_DURATION(device->ops.items) == 0;
    }
    writer.list.pool = writer.unescaped.pool = writer.string.pool = scratch;
    put_metadata(&writer);
    GW_EACH (gpu, view->gpus) {
        put_device(&writer, gpu);
    }
    put_host(&writer);
    chrome_put_system(&writer);
    gw_put(writer.out, "\n]}\n");
}
