#include "base/hash.h"
#include "import/nsight/records.h"

#define GPU_IN_SOURCE 0xFF

struct nsight_frame {
    struct gw_function function;
    bool is_own;
};

// A sample, and the depths of the frames that it has so far.
struct nsight_stack {
    uint32_t thread, sample;
    int64_t leaf_depth, own_depth;
};

static struct gw_system_thread *thread_of(struct nsight_import *import, int64_t global_id)
{
    struct gw_system *system = &import->trace->system;
    uint32_t *index = gw_map_at(import->pool, &import->system.threads, (uint64_t)global_id);

    if (*index == GW_NONE) {
        bool is_known = global_id != GW_NULL;

        *index = (uint32_t)system->threads.count;
        *GW_APPEND(import->pool, import->system.global_ids) = global_id;
        *GW_APPEND(import->trace->pool, system->threads) = (struct gw_system_thread){
            is_known ? nsight_pid_in(global_id) : GW_NULL, .tid = is_known ? nsight_tid_in(global_id) : GW_NULL};
    }
    return &system->threads.items[*index];
}

static const char *string_of(struct nsight_import *import, int64_t id)
{
    struct gw_slice string = import->string(import->string_context, id);

    return string.length ? gw_copy_bytes(import->pool, string.bytes, string.length) : "(unknown)";
}

void nsight_add_os_call(void *context, const int64_t *record)
{
    struct nsight_import *import = context;

    if (record[NSIGHT_CALL_CLASS] != NSIGHT_OS_CALL) { // the table has markers too
        return;
    }
    struct gw_system_thread *thread = thread_of(import, record[NSIGHT_GLOBAL_ID]);
    uint32_t *name = gw_map_at(import->pool, &import->system.names, (uint64_t)record[NSIGHT_CALL_NAME]);

    if (*name == GW_NONE) {
        *name = gw_add_system_name(import->trace, gw_slice_of(string_of(import, record[NSIGHT_CALL_NAME])));
    }
    *GW_APPEND(import->trace->pool, thread->calls) =
        (struct gw_os_call){record[NSIGHT_START], record[NSIGHT_END], .name = *name};
}

// ---- Samples ----

void nsight_add_sample(void *context, const int64_t *record)
{
    struct nsight_import *import = context;

    if (record[NSIGHT_SAMPLE_CYCLES] == 0) { // a stack that was taken as the thread left its CPU
        return;
    }
    struct gw_system_thread *thread = thread_of(import, record[NSIGHT_SAMPLE_GLOBAL_ID]);

    *gw_map_at(import->pool, &import->system.stack_of_id, (uint64_t)record[NSIGHT_SAMPLE_ID]) =
        (uint32_t)import->system.stacks.count;
    *GW_APPEND(import->pool, import->system.stacks) = (struct nsight_stack){
        GW_INDEX_OF(import->trace->system.threads, thread), (uint32_t)thread->samples.count, INT64_MAX, INT64_MAX};
    *GW_APPEND(import->trace->pool, thread->samples) =
        (struct gw_sample){record[NSIGHT_SAMPLE_AT], {GW_NONE, GW_NONE}, {GW_NONE, GW_NONE}};
}

// A library's file name. Any other module is the program, whose name belongs to its command line.
static const char *public_name(const char *module)
{
    const char *name = module + strlen(module);

    while (name > module && name[-1] != '/' && name[-1] != '\\') {
        name--;
    }
    return name[0] == '[' || gw_contains_any(name, ".so|.dll|.DLL") ? name : "the program";
}

// The C and C++ runtimes, the driver and the profiler. CUDA's runtime is usually linked into the program.
static bool is_systems(const char *symbol, const char *module)
{
    return gw_starts_with_any(module, "[|ld-|ld.so|libc.|libc-|libm.|libm-|libpthread|libdl|librt|libstdc++|libc++|"
                                      "libgcc|libcuda|libcupti|libnvidia-|libnvperf|libnvTools|libTools|libLinux|"
                                      "ntdll|KERNEL32|KERNELBASE|nvcuda") ||
           gw_starts_with_any(symbol, "[|__cudart|libcudart_static|cudart::|__device_stub_") ||
           (gw_starts_with(symbol, "cuda") && gw_is_upper(symbol[strlen("cuda")])) || gw_equal(symbol, "_start");
}

// An address names nothing, so its module stands in for it.
static struct nsight_frame describe_frame(struct nsight_import *import, const int64_t *record)
{
    const char *module = public_name(string_of(import, record[NSIGHT_FRAME_MODULE]));
    const char *symbol = string_of(import, record[NSIGHT_FRAME_SYMBOL]);
    bool has_name = !gw_starts_with_any(symbol, "0x|/");

    return (struct nsight_frame){
        {gw_add_system_name(import->trace, gw_slice_of(has_name ? symbol : gw_format(import->pool, "(in %s)", module))),
         gw_add_system_name(import->trace, gw_slice_of(module))},
        record[NSIGHT_FRAME_IN_KERNEL] <= 0 && !is_systems(symbol, module)};
}

void nsight_add_frame(void *context, const int64_t *record)
{
    struct nsight_import *import = context;
    struct nsight_system *system = &import->system;
    uint32_t index = gw_map_get(&system->stack_of_id, (uint64_t)record[NSIGHT_FRAME_SAMPLE]);
    int64_t depth = record[NSIGHT_FRAME_DEPTH];

    if (index == GW_NONE || depth >= system->stacks.items[index].own_depth) {
        return;
    }
    struct nsight_stack *stack = &system->stacks.items[index];
    struct gw_sample *sample = &import->trace->system.threads.items[stack->thread].samples.items[stack->sample];
    uint32_t *known = gw_map_at(import->pool, &system->frame_of_key,
                                gw_hash_pair((uint64_t)record[NSIGHT_FRAME_SYMBOL], record[NSIGHT_FRAME_MODULE]));

    if (*known == GW_NONE) {
        *known = (uint32_t)system->frames.count;
        *GW_APPEND(import->pool, system->frames) = describe_frame(import, record);
    }
    const struct nsight_frame *frame = &system->frames.items[*known];

    if (depth < stack->leaf_depth) {
        stack->leaf_depth = depth;
        sample->leaf = frame->function;
    }
    stack->own_depth = frame->is_own ? depth : stack->own_depth;
    sample->own = frame->is_own ? frame->function : stack->own_depth == INT64_MAX ? sample->leaf : sample->own;
}

// ---- Metrics ----

uint32_t nsight_meter_of(const struct nsight_import *import, int64_t gpu_id)
{
    return gw_map_get(&import->system.meters, (uint64_t)gpu_id);
}

// Newer titles end in their unit, as in "SMs Active [Throughput %]". Clocks are in Hz, whatever that says.
static struct gw_metric metric_of_title(struct gw_trace *trace, struct gw_slice title)
{
    const char *bracket = memrchr(title.bytes, '[', title.length);
    struct gw_slice name =
        gw_trim((struct gw_slice){title.bytes, bracket ? (size_t)(bracket - title.bytes) : title.length});
    struct gw_slice unit = gw_slice_of("%");

    if (gw_slice_contains(title, "Clock")) {
        unit = gw_slice_of("Hz");
    } else if (bracket && !gw_slice_contains(title, "%]")) { // one name may come in several such units
        name = title;
        unit = (struct gw_slice){0};
    }
    bool is_share = gw_slice_is(unit, "%");

    return (struct gw_metric){
        gw_add_system_name(trace, name), gw_add_system_name(trace, unit),
        .gauge = is_share && (gw_slice_is(name, "SM Active") || gw_slice_is(name, "SMs Active")) ? GW_UNITS_ACTIVE
                 : is_share && (gw_slice_contains(name, "DRAM Read") || gw_slice_contains(name, "DRAM Write"))
                     ? GW_MEMORY_BANDWIDTH
                     : GW_OTHER_GAUGE};
}

void nsight_add_metric(struct nsight_import *import, int64_t source, int64_t id, struct gw_slice title)
{
    struct gw_trace *trace = import->trace;
    uint32_t *index = gw_map_at(import->pool, &import->system.meters, (uint64_t)(source & GPU_IN_SOURCE));

    if (*index == GW_NONE) {
        *index = (uint32_t)trace->system.meters.count;
        *GW_APPEND(trace->pool, trace->system.meters) = (struct gw_meter){.gpu = source & GPU_IN_SOURCE};
    }
    struct gw_meter *meter = &trace->system.meters.items[*index];

    *gw_map_at(import->pool, &import->system.metrics, gw_hash_pair((uint64_t)(source & GPU_IN_SOURCE), id)) =
        (uint32_t)meter->metrics.count;
    *GW_APPEND(trace->pool, meter->metrics) = metric_of_title(trace, title.bytes ? title : gw_slice_of("(unknown)"));
}

void nsight_add_reading(void *context, const int64_t *record)
{
    struct nsight_import *import = context;
    int64_t gpu_id = record[NSIGHT_READING_SOURCE] & GPU_IN_SOURCE;
    uint32_t meter = nsight_meter_of(import, gpu_id);
    uint32_t index = gw_map_get(&import->system.metrics, gw_hash_pair((uint64_t)gpu_id, record[NSIGHT_READING_METRIC]));
    int64_t value = record[NSIGHT_READING_VALUE];

    if (meter == GW_NONE || index >= import->trace->system.meters.items[meter].metrics.count || value == GW_NULL) {
        import->trace->notices[GW_DANGLING_REFERENCES]++;
        return;
    }
    // An export writes 32 bits with a sign, which a clock above 2.1 GHz overflows.
    *GW_APPEND(import->trace->pool, import->trace->system.meters.items[meter].metrics.items[index].readings) =
        (struct gw_reading){record[NSIGHT_READING_AT], (double)(value < 0 ? (uint32_t)value : value)};
}

void nsight_finish_system(struct nsight_import *import)
{
    GW_EACH (thread, import->trace->system.threads) {
        int64_t global_id = import->system.global_ids.items[GW_INDEX_OF(import->trace->system.threads, thread)];

        thread->thread = gw_map_get(&import->threads, (uint64_t)global_id);
        thread->process = gw_map_get(&import->trace->process_of_key, (uint64_t)nsight_process_key(global_id));
    }
}
