// The keys around the events, and all else that can only be settled once the whole file has been read.
#include "base/fail.h"
#include "import/calls.h"
#include "import/kineto/batch.h"

#define YEAR_2001_NS (INT64_C(1000000000) * GW_SECOND)

static uint32_t read_text(struct kineto_import *import, struct gw_json *json)
{
    struct gw_buffer scratch = {.pool = import->pool};
    struct gw_slice text = gw_json_unescape(gw_json_string(json), &scratch);

    return text.length ? gw_add_text(import->trace, gw_trim(text)) : GW_NONE;
}

static void read_gpu(struct kineto_import *import, struct gw_json *json)
{
    struct kineto_gpu found = {GW_NULL, GW_NULL, {GW_NONE, GW_NONE, GW_NULL, GW_NULL, GW_NULL, GW_NULL}};
    const struct {
        const char *key;
        int64_t *value;
    } numbers[] = {
        {"id", &found.number},
        {"process id", &found.pid},
        {"numSms", &found.gpu.units},
        {"totalGlobalMem", &found.gpu.memory_bytes},
        {"computeMajor", &found.gpu.major},
        {"computeMinor", &found.gpu.minor},
    };
    struct gw_slice key;

    for (bool first = true; gw_json_next_key(json, first, &key); first = false) {
        if (gw_slice_is(key, "name")) {
            found.gpu.name = read_text(import, json);
            continue;
        }
        int64_t value = gw_json_any_number(json, 0);

        for (size_t i = 0; i < GW_COUNT_OF(numbers); i++) {
            *numbers[i].value = gw_slice_is(key, numbers[i].key) ? value : *numbers[i].value;
        }
    }
    *GW_APPEND(import->pool, import->gpus) = found;
}

// A version may be a string or a number.
static void read_property(struct kineto_import *import, struct gw_json *json, const char *name)
{
    struct gw_slice value = gw_json_peek(json) == '"' ? gw_json_string(json).raw : gw_json_skip(json);

    if (value.length > 0 && value.length < 64) {
        gw_add_property(import->trace, name, gw_copy_bytes(import->pool, value.bytes, value.length));
    }
}

static void read_distributed_info(struct kineto_import *import, struct gw_json *json)
{
    struct gw_slice key;

    for (bool first = true; gw_json_next_key(json, first, &key); first = false) {
        if (gw_slice_is(key, "rank")) {
            import->rank = gw_json_any_number(json, 0);
        } else if (gw_slice_is(key, "world_size")) {
            import->trace->world_size = gw_json_any_number(json, 0);
        } else if (gw_slice_is(key, "nccl_version")) {
            read_property(import, json, "NCCL version");
        } else {
            gw_json_skip(json);
        }
    }
}

void kineto_read_metadata(struct kineto_import *import, struct gw_slice key, struct gw_json *json)
{
    if (gw_slice_is(key, "deviceProperties") && gw_json_enter(json, '[')) {
        for (bool first = true; gw_json_next_item(json, first); first = false) {
            if (gw_json_enter(json, '{')) {
                read_gpu(import, json);
            }
        }
    } else if (gw_slice_is(key, "distributedInfo") && gw_json_enter(json, '{')) {
        read_distributed_info(import, json);
    } else if (gw_slice_is(key, "baseTimeNanoseconds")) {
        import->base_time_ns = gw_json_any_number(json, 0);
    } else if (gw_slice_is(key, "cuda_runtime_version")) {
        read_property(import, json, "CUDA runtime version");
    } else if (gw_slice_is(key, "hip_runtime_version")) {
        read_property(import, json, "HIP runtime version");
    }
}

// An op names its device and not its process. That is the one that made the most calls, or else the most events.
static uint32_t busiest_process(struct kineto_import *import)
{
    struct gw_trace *trace = import->trace;
    uint32_t busiest = gw_add_process(trace, GW_NULL, GW_NULL);
    uint64_t *weights = GW_NEW_ARRAY(import->pool, uint64_t, trace->processes.count);

    GW_EACH (thread, trace->threads) {
        weights[thread->process] += (thread->intervals[GW_CALL].count << 32) + thread->intervals[GW_OPERATOR].count +
                                    thread->intervals[GW_RANGE].count + thread->intervals[GW_FRAME].count;
    }
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        busiest = weights[process] > weights[busiest] ? process : busiest;
    }
    return busiest;
}

// A file is of one process, though its ranges may carry another pid. Only gpuwhy's own exports have several.
static void gather_into(struct gw_trace *trace, uint32_t process)
{
    GW_EACH (thread, trace->threads) {
        thread->process = thread->intervals[GW_CALL].count > 0 ? thread->process : process;
    }
}

static bool covers_blocks(const struct gw_work *work)
{
    bool covers = true;

    for (int axis = 0; axis < 3; axis++) {
        covers &= work->block[axis] != GW_NULL && work->grid[axis] >= work->block[axis];
    }
    return covers;
}

// On ROCm the call knows the launch shape, the size and the true direction better than the op does.
static void complete_from_call(struct gw_trace *trace, struct gw_op *op, const struct kineto_event *call)
{
    const struct gw_work *asked = gw_interned(&trace->works, call->detail);
    struct gw_work work = *gw_work_of(trace, op);

    if (op->kind != GW_KERNEL) {
        work.bytes = gw_or(work.bytes, asked->bytes);
        if (op->kind == GW_COPY && asked->direction != GW_NO_DIRECTION && asked->direction != work.direction) {
            work.direction = asked->direction;
            work.pageable = GW_UNKNOWN;
        }
    } else if (work.grid[0] == GW_NULL) {
        memcpy(work.grid, asked->grid, sizeof work.grid);
        memcpy(work.block, asked->block, sizeof work.block);
    }
    work.shared_bytes = gw_or(work.shared_bytes, asked->shared_bytes);
    if (gw_grid_counts_work_items(gw_text(trace, call->name)) && covers_blocks(&work)) {
        for (int axis = 0; axis < 3; axis++) {
            work.grid[axis] = (work.grid[axis] - 1) / work.block[axis] + 1;
        }
    }
    op->work = gw_add_work(trace, &work);
}

static void complete_device(struct kineto_import *import, struct gw_device *device)
{
    struct gw_trace *trace = import->trace;

    GW_EACH (found, import->gpus) {
        if (found->number == device->number &&
            gw_or(found->pid, gw_pid_of(trace, device->process)) == gw_pid_of(trace, device->process)) {
            device->gpu = found->gpu;
        }
    }
    for (size_t i = 0; import->hip_calls.count > 0 && i < device->ops.count; i++) {
        uint32_t call = gw_map_get(&import->hip_call_of_correlation, (uint64_t)device->ops.items[i].correlation);

        if (call != GW_NONE) {
            complete_from_call(trace, &device->ops.items[i], &import->hip_calls.items[call]);
        }
    }
}

static enum gw_vendor vendor_of(const struct kineto_import *import)
{
    const struct gw_trace *trace = import->trace;
    const char *gpu = import->gpus.count ? gw_text(trace, import->gpus.items[0].gpu.name) : NULL;

    GW_EACH (thread, trace->threads) {
        if (thread->intervals[GW_CALL].count > 0) {
            return gw_vendor_of_call(gw_text(trace, thread->intervals[GW_CALL].items[0].name));
        }
    }
    return !gpu                                 ? GW_ANY_VENDOR
           : gw_contains_any(gpu, "AMD|Radeon") ? GW_AMD
           : gw_contains(gpu, "Intel")          ? GW_INTEL
                                                : GW_NVIDIA;
}

// Before 2024 there was no base time, and events carried the date themselves.
static int64_t epoch_of(const struct kineto_import *import)
{
    GW_EACH (device, import->trace->devices) {
        if (import->base_time_ns == GW_NULL && device->ops.count > 0 && device->ops.items[0].start_ns > YEAR_2001_NS) {
            return 0;
        }
    }
    return import->base_time_ns;
}

void kineto_finish(struct kineto_import *import)
{
    struct gw_trace *trace = import->trace;
    uint32_t main_process = busiest_process(import);

    if (import->categorized == 0 && import->uncategorized > 0 && !trace->notices[GW_TRUNCATED]) {
        gw_fail(GW_ERROR_INPUT, "is Chrome trace JSON from another program than the PyTorch profiler (JAX, TensorFlow "
                                "and rocprof v1 write such files); record with Nsight Systems or rocprofv3 instead");
    }
    GW_EACH (device, trace->devices) {
        if (trace->processes.items[device->process].key == GW_NULL) {
            device->process = main_process;
            gather_into(trace, main_process);
        }
        complete_device(import, device);
    }
    GW_EACH (found, import->waits) {
        gw_add_wait(trace, trace->devices.items[found->device].process, found->wait);
    }
    GW_EACH (span, import->loading) {
        gw_add_loading(trace, main_process, *span);
    }
    trace->processes.items[main_process].rank = import->rank < 0 ? GW_NULL : import->rank;
    trace->vendor = vendor_of(import);
    trace->epoch_ns = epoch_of(import);
}
