// One plane holds the driver's calls, Python's frames, the runtime's own ranges and the user's, with no word of which
// is which.
#include "base/hash.h"
#include "base/sort.h"
#include "import/calls.h"
#include "import/xla/xla.h"

#define CALLS_COMPARED 32
#define MAX_THREADS_COMPARED 64
#define MAX_RANGES_BACK 8
#define MAX_SURROUNDING_NS GW_MS // by which the range around a launch outlasts it

struct xla_sync {
    struct gw_span span;
    uint32_t thread, name;
};

static const char *as_text(struct xla_import *import, struct gw_slice slice)
{
    import->scratch.length = 0;
    gw_put_bytes(&import->scratch, slice.bytes ? slice.bytes : "", slice.length);
    return gw_buffer_text(&import->scratch);
}

static uint32_t add_scratch(struct xla_import *import)
{
    return gw_add_text(import->trace, (struct gw_slice){import->scratch.bytes, import->scratch.length});
}

// On NVIDIA, a launch is named after what it launched. XLA traces the driver's API.
static uint32_t call_name_of(struct xla_import *import, const struct xla_event *event)
{
    struct gw_slice name = event->name;
    enum gw_direction direction = xla_direction_of(name);

    if (gw_vendor_of_call(as_text(import, name)) != GW_ANY_VENDOR && !xla_has(&event->stats, XLA_KERNEL_DETAILS)) {
        import->trace->vendor = gw_vendor_of_call(import->scratch.bytes);
        import->scratch.length = strcspn(import->scratch.bytes, " "); // "cuGraphLaunch (CudaGraph:2)"
        return add_scratch(import);
    }
    import->scratch.length = 0;
    if (gw_slice_starts_with(name, "Memcpy")) {
        gw_putf(&import->scratch, "cuMemcpy%s%s", direction ? gw_direction_name(direction) : "",
                gw_slice_is(xla_detail(xla_text(&event->stats, XLA_COPY_DETAILS), "async"), "0") ? "" : "Async");
    } else {
        gw_put(&import->scratch, gw_slice_starts_with(name, "Memset") ? "cuMemsetAsync" : "cuLaunchKernel");
    }
    return add_scratch(import);
}

// "$train.py:12 main" becomes "train.py(12): main". Only the file's name is recorded, so JAX's own are known by that.
static uint32_t frame_name_of(struct xla_import *import, struct gw_slice name)
{
    static const char *const of_jax =
        "api.py|api_util.py|array.py|array_methods.py|core.py|dispatch.py|dtypes.py|linear_util.py|lax.py|lax_numpy.py|"
        "mesh.py|mlir.py|partial_eval.py|pjit.py|profiler.py|pxla.py|reductions.py|sharding_impls.py|"
        "source_info_util.py|traceback_util.py|tree_util.py|tree.py|ufunc_api.py|ufuncs.py|xla_bridge.py|compiler.py";
    struct gw_slice function = {name.bytes + 1, name.length - 1};
    struct gw_slice line = {0};
    struct gw_slice file = {0};

    gw_split(&function, ' ', &line);
    gw_split(&line, ':', &file);
    const char *slash = memrchr(file.bytes, '/', file.length);

    file = slash ? (struct gw_slice){slash + 1, file.length - (size_t)(slash + 1 - file.bytes)} : file;
    bool is_jaxs = gw_is_any(as_text(import, file), of_jax);

    import->scratch.length = 0;
    if (line.length > 0 && function.length > 0) {
        gw_putf(&import->scratch, "%s%.*s(%.*s): %.*s", is_jaxs ? "jax/" : "", (int)file.length, file.bytes,
                (int)line.length, line.bytes, (int)function.length, function.bytes);
    } else {
        gw_putf(&import->scratch, "<built-in function %.*s>", (int)function.length,
                function.length ? function.bytes : "");
    }
    return add_scratch(import);
}

static void add_memory_event(struct xla_import *import, const struct xla_line *line, const struct xla_event *event)
{
    const char *allocator = as_text(import, xla_text(&event->stats, XLA_ALLOCATOR));
    int64_t bytes = xla_number(&event->stats, XLA_ALLOCATION_BYTES);
    int64_t total_bytes = xla_number(&event->stats, XLA_BYTES_ALLOCATED);

    gw_add_memory_event(import->trace,
                        (struct gw_memory_event){
                            .at_ns = event->span.start_ns,
                            .bytes = bytes < 0 ? GW_NULL : bytes,
                            .address = xla_number(&event->stats, XLA_ADDRESS),
                            .allocated_bytes = total_bytes < 0 ? GW_NULL : total_bytes,
                            .reserved_bytes = GW_NULL,
                            .device = gw_number_after(allocator, "GPU_"),
                            .thread = line->thread,
                            .action = gw_slice_is(event->name, "MemoryAllocation") ? GW_ALLOCATE : GW_FREE,
                        });
}

// JAX waits without a call to the driver.
static void note_sync(struct xla_import *import, struct xla_line *line, const struct xla_event *event, const char *name)
{
    bool fetches = gw_equal(name, "np.asarray(jax.Array)");

    if (!line->is_runtimes && event->span.start_ns >= line->sync_until_ns &&
        (fetches || gw_ends_with(name, "): block_until_ready") || gw_ends_with(name, "UntilReady") ||
         gw_ends_with(name, "Buffer::Await"))) {
        line->sync_until_ns = event->span.end_ns;
        *GW_APPEND(import->pool, import->syncs) =
            (struct xla_sync){event->span, line->thread,
                              gw_add_text(import->trace, gw_slice_of(fetches ? "np.asarray" : "block_until_ready"))};
    }
}

static bool is_runtimes(const struct xla_line *line, const struct xla_event *event, const char *name)
{
    return line->is_runtimes || event->span.start_ns < line->runtime_until_ns ||
           xla_has(&event->stats, XLA_SOURCE_FILE) || event->full_name.bytes != event->name.bytes ||
           gw_contains(name, "::") ||
           gw_starts_with_any(name,
                              "PJRT_|PjRt|Wait for |DevicePut|shard_args|np.asarray|batched_|<UNKNOWN>|EagerExecute|"
                              "EagerCopy|FunctionRun|TFE_|Memory");
}

// A jitted call may be recorded twice, one inside the other.
static void add_jitted_call(struct xla_import *import, struct xla_line *line, struct gw_span span, uint32_t name)
{
    if (span.start_ns >= line->last_jit.end_ns || name != line->last_jit.name) {
        gw_add_range(import->trace, line->thread, span, name, span.start_ns < line->runtime_until_ns);
        line->last_jit = (struct gw_interval){span.start_ns, span.end_ns, .name = name};
    }
    line->runtime_until_ns = gw_max(line->runtime_until_ns, span.end_ns);
}

static void add_range(struct xla_import *import, struct xla_line *line, const struct xla_event *event)
{
    struct gw_trace *trace = import->trace;
    uint32_t id = gw_add_name(trace, event->name);
    const char *name = gw_text(trace, id);
    int64_t step = xla_number(&event->stats, XLA_STEP_NUMBER);

    note_sync(import, line, event, name);
    if (gw_starts_with(name, "PjitFunction(")) {
        add_jitted_call(import, line, event->span, id);
    } else if (step != GW_NULL) {
        import->scratch.length = 0;
        gw_putf(&import->scratch, "%s step %lld", name, (long long)step);
        gw_add_range(trace, line->thread, event->span, add_scratch(import), false);
    } else if (is_runtimes(line, event, name)) {
        line->runtime_until_ns = gw_max(line->runtime_until_ns, event->span.end_ns);
        gw_add_range(trace, line->thread, event->span, id, true);
    } else if (event->span.start_ns == event->span.end_ns) {
        gw_add_mark(trace, line->thread, event->span.start_ns, id);
    } else {
        gw_add_range(trace, line->thread, event->span, id, false);
    }
    if (gw_ends_with(name, "ExecuteThunks") &&
        (!import->jit_threads.count || GW_LAST(import->jit_threads) != line->thread)) {
        *GW_APPEND(import->pool, import->jit_threads) = line->thread;
    }
}

static void add_call(struct xla_import *import, const struct xla_line *line, const struct xla_event *event)
{
    bool name_decides = event->name.bytes && !xla_has(&event->stats, XLA_COPY_DETAILS);
    uint32_t *name = name_decides ? gw_map_at(import->pool, &import->call_of_name,
                                              gw_hash_bytes(event->name.bytes, event->name.length))
                                  : &(uint32_t){GW_NONE};

    *name = *name == GW_NONE ? call_name_of(import, event) : *name;
    gw_add_call(import->trace, line->thread, event->span, *name, xla_number(&event->stats, XLA_CORRELATION));
}

void xla_add_host_event(struct xla_import *import, struct xla_line *line, const struct xla_event *event)
{
    if (xla_has(&event->stats, XLA_CORRELATION)) {
        add_call(import, line, event);
    } else if (gw_slice_starts_with(event->name, "$")) {
        uint32_t name = frame_name_of(import, event->name);

        gw_add_interval(import->trace, line->thread, GW_FRAME,
                        (struct gw_interval){event->span.start_ns, event->span.end_ns, .name = name});
        note_sync(import, line, event, gw_text(import->trace, name));
    } else if (xla_has(&event->stats, XLA_ALLOCATION_BYTES) &&
               (gw_slice_is(event->name, "MemoryAllocation") || gw_slice_is(event->name, "MemoryDeallocation"))) {
        add_memory_event(import, line, event);
    } else {
        add_range(import, line, event);
    }
}

// ---- One thread under two ids ----

static bool closely_surrounds(const gw_intervals *ranges, const struct gw_interval *call)
{
    size_t begun = GW_COUNT_UP_TO(*ranges, call->start_ns);

    for (size_t i = begun - gw_min_size(begun, MAX_RANGES_BACK); i < begun; i++) {
        if (ranges->items[i].end_ns >= call->end_ns &&
            GW_DURATION(&ranges->items[i]) - GW_DURATION(call) < MAX_SURROUNDING_NS) {
            return true;
        }
    }
    return false;
}

// The thread that runs XLA's executables around nearly all of these calls, or NULL.
static struct gw_thread *find_caller(const struct xla_import *import, const gw_intervals *calls)
{
    size_t compared = gw_min_size(calls->count, CALLS_COMPARED);
    size_t most = compared * 3 / 4;
    struct gw_thread *caller = NULL;

    for (size_t i = 0; i < gw_min_size(import->jit_threads.count, MAX_THREADS_COMPARED); i++) {
        struct gw_thread *thread = &import->trace->threads.items[import->jit_threads.items[i]];
        size_t inside = 0;

        for (size_t call = 0; call < compared; call++) {
            inside += closely_surrounds(&thread->intervals[GW_RANGE], &calls->items[call * calls->count / compared]);
        }
        caller = inside > most ? thread : caller;
        most = gw_max_size(most, inside);
    }
    return caller;
}

// ROCm's tracer files calls under the system's id of a thread, and older XLA files its ranges under another.
static void join_tracer_threads(struct xla_import *import)
{
    struct gw_trace *trace = import->trace;

    for (size_t i = 0; i < gw_min_size(import->jit_threads.count, MAX_THREADS_COMPARED); i++) {
        GW_SORT_BY_KEY(import->pool, trace->threads.items[import->jit_threads.items[i]].intervals[GW_RANGE], NULL);
    }
    GW_EACH (index, import->tracer_threads) {
        gw_intervals *calls = &trace->threads.items[*index].intervals[GW_CALL];
        struct gw_thread *caller = find_caller(import, calls);

        if (caller && caller->intervals[GW_CALL].count == 0) {
            caller->intervals[GW_CALL] = *calls;
            *calls = (gw_intervals){0};
        }
    }
}

void xla_finish_host(struct xla_import *import)
{
    join_tracer_threads(import);
    for (size_t i = 0; import->has_gpu_ops && i < import->syncs.count; i++) { // a TPU's ops have no calls to go with
        const struct xla_sync *sync = &import->syncs.items[i];

        gw_add_call(import->trace, sync->thread, sync->span, sync->name, GW_NULL);
        gw_set_role(import->trace, sync->name, GW_SYNCS_STREAM);
    }
}
