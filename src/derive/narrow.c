#include "derive/narrow.h"

#include "base/fail.h"
#include "base/sort.h"
#include "base/units.h"
#include "derive/host.h"
#include "derive/owners.h"
#include "derive/steps.h"
#include "derive/timeline.h"

struct cutting {
    struct gw_view *view;
    struct gw_pool *pool;
    struct gw_narrowing asked;
    struct gw_span time;
    bool *within_names;     // for each text
    gw_spans *within_spans; // for each thread: when the range owns its launches
    gw_spans *host_spans;   // for each process
};

static void keep_device(struct gw_view *view, int64_t number)
{
    struct gw_trace *trace = view->trace;
    struct gw_buffer others = {.pool = view->pool};
    size_t kept = 0;

    GW_EACH (device, trace->devices) {
        gw_putf(&others, "%s%lld", others.length ? ", " : "", (long long)gw_or(device->number, -1));
        if (device->number == number) {
            trace->devices.items[kept++] = *device;
        }
    }
    if (kept == 0) {
        gw_fail(GW_ERROR_USAGE, "--device %lld: no work ran there; the devices with work are: %s", (long long)number,
                others.length ? gw_buffer_text(&others) : "none");
    }
    trace->devices.count = kept;
    view->only_device = number;
}

// Steps count from 1. Numbers beyond the last are taken as those in the markers' names, as in ProfilerStep#551.
static void resolve_steps(struct cutting *cutting)
{
    struct gw_narrowing *asked = &cutting->asked;
    struct gw_span named = {INT64_MAX, GW_NULL};
    int64_t last = 0;

    GW_EACH (device, cutting->view->trace->devices) {
        GW_EACH (step, gw_steps_of(cutting->view, device)->all) {
            const char *name = gw_text(cutting->view->trace, step->name);
            int64_t number = name && !step->kind ? gw_leading_number(name + strcspn(name, "0123456789")) : GW_NULL;

            last = gw_max(last, step->number);
            if (number >= asked->first_step && number <= asked->last_step) {
                named = (struct gw_span){gw_min(named.start_ns, step->number), gw_max(named.end_ns, step->number)};
            }
        }
    }
    if (asked->first_step > last && named.end_ns != GW_NULL) {
        asked->first_step = named.start_ns;
        asked->last_step = named.end_ns;
    }
    if (asked->first_step > last || asked->last_step < 1) {
        gw_fail(GW_ERROR_USAGE, "--steps: the trace has %s, counted from 1; `gpuwhy steps` lists them",
                gw_counted(last, "step").text);
    }
}

static bool choose_ranges(struct cutting *cutting, bool exactly)
{
    const struct gw_trace *trace = cutting->view->trace;
    bool *seen = GW_NEW_ARRAY(cutting->pool, bool, gw_text_count(trace));
    bool found = false;

    GW_EACH (thread, trace->threads) {
        GW_EACH (range, thread->intervals[GW_RANGE]) {
            const char *name = gw_text(trace, range->name);

            if (!seen[range->name]) {
                seen[range->name] = true;
                cutting->within_names[range->name] =
                    exactly ? gw_equal(name, cutting->asked.within)
                            : cutting->asked.within_regex && gw_regex_matches(cutting->asked.within_regex, name);
                found |= cutting->within_names[range->name];
            }
        }
    }
    return found;
}

static void resolve_within(struct cutting *cutting)
{
    const struct gw_trace *trace = cutting->view->trace;

    cutting->within_names = GW_NEW_ARRAY(cutting->pool, bool, gw_text_count(trace));
    cutting->within_spans = GW_NEW_ARRAY(cutting->pool, gw_spans, trace->threads.count);
    if (!choose_ranges(cutting, true) && !choose_ranges(cutting, false)) {
        gw_fail(GW_ERROR_USAGE, "--within %s: no range has that name; `gpuwhy ranges` lists them",
                cutting->asked.within);
    }
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        gw_intervals ranges = gw_owning_ranges(cutting->view, cutting->pool, thread);

        GW_EACH (range, ranges) {
            if (cutting->within_names[range->name]) {
                gw_union_add(cutting->pool, &cutting->within_spans[thread], GW_SPAN_OF(range));
            }
        }
    }
}

// The time in which work with this launch counts: none, all, or for a range that from its start.
static struct gw_span time_for_launch(const struct cutting *cutting, uint32_t thread, uint32_t launch)
{
    if (!cutting->asked.within) {
        return cutting->time;
    }
    const gw_spans *spans = launch == GW_NONE ? NULL : &cutting->within_spans[thread];
    uint32_t range =
        spans ? gw_union_find(spans,
                              cutting->view->trace->threads.items[thread].intervals[GW_CALL].items[launch].start_ns)
              : GW_NONE;

    return range == GW_NONE
               ? (struct gw_span){0}
               : gw_clip((struct gw_span){spans->items[range].start_ns, cutting->time.end_ns}, cutting->time);
}

static bool keeps_step(const struct cutting *cutting, const struct gw_step *step)
{
    return cutting->asked.first_step == GW_NULL ||
           (step && step->number >= cutting->asked.first_step && step->number <= cutting->asked.last_step);
}

static void cut_ops(const struct cutting *cutting, struct gw_device *device, const struct gw_steps *steps)
{
    size_t kept = 0;

    GW_EACH (op, device->ops) {
        bool launched_inside = gw_length_ns(time_for_launch(cutting, op->thread, op->launch)) > 0;
        struct gw_span part = gw_clip(GW_SPAN_OF(op), cutting->time);

        if (launched_inside && (gw_length_ns(part) > 0 || gw_span_has(cutting->time, op->start_ns)) &&
            keeps_step(cutting, op->step == GW_NONE ? NULL : &steps->all.items[op->step])) {
            op->start_ns = part.start_ns;
            op->end_ns = part.end_ns;
            device->ops.items[kept++] = *op;
        }
    }
    device->ops.count = kept;
}

static void cut_gaps(const struct cutting *cutting, struct gw_timeline *timeline, const struct gw_steps *steps)
{
    size_t kept = 0;

    GW_EACH (gap, timeline->gaps) {
        struct gw_span part = gw_clip(GW_SPAN_OF(gap), time_for_launch(cutting, gap->thread, gap->launch));
        size_t begun = GW_COUNT_UP_TO(steps->all, gap->start_ns);
        const struct gw_step *step = begun && gw_span_has(steps->all.items[begun - 1].window, gap->start_ns)
                                         ? &steps->all.items[begun - 1]
                                         : NULL;

        if (gw_length_ns(part) > 0 && keeps_step(cutting, step)) {
            gap->start_ns = part.start_ns;
            gap->end_ns = part.end_ns;
            timeline->gaps.items[kept++] = *gap;
        }
    }
    timeline->gaps.count = kept;
}

// A step that keeps any op keeps its row, with the figures of the whole step.
static void cut_steps(const struct cutting *cutting, struct gw_device *device, struct gw_steps *steps)
{
    uint32_t *new_index = GW_NEW_ARRAY(cutting->pool, uint32_t, steps->all.count); // plus one
    uint32_t kept = 0;

    GW_EACH (op, device->ops) {
        if (op->step != GW_NONE) {
            new_index[op->step] = 1;
        }
    }
    for (size_t i = 0; i < steps->all.count; i++) {
        if (new_index[i]) {
            steps->all.items[kept] = steps->all.items[i];
            new_index[i] = ++kept;
        }
    }
    GW_EACH (op, device->ops) {
        op->step = op->step == GW_NONE ? GW_NONE : new_index[op->step] - 1;
    }
    steps->all.count = kept;
    steps->first_marker_ns = GW_NULL;
}

static struct gw_span host_time_of(const struct cutting *cutting, const struct gw_steps *steps)
{
    if (cutting->asked.first_step == GW_NULL) {
        return cutting->time;
    }
    struct gw_span time = {0};

    GW_EACH (step, steps->all) {
        time = gw_length_ns(time) > 0 ? (struct gw_span){time.start_ns, gw_max(time.end_ns, step->host.end_ns)}
                                      : step->host;
    }
    return gw_clip(time, cutting->time);
}

static void add_host_time(const struct cutting *cutting, uint32_t process, struct gw_span time)
{
    const struct gw_trace *trace = cutting->view->trace;
    gw_spans *spans = &cutting->host_spans[process];

    if (!cutting->asked.within) {
        *GW_APPEND(cutting->view->pool, *spans) = time;
    }
    for (size_t thread = 0; cutting->asked.within && thread < trace->threads.count; thread++) {
        for (size_t i = 0; trace->threads.items[thread].process == process && i < cutting->within_spans[thread].count;
             i++) {
            *GW_APPEND(cutting->view->pool, *spans) = gw_clip(cutting->within_spans[thread].items[i], time);
        }
    }
}

static void cut_view(struct cutting *cutting)
{
    struct gw_view *view = cutting->view;
    struct gw_trace *trace = view->trace;

    cutting->host_spans = GW_NEW_ARRAY(cutting->pool, gw_spans, trace->processes.count);
    GW_EACH (device, trace->devices) {
        if (gw_narrows_by_host(&cutting->asked)) {
            struct gw_steps *steps = gw_steps_of(view, device);

            cut_ops(cutting, device, steps);
            cut_gaps(cutting, gw_timeline_of(view, device), steps);
            cut_steps(cutting, device, steps);
            gw_timeline_recount(gw_timeline_of(view, device), device);
        }
        add_host_time(cutting, device->process, host_time_of(cutting, gw_steps_of(view, device)));
    }
    view->host_windows = GW_NEW_ARRAY(view->pool, struct gw_cover, trace->processes.count);
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        if (cutting->asked.device == GW_NULL && cutting->asked.first_step == GW_NULL) {
            add_host_time(cutting, process, cutting->time);
        }
        gw_union_make(view->pool, &cutting->host_spans[process]);
        view->host_windows[process] = gw_cover_of(view->pool, cutting->host_spans[process]);
    }
    view->cut_in_time = gw_narrows_by_host(&cutting->asked);
    view->cut_across_steps =
        cutting->asked.within || cutting->asked.from_ns != GW_NULL || cutting->asked.to_ns != GW_NULL;
    view->launches = NULL; // they counted the ops that are gone
}

static const char *describe(struct gw_pool *pool, const struct gw_narrowing *asked)
{
    struct gw_buffer text = {.pool = pool};

    if (asked->device != GW_NULL) {
        gw_putf(&text, " device %lld", (long long)asked->device);
    }
    if (asked->first_step != GW_NULL) {
        gw_putf(&text,
                asked->first_step == asked->last_step ? " step %lld"
                : asked->last_step == INT64_MAX       ? " steps from %lld"
                                                      : " steps %lld-%lld",
                (long long)asked->first_step, (long long)asked->last_step);
    }
    if (asked->within) {
        gw_putf(&text, " within %s", asked->within);
    }
    if (asked->from_ns != GW_NULL) {
        gw_putf(&text, " from %s", gw_time(asked->from_ns).text);
    }
    if (asked->to_ns != GW_NULL) {
        gw_putf(&text, " to %s", gw_time(asked->to_ns).text);
    }
    return text.length ? gw_buffer_text(&text) + 1 : NULL;
}

void gw_narrow(struct gw_view *view, const struct gw_narrowing *narrowing)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);
    struct gw_span time = {gw_or(narrowing->from_ns, GW_ALL_TIME.start_ns),
                           gw_or(narrowing->to_ns, GW_ALL_TIME.end_ns)};
    struct cutting cutting = {view, scratch, *narrowing, .time = gw_clip(time, GW_ALL_TIME)};

    view->narrowing = describe(view->pool, narrowing);
    if (!view->narrowing) {
        return;
    }
    if (time.start_ns > view->trace->time.end_ns) {
        gw_fail(GW_ERROR_USAGE, "--from %s: the trace ends at %s", gw_time(time.start_ns).text,
                gw_time(view->trace->time.end_ns).text);
    }
    if (narrowing->device != GW_NULL) {
        keep_device(view, narrowing->device);
    }
    if (narrowing->first_step != GW_NULL) {
        resolve_steps(&cutting);
    }
    if (narrowing->within) {
        resolve_within(&cutting);
    }
    cut_view(&cutting);
}
