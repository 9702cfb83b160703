#include "derive/steps.h"

#include "base/sort.h"
#include "derive/timeline.h"

#define MIN_STEPS_TO_JUDGE 3
#define SLOW_PERCENT 150  // of the median
#define SLOW_DEVIATIONS 6 // and this many median deviations above it
#define MIN_SLOW_EXCESS_NS (50 * GW_US)

const char *gw_step_kind_name(enum gw_step_kind kind)
{
    return (const char *[]){NULL, "prefill", "decode", "mixed"}[kind];
}

static struct gw_step *add_step(struct gw_view *view, struct gw_steps *steps)
{
    struct gw_step *step = GW_APPEND(view->pool, steps->all);

    *step = (struct gw_step){.window = {INT64_MAX, GW_NULL},
                             .number = (int64_t)steps->all.count,
                             .name = GW_NONE,
                             .batch = GW_NULL,
                             .tokens = GW_NULL};
    return step;
}

static void assign(struct gw_steps *steps, struct gw_op *op, size_t index)
{
    struct gw_step *step = &steps->all.items[index];

    op->step = (uint32_t)index;
    step->ops++;
    step->op_sum_ns += GW_DURATION(op);
    step->window =
        (struct gw_span){gw_min(step->window.start_ns, op->start_ns), gw_max(step->window.end_ns, op->end_ns)};
}

static int64_t end_of_last_step_ns(const struct gw_trace *trace, const gw_intervals *markers)
{
    int64_t longest_pause_ns = 0;

    for (size_t i = 1; i < markers->count; i++) {
        longest_pause_ns = gw_max(longest_pause_ns, markers->items[i].start_ns - markers->items[i - 1].end_ns);
    }
    return markers->count > 1 ? GW_LAST(*markers).end_ns + longest_pause_ns : trace->time.end_ns + 1;
}

static void steps_from_markers(struct gw_view *view, struct gw_device *device, const gw_intervals *markers,
                               struct gw_steps *steps)
{
    int64_t end_ns = end_of_last_step_ns(view->trace, markers);
    size_t begun = 0;

    steps->first_marker_ns = markers->items[0].start_ns;
    GW_EACH (marker, *markers) {
        struct gw_step *step = add_step(view, steps);

        step->name = marker->name;
        step->host = (struct gw_span){marker->start_ns, marker + 1 < marker_end ? marker[1].start_ns : end_ns};
        gw_read_marker(gw_text(view->trace, marker->name), step);
    }
    GW_EACH (op, device->ops) {
        const struct gw_interval *launch = gw_launch_of(view->trace, op);

        if (launch && launch->start_ns < end_ns && launch->start_ns >= steps->first_marker_ns) {
            begun =
                gw_count_up_to_near(markers->items, markers->count, sizeof *markers->items, launch->start_ns, begun);
            assign(steps, op, begun - 1);
        }
    }
}

static void steps_from_bounds(struct gw_view *view, struct gw_device *device, const gw_indexes *bounds,
                              struct gw_steps *steps)
{
    steps->inferred = bounds->count > 0;
    for (size_t i = 0; i + 1 < bounds->count; i++) {
        struct gw_span host = {INT64_MAX, GW_NULL};

        add_step(view, steps);
        for (struct gw_op *op = device->ops.items + bounds->items[i]; op < device->ops.items + bounds->items[i + 1];
             op++) {
            const struct gw_interval *launch = gw_launch_of(view->trace, op);

            assign(steps, op, i);
            host = launch
                       ? (struct gw_span){gw_min(host.start_ns, launch->start_ns), gw_max(host.end_ns, launch->end_ns)}
                       : host;
        }
        steps->all.items[i].host = host.end_ns == GW_NULL ? (struct gw_span){0} : host;
        if (i > 0 && host.end_ns != GW_NULL && gw_length_ns(steps->all.items[i - 1].host) > 0) {
            steps->all.items[i - 1].host.end_ns = gw_max(host.start_ns, steps->all.items[i - 1].host.start_ns);
        }
    }
}

static void drop_empty_steps(struct gw_pool *scratch, struct gw_device *device, struct gw_steps *steps)
{
    uint32_t *new_index = GW_NEW_ARRAY(scratch, uint32_t, steps->all.count);
    uint32_t kept = 0;

    GW_EACH (step, steps->all) {
        new_index[GW_INDEX_OF(steps->all, step)] = kept;
        if (step->ops > 0) {
            steps->all.items[kept++] = *step;
        }
    }
    for (size_t i = 0; kept < steps->all.count && i < device->ops.count; i++) {
        uint32_t *step = &device->ops.items[i].step;

        *step = *step == GW_NONE ? GW_NONE : new_index[*step];
    }
    steps->all.count = kept;
}

// Windows begin and end on ops, so no gap lies across an edge.
static void tile_windows(const struct gw_timeline *timeline, struct gw_steps *steps)
{
    size_t gap = 0;

    GW_EACH (step, steps->all) {
        step->partial = step == steps->all.items;
        if (!step->partial) {
            step->window =
                (struct gw_span){step[-1].window.end_ns, gw_max(step->window.end_ns, step[-1].window.end_ns)};
        }
        step->busy_ns = gw_length_ns(step->window);
        for (; gap < timeline->gaps.count && timeline->gaps.items[gap].start_ns < step->window.end_ns; gap++) {
            step->busy_ns -= gw_length_ns(gw_clip(GW_SPAN_OF(&timeline->gaps.items[gap]), step->window));
        }
    }
}

// Steps with more tokens are meant to take longer, so they are only compared with their equals.
static uint64_t peer_key(const struct gw_step *step)
{
    return (uint64_t)step->kind +
           (step->kind == GW_PREFILL || step->kind == GW_MIXED ? (uint64_t)step->tokens * GW_STEP_KINDS : 0);
}

static int64_t slow_above_ns(gw_numbers *walls)
{
    int64_t median_ns = gw_median(walls);

    GW_EACH (wall_ns, *walls) {
        *wall_ns = *wall_ns > median_ns ? *wall_ns - median_ns : median_ns - *wall_ns;
    }
    return gw_max(median_ns / 100 * SLOW_PERCENT,
                  median_ns + gw_max(SLOW_DEVIATIONS * gw_median(walls), MIN_SLOW_EXCESS_NS));
}

// Slow steps before the first usual one are warm-up.
static void flag_outliers(struct gw_pool *scratch, struct gw_steps *steps)
{
    struct peers {
        gw_numbers walls;
        int64_t slow_above_ns;
    };
    GW_VECTOR(struct peers) groups = {0};
    struct gw_map group_of_key = {0};
    bool warming_up = true;

    GW_EACH (step, steps->all) {
        struct peers *peers = GW_GROUP(scratch, group_of_key, groups, peer_key(step), .slow_above_ns = INT64_MAX);

        if (!step->partial) {
            *GW_APPEND(scratch, peers->walls) = gw_length_ns(step->window);
        }
    }
    GW_EACH (peers, groups) {
        peers->slow_above_ns = peers->walls.count >= MIN_STEPS_TO_JUDGE ? slow_above_ns(&peers->walls) : INT64_MAX;
    }
    GW_EACH (step, steps->all) {
        bool slow = gw_length_ns(step->window) > groups.items[gw_map_get(&group_of_key, peer_key(step))].slow_above_ns;

        step->warm_up = slow && warming_up;
        step->slow = slow && !warming_up;
        warming_up = warming_up && (slow || (steps->inferred && step->partial)); // a guess may begin a step early
    }
}

static void find_steps(struct gw_view *view, struct gw_device *device, const gw_intervals *markers,
                       struct gw_steps *steps)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);

    steps->first_marker_ns = GW_NULL;
    if (markers && markers[device->process].count > 0) {
        steps_from_markers(view, device, &markers[device->process], steps);
    }
    drop_empty_steps(scratch, device, steps);
    if (steps->all.count == 0 && !view->options.step_marker) {
        gw_indexes bounds = gw_infer_step_bounds(view, scratch, device);

        steps_from_bounds(view, device, &bounds, steps);
    }
    tile_windows(gw_timeline_of(view, device), steps);
    flag_outliers(scratch, steps);
}

const struct gw_stepping *gw_stepping_of(struct gw_view *view)
{
    if (view->stepping) {
        return view->stepping;
    }
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);
    struct gw_stepping *stepping = GW_NEW(view->pool, struct gw_stepping);
    const char *marker_source = NULL;
    const gw_intervals *markers = gw_find_markers(view, scratch, &marker_source);

    stepping->of_device = GW_NEW_ARRAY(view->pool, struct gw_steps, view->trace->devices.count);
    GW_EACH (device, view->trace->devices) {
        struct gw_steps *steps = &stepping->of_device[GW_INDEX_OF(view->trace->devices, device)];

        find_steps(view, device, markers, steps);
        if (steps->all.count > 0 && (!stepping->source || !steps->inferred)) {
            stepping->source = steps->inferred ? "inferred from the GPU work that repeats" : marker_source;
        }
    }
    return view->stepping = stepping;
}

struct gw_steps *gw_steps_of(struct gw_view *view, const struct gw_device *device)
{
    return &gw_stepping_of(view)->of_device[GW_INDEX_OF(view->trace->devices, device)];
}

const struct gw_step *gw_typical_step(struct gw_pool *pool, const struct gw_steps *steps, enum gw_step_kind kind)
{
    gw_numbers walls = {0};

    GW_EACH (step, steps->all) {
        if (step->kind == kind && gw_is_steady(steps, step)) {
            *GW_APPEND(pool, walls) = gw_length_ns(step->window);
        }
    }
    int64_t median_ns = gw_median(&walls);

    gw_release(walls.items);
    GW_EACH (step, steps->all) {
        if (step->kind == kind && gw_is_steady(steps, step) && gw_length_ns(step->window) == median_ns) {
            return step;
        }
    }
    return NULL;
}

enum gw_step_kind gw_main_step_kind(const struct gw_steps *steps)
{
    int64_t walls_ns[GW_STEP_KINDS] = {0};
    enum gw_step_kind main = GW_PLAIN_STEP;

    GW_EACH (step, steps->all) {
        walls_ns[step->kind] += gw_is_steady(steps, step) ? gw_length_ns(step->window) + 1 : 0;
        main = walls_ns[step->kind] > walls_ns[main] ? step->kind : main;
    }
    return main;
}
