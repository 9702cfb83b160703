// Steps for a trace with no markers. Among the ops that recur at an even distance, the rarest comes once in a step:
// it is the anchor. A step begins as far before its anchor as the steps still look alike.
#include "base/sort.h"
#include "derive/steps.h"

#define MIN_STEPS 3
#define EVEN_PERCENT 70 // of the distances must be near the median
#define TOLERANCE_PERCENT 10
#define COVERED_PERCENT 60 // of all ops must lie in the steps
#define MAX_LAYERS 128
#define MIN_OPS 20 // among fewer, a repeat may be chance

struct anchor {
    gw_indexes places;
    uint32_t period;
};

// The usual distance between the places, or 0 if they are uneven or cover too little.
static uint32_t period_of(struct gw_pool *pool, const gw_indexes *places, size_t op_count, gw_numbers *distances)
{
    size_t even = 0;

    distances->count = 0;
    for (size_t i = 1; i < places->count; i++) {
        *GW_APPEND(pool, *distances) = places->items[i] - places->items[i - 1];
    }
    int64_t period = gw_median(distances);

    GW_EACH (distance, *distances) {
        even += 100 * (*distance > period ? *distance - period : period - *distance) <= TOLERANCE_PERCENT * period;
    }
    bool regular = 100 * even >= EVEN_PERCENT * distances->count &&
                   100 * (even + 1) * (size_t)period >= COVERED_PERCENT * op_count;

    return regular ? (uint32_t)period : 0;
}

static struct anchor find_anchor(struct gw_pool *pool, const struct gw_device *device)
{
    GW_VECTOR(gw_indexes) places = {0};
    struct gw_map places_of_name = {0};
    struct anchor best = {0};
    gw_numbers distances = {0};

    GW_EACH (op, device->ops) {
        gw_indexes *own = GW_GROUP(pool, places_of_name, places, op->name, NULL);

        *GW_APPEND(pool, *own) = GW_INDEX_OF(device->ops, op);
    }
    GW_EACH (candidate, places) {
        uint32_t period = candidate->count >= MIN_STEPS ? period_of(pool, candidate, device->ops.count, &distances) : 0;
        bool longer = period > best.period + best.period / 4;
        bool as_long = period > 0 && period >= best.period - best.period / 4;
        bool better = as_long && (candidate->count != best.places.count ? candidate->count > best.places.count
                                                                        : candidate->items[0] < best.places.items[0]);

        if (longer || better) {
            best = (struct anchor){*candidate, period};
        }
    }
    return best;
}

// One pass through a model repeats too, layer by layer. But a layer has attention just once or twice, and the host
// neither waits for it nor launches it as a graph of its own.
static bool is_a_layer(const struct gw_facts *facts, const struct gw_device *device, const struct anchor *anchor)
{
    const struct gw_op *first = device->ops.items + anchor->places.items[anchor->places.count / 2];
    const struct gw_op *next = device->ops.items + anchor->places.items[anchor->places.count / 2 + 1];
    const struct gw_op_facts *from = gw_facts_of(facts, first);
    const struct gw_op_facts *to = gw_facts_of(facts, next);
    const struct gw_op *mixer = NULL;
    int mixers = 0;
    int products = 0;

    if (from->in_graph && from->launch != GW_NONE) {
        return from->launch == to->launch;
    }
    for (uint32_t call = from->launch; call != GW_NONE && from->thread == to->thread && call < to->launch; call++) {
        if ((facts->call_flags[from->thread][call] & (GW_CALL_BLOCKED | GW_CALL_DEVICE_COPY)) == GW_CALL_BLOCKED) {
            return false;
        }
    }
    for (const struct gw_op *op = first; op < next; op++) {
        bool mixes = gw_category_of(facts, op) == GW_ATTENTION || gw_category_of(facts, op) == GW_SSM;

        mixer = mixes && (!mixer || GW_DURATION(op) > GW_DURATION(mixer)) ? op : mixer;
        products += gw_category_of(facts, op) == GW_GEMM;
    }
    for (const struct gw_op *op = first; mixer && op < next; op++) {
        mixers += op->name == mixer->name;
    }
    return mixers > 0 && mixers <= 2 && products >= 2 && anchor->places.count <= MAX_LAYERS;
}

static uint32_t ops_before_anchor(const struct gw_device *device, const struct anchor *anchor)
{
    const struct gw_op *first = device->ops.items + anchor->places.items[0];
    const struct gw_op *second = device->ops.items + anchor->places.items[1];
    uint32_t limit = (uint32_t)gw_min(anchor->places.items[0], second - first - 1);
    uint32_t before = 0;

    while (before < limit && (first - before - 1)->name == (second - before - 1)->name) {
        before++;
    }
    return before;
}

gw_indexes gw_infer_step_bounds(struct gw_facts *facts, struct gw_pool *pool, const struct gw_device *device)
{
    struct anchor anchor = find_anchor(pool, device);
    gw_indexes bounds = {0};

    const struct gw_op *first = anchor.period ? &device->ops.items[anchor.places.items[0]] : NULL;
    bool is_graph = first && (gw_in_graph(facts, first) || first->kind == GW_GRAPH);

    if (!first || (anchor.period == 1 && !is_graph) || is_a_layer(facts, device, &anchor)) {
        return bounds;
    }
    uint32_t before = ops_before_anchor(device, &anchor);

    GW_EACH (place, anchor.places) {
        if (bounds.count == 0 || *place - before > GW_LAST(bounds)) {
            *GW_APPEND(pool, bounds) = *place - before;
        }
    }
    size_t end = gw_min_size(device->ops.count, (size_t)GW_LAST(bounds) + anchor.period);

    if (2 * (end - GW_LAST(bounds)) > anchor.period) { // a stump at the end is no step
        *GW_APPEND(pool, bounds) = (uint32_t)end;
    }
    return bounds.count > MIN_STEPS && (device->ops.count >= MIN_OPS || is_graph) ? bounds : (gw_indexes){0};
}
