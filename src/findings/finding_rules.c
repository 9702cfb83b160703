// Each rule puts one account into words, with a fix that suits the vendor and the framework.
#include "derive/names.h"
#include "findings/findings.h"
#include "reports/steps.h"

#define FIRST_TF32_MAJOR 8

#define SAY(...) gw_format(diagnosis->request->pool, __VA_ARGS__)
#define RULE(name) \
    static bool name(const struct gw_diagnosis *diagnosis, const struct gw_account *account, struct gw_finding *finding)

enum framework {
    NO_FRAMEWORK,
    PYTORCH,
    VLLM,
    SGLANG
};

static enum framework framework_of(const struct gw_diagnosis *diagnosis)
{
    const struct gw_trace *trace = diagnosis->request->trace;
    const char *source = gw_stepping_of(diagnosis->request->view)->source;

    if (source && gw_starts_with_any(source, "vLLM|SGLang")) {
        return *source == 'v' ? VLLM : SGLANG;
    }
    GW_EACH (text, trace->texts.entries) {
        if (gw_starts_with(text->bytes, "aten::") || gw_contains(text->bytes, "at::native::")) {
            return PYTORCH;
        }
    }
    return NO_FRAMEWORK;
}

static const char *by_vendor(const struct gw_diagnosis *diagnosis, const char *nvidia, const char *amd)
{
    return diagnosis->request->trace->vendor == GW_AMD ? amd : nvidia;
}

static const char *top_kernel_name(const struct gw_diagnosis *diagnosis, const struct gw_account *account)
{
    return gw_short_name(diagnosis->request->pool, gw_text(diagnosis->request->trace, gw_top_kernel(account).id));
}

static const char *profiler_caveat(const struct gw_diagnosis *diagnosis)
{
    return gw_has_recorded(diagnosis->request->trace, GW_RECORD_FRAMES)
               ? " with_stack inflates host time: confirm this without it."
               : "";
}

// "12 times, for up to 3 ms"
static const char *how_often(const struct gw_diagnosis *diagnosis, const struct gw_account *account)
{
    return account->count == 1
               ? SAY("once, for %s", gw_time(account->worst_ns).text)
               : SAY("%s times, for up to %s", gw_count(account->count).text, gw_time(account->worst_ns).text);
}

RULE(describe_data_loader)
{
    bool single = false;

    GW_EACH (text, diagnosis->request->trace->texts.entries) {
        single |= gw_contains(text->bytes, "_SingleProcessDataLoaderIter");
    }
    finding->title = "The GPU waits for data";
    finding->evidence = SAY("It sat idle while the host was in the data loader %s.%s", how_often(diagnosis, account),
                            single ? " The loader runs in the main process (num_workers=0)." : "");
    finding->fix =
        single ? "Give the DataLoader num_workers > 0 and pin_memory=True, so that batches are made ahead."
        : framework_of(diagnosis) != NO_FRAMEWORK
            ? "Raise num_workers and prefetch_factor, set persistent_workers=True, or make each sample cheaper to load."
            : "Load the next batch on other threads while this one runs.";
    return true;
}

RULE(describe_sync)
{
    const struct gw_request *request = diagnosis->request;
    const struct gw_interval *call = gw_call_of(request->trace, diagnosis->worst_sync);
    const struct gw_interval *operation =
        gw_context_at(request->view, diagnosis->worst_sync->thread, call->start_ns).outermost_operation;
    const char *name = gw_text(request->trace, call->name);

    finding->title = "Syncs drain the GPU's queue";
    finding->evidence = SAY("After %s, the GPU ran dry until the host caught up. The worst was %s%s%s.",
                            gw_counted(account->count, "sync").text, name, operation ? " in " : "",
                            operation ? gw_text(request->trace, operation->name) : "");
    if (framework_of(diagnosis) == NO_FRAMEWORK) {
        finding->fix = gw_role_of(request->trace, call) == GW_COPIES_AND_WAITS ||
                               gw_role_of(request->trace, call) == GW_COPIES_ASYNC
                           ? "Copy asynchronously from pinned memory, and keep intermediate results on the GPU."
                           : "Launch more work before waiting: a stream keeps its order without a sync. One that only "
                             "serves timing can go.";
    } else {
        finding->fix = gw_role_of(request->trace, call) == GW_SYNCS_DEVICE
                           ? "Drop torch.cuda.synchronize() from the loop; to time it, use torch.cuda.Event."
                           : "Keep values on the GPU (no .item(), .cpu() or tests on tensors in the loop), and copy "
                             "with non_blocking=True.";
    }
    return true;
}

RULE(describe_launch_bound)
{
    static const char *const fixes[] = {
        [PYTORCH] = "Launch less: torch.compile(mode=\"reduce-overhead\"), torch.cuda.graph, or a larger batch.",
        [VLLM] = "Let this batch size run as a graph: drop --enforce-eager, or raise the largest capture size.",
        [SGLANG] = "Let this batch size run as a graph: drop --disable-cuda-graph, or raise --cuda-graph-max-bs.",
    };
    int64_t ops = gw_max(1, diagnosis->ops);

    finding->title = "The host cannot launch work as fast as the GPU finishes it";
    finding->evidence =
        SAY("%s average %s on the GPU, which then waits %s for the next.%s", gw_counted(ops, "op").text,
            gw_time(diagnosis->busy_ns / ops).text, gw_time(account->time_ns / ops).text, profiler_caveat(diagnosis));
    if (2 * diagnosis->graph_ops > ops) {
        finding->fix = "Most work is in graphs already: capture what runs between them too, or put more work in each.";
    } else if (framework_of(diagnosis) != NO_FRAMEWORK) {
        finding->fix = fixes[framework_of(diagnosis)];
    } else {
        finding->fix = SAY("Replay the sequence as a %s graph, fuse kernels, or give each more work.",
                           by_vendor(diagnosis, "CUDA", "HIP"));
    }
    return true;
}

RULE(describe_host_work)
{
    const struct gw_trace *trace = diagnosis->request->trace;
    bool can_say_where = gw_has_recorded(trace, GW_RECORD_FRAMES);
    enum gw_record missing = trace->format->how_to_record[GW_RECORD_FRAMES] ? GW_RECORD_FRAMES : GW_RECORD_RANGES;

    finding->title = "The GPU waits for other work on the host";
    finding->evidence =
        SAY("The host launched nothing for %s from %s on%s.%s", gw_time(account->worst_ns).text,
            gw_time(account->worst.start_ns).text,
            account->count > 1 ? SAY(", the longest of %s such stretches", gw_count(account->count).text) : "",
            profiler_caveat(diagnosis));
    finding->fix = can_say_where
                       ? "Shorten that code, or move it where the GPU has work queued. If it is only set-up, leave it "
                         "out with --from."
                       : SAY("If it is only set-up, leave it out with --from and --to. To see what it is, %s.",
                             gw_how_to_record(diagnosis->request->pool, trace, missing));
    return true;
}

RULE(describe_exposed_comm)
{
    bool serving = framework_of(diagnosis) >= VLLM;

    finding->title = "Communication runs with no compute to hide it";
    finding->evidence =
        SAY("%s ran; the most exposed is %s. Their time includes waiting for other ranks.",
            gw_counted(account->count, "communication kernel").text, top_kernel_name(diagnosis, account));
    finding->fix = SAY("Look for a late rank with `gpuwhy ranks DIR`. If there is none, %s.",
                       serving ? "try a lower tensor-parallel size" : "overlap it with compute, or send less per step");
    return true;
}

RULE(describe_pageable_copy)
{
    if (account->kernels.count == 0) {
        return false;
    }
    finding->title = "Copies use pageable host memory";
    finding->evidence =
        SAY("%s moved at %s GB/s, and such copies hold up the host too.", gw_size(diagnosis->pageable_bytes).text,
            gw_rounded(gw_ratio(diagnosis->pageable_bytes, gw_max(1, diagnosis->pageable_copy_ns))).text);
    finding->fix =
        framework_of(diagnosis) != NO_FRAMEWORK
            ? "Pin the tensors (pin_memory=True) and copy with non_blocking=True, on a stream of its own to overlap it."
            : SAY("Allocate the buffers with %s, and copy asynchronously beside the kernels.",
                  by_vendor(diagnosis, "cudaMallocHost", "hipHostMalloc"));
    return true;
}

RULE(describe_unified_memory)
{
    (void)account;
    finding->title = "Unified memory moves page by page, on demand";
    finding->evidence = "The cost is the migrations and the pauses before them. Kernels that fault run longer too.";
    finding->fix = SAY("Move the data ahead with %s, or copy it explicitly.",
                       by_vendor(diagnosis, "cudaMemPrefetchAsync", "hipMemPrefetchAsync"));
    return true;
}

RULE(describe_allocator)
{
    finding->title = "The GPU waits for memory to be allocated or freed";
    finding->evidence = SAY("It sat idle during the driver's allocator calls %s.", how_often(diagnosis, account));
    finding->fix = framework_of(diagnosis) != NO_FRAMEWORK
                       ? SAY("Warm up first and avoid empty_cache(). If sizes vary, set "
                             "PYTORCH_%s_ALLOC_CONF=expandable_segments:True.",
                             by_vendor(diagnosis, "CUDA", "HIP"))
                       : SAY("Allocate once and reuse the buffers, or use the pool behind %s.",
                             by_vendor(diagnosis, "cudaMallocAsync", "hipMallocAsync"));
    return true;
}

RULE(describe_compile)
{
    finding->title = "The GPU waits for kernels to be compiled or loaded";
    finding->evidence = SAY("That happened %s.", how_often(diagnosis, account));
    finding->fix = !diagnosis->scope.windows
                       ? "This is paid once for each kernel: warm up before you record or measure."
                   : framework_of(diagnosis) == NO_FRAMEWORK
                       ? "It goes on after warm-up: keep modules loaded, and warm up every kernel variant."
                       : "It goes on after warm-up: keep shapes fixed, and find recompiles with TORCH_LOGS=recompiles.";
    return true;
}

RULE(describe_gc)
{
    finding->title = "The GPU waits for Python's garbage collector";
    finding->evidence = SAY("It sat idle during a collection %s.", how_often(diagnosis, account));
    finding->fix =
        "Call gc.freeze() after set-up; or gc.disable(), and collect at a fixed interval on all ranks together.";
    return true;
}

RULE(describe_slow_step)
{
    const struct gw_step *step = diagnosis->slowest_step;

    (void)account;
    finding->title = diagnosis->slow_steps == 1
                         ? "One step is much slower than the rest"
                         : SAY("%s steps are much slower than the rest", gw_count(diagnosis->slow_steps).text);
    finding->evidence =
        SAY("Step %lld took %s against the usual %s: %s.", (long long)step->number,
            gw_time(gw_length_ns(step->window)).text, gw_time(gw_length_ns(diagnosis->its_typical_step->window)).text,
            gw_step_difference(diagnosis->request, diagnosis->slowest_device, step, diagnosis->its_typical_step));
    finding->fix = SAY("Look at that step alone with --steps %lld.", (long long)step->number);
    finding->start_ns = step->window.start_ns;
    finding->end_ns = step->window.end_ns;
    return true;
}

RULE(describe_stalled)
{
    finding->cost_ns = GW_NULL;
    finding->title = "Work that was already launched did not start";
    finding->evidence =
        SAY("That happened %s (%s in all). The GPU may have run work that this trace lacks, so no saving is promised.",
            how_often(diagnosis, account), gw_time(account->time_ns).text);
    finding->fix = "Check whether the trace is an excerpt, or another process shares the GPU; record all that uses it.";
    return true;
}

RULE(describe_small_grid)
{
    const struct gw_op *op = gw_top_kernel(account).example;
    int64_t units = GW_NULL;

    GW_EACH (device, diagnosis->request->trace->devices) {
        units = op >= device->ops.items && op < device->ops.items + device->ops.count ? device->gpu.units : units;
    }
    finding->title = "Kernels are too small to fill the GPU";
    finding->evidence = SAY(
        "Over half of it stays empty in %s. The costliest, %s, has %s for %s %s.",
        gw_counted(account->count, "launch").text, top_kernel_name(diagnosis, account),
        gw_counted(gw_workgroups(gw_work_of(diagnosis->request->trace, op)), by_vendor(diagnosis, "block", "workgroup"))
            .text,
        gw_count(units).text, by_vendor(diagnosis, "SMs", "CUs"));
    finding->fix =
        "Use a larger batch, split the work more finely (smaller tiles, split-K), or run such kernels side by side.";
    return true;
}

RULE(describe_unfused)
{
    finding->title = "Small elementwise kernels run one after another";
    finding->evidence =
        SAY("In %s of three or more, each kernel passes over memory again; the costliest begins with %s.",
            gw_counted(account->count, "run").text, top_kernel_name(diagnosis, account));
    finding->fix = framework_of(diagnosis) != NO_FRAMEWORK
                       ? "Fuse them with torch.compile, or use fused operators; `gpuwhy layers` shows the runs."
                       : "Fuse each run into one kernel; `gpuwhy layers` shows them.";
    return true;
}

RULE(describe_no_tensor_cores)
{
    finding->title = SAY("Matrix work does not use the %s cores", by_vendor(diagnosis, "tensor", "matrix"));
    finding->evidence = SAY("Plain FP32 arithmetic runs in %s, most of all in %s. The cost is all of their time.",
                            gw_counted(account->count, "kernel call").text, top_kernel_name(diagnosis, account));
    const struct gw_trace *trace = diagnosis->request->trace;
    bool has_tf32 = trace->vendor != GW_AMD && trace->devices.items[0].gpu.major >= FIRST_TF32_MAJOR;

    finding->fix = framework_of(diagnosis) != NO_FRAMEWORK
                       ? SAY("If accuracy allows, use torch.autocast%s.",
                             has_tf32 ? ", or TF32 with torch.set_float32_matmul_precision(\"high\")" : "")
                       : SAY("If accuracy allows, compute in %s.", has_tf32 ? "FP16, BF16 or TF32" : "16 bits");
    return true;
}

static bool is_a_tenth_of(int64_t part, int64_t whole)
{
    return gw_ratio(part, whole) >= 0.1;
}

RULE(describe_incomplete_trace)
{
    const struct gw_trace *trace = diagnosis->request->trace;
    struct gw_pool *pool = diagnosis->request->pool;
    int64_t lost_launches = trace->notices[GW_LAUNCHES_WITHOUT_OPS];
    double unlinked_share = gw_ratio(diagnosis->unlinked_ns + account->time_ns, diagnosis->scope.wall_ns);

    *finding = (struct gw_finding){finding->id, GW_NULL, .title = "The trace cannot explain everything",
                                   .start_ns = GW_NULL, .end_ns = GW_NULL};
    if (gw_lost_data_of(trace)) {
        finding->evidence =
            SAY("Some of its records were lost or left out (see the warning \"%s\").", gw_lost_data_of(trace));
        finding->fix = "Read the figures as those of the part that could be read.";
    } else if (!gw_has_recorded(trace, GW_RECORD_CALLS) && is_a_tenth_of(account->time_ns, diagnosis->scope.wall_ns)) {
        finding->evidence =
            SAY("It has no launch calls, so %s of idle time has no known cause.", gw_time(account->time_ns).text);
        finding->fix = SAY("To get them, %s.", gw_how_to_record(pool, trace, GW_RECORD_CALLS));
    } else if (gw_has_recorded(trace, GW_RECORD_CALLS) && unlinked_share >= 0.1) {
        finding->evidence =
            SAY("%s of the time belongs to ops whose launch was not recorded.", gw_percent(unlinked_share).text);
        finding->fix = "Synchronize before the recording starts, or record more steps.";
    } else if (trace->devices.count > 0 && is_a_tenth_of(lost_launches, diagnosis->ops + lost_launches)) {
        finding->evidence = SAY("%s kernel launches have no GPU record.", gw_count(lost_launches).text);
        finding->fix = "Unless they were captured into a graph, the profiler dropped them: record a shorter stretch.";
    } else if (is_a_tenth_of(diagnosis->category_ns[GW_WHOLE_GRAPH], diagnosis->scope.wall_ns)) {
        finding->evidence = SAY("%s ran in graphs that were recorded whole, so their kernels and gaps are hidden.",
                                gw_time(diagnosis->category_ns[GW_WHOLE_GRAPH]).text);
        finding->fix = SAY("To see inside them, %s.", gw_how_to_record(pool, trace, GW_RECORD_GRAPH_NODES));
    }
    return finding->evidence;
}

const struct gw_finding_rule *gw_finding_rule_at(size_t index)
{
    static const struct gw_finding_rule rules[] = {
        {"data-loader", GW_FOR_DATA, 2, describe_data_loader},
        {"sync", GW_FOR_SYNC, 3, describe_sync},
        {"launch-bound", GW_FOR_LAUNCHES, 8, describe_launch_bound},
        {"host-work", GW_FOR_HOST_WORK, 5, describe_host_work},
        {"exposed-comm", GW_FOR_COMMUNICATION, 5, describe_exposed_comm},
        {"pageable-copy", GW_FOR_PAGEABLE, 2, describe_pageable_copy},
        {"unified-memory", GW_FOR_MIGRATIONS, 5, describe_unified_memory},
        {"allocator", GW_FOR_ALLOCATOR, 2, describe_allocator},
        {"compile", GW_FOR_COMPILE, 2, describe_compile},
        {"gc", GW_FOR_GC, 2, describe_gc},
        {"slow-step", GW_FOR_SLOW_STEPS, 2, describe_slow_step},
        {"stalled", GW_FOR_STALLS, 5, describe_stalled},
        {"small-grid", GW_FOR_SMALL_GRIDS, 5, describe_small_grid},
        {"unfused", GW_FOR_UNFUSED, 5, describe_unfused},
        {"no-tensor-cores", GW_FOR_PLAIN_CORES, 10, describe_no_tensor_cores},
        {"incomplete-trace", GW_FOR_UNLINKED, 0, describe_incomplete_trace},
    };

    return index < GW_COUNT_OF(rules) ? &rules[index] : NULL;
}
