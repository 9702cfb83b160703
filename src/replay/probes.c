// The instants at which a replay is measured: the edges of the focus and of its steps.
#include "base/sort.h"
#include "replay/script.h"

// The time that the view counts, as a union.
static gw_spans shown_time(struct gw_pool *pool, struct gw_gpu_view *gpu)
{
    const struct gw_timeline *timeline = gw_timeline_of(gpu);
    gw_spans spans = {0};

    if (gw_length_ns(timeline->time) == gw_wall_ns(timeline)) { // as a rule it is all of a piece
        gw_union_add(pool, &spans, timeline->time);
        return spans;
    }
    spans = gw_busy_spans(pool, gpu);
    GW_EACH (gap, timeline->gaps) {
        *GW_APPEND(pool, spans) = GW_SPAN_OF(gap);
    }
    gw_union_make(pool, &spans);
    return spans;
}

static gw_spans step_windows(struct gw_pool *pool, const struct gw_focus *focus, struct gw_gpu_view *gpu)
{
    const struct gw_steps *steps = gw_steps_of(gpu);
    bool counts = focus->run == GW_LOOP && !focus->view->cut_across_steps && !focus->view->is_whole;
    enum gw_step_kind kind = gw_main_step_kind(steps);
    gw_spans windows = {0};

    GW_EACH (step, steps->all) {
        if (counts && step->kind == kind && gw_is_steady(steps, step) &&
            step->window.start_ns >= gw_timeline_of(gpu)->time.start_ns &&
            step->window.end_ns <= gw_timeline_of(gpu)->time.end_ns) {
            *GW_APPEND(pool, windows) = step->window;
        }
    }
    return windows;
}

// `instants` rise. An op that the script lacks, having ended before its origin or inside a kernel, is passed over.
static void add_probes(struct gw_writing *writing, uint32_t device, const gw_ops *ops, const gw_numbers *instants)
{
    struct gw_script *script = writing->script;
    const struct gw_op *end = ops->items + ops->count;
    const struct gw_op *next = ops->items;
    const struct gw_op *latest = NULL; // to end, of those that have begun
    size_t first = script->probes.count;

    GW_EACH (at_ns, *instants) {
        for (; next < end && (next->start_ns < *at_ns || !writing->act_of_op[gw_op_id(writing->trace, next)]); next++) {
            latest = writing->act_of_op[gw_op_id(writing->trace, next)] && (!latest || next->end_ns > latest->end_ns)
                         ? next
                         : latest;
        }
        const struct gw_op *op = latest && latest->end_ns > *at_ns ? latest : next < end ? next : NULL;

        *GW_APPEND(writing->pool, script->probes) =
            (struct gw_probe){*at_ns, latest ? latest->end_ns : gw_min(script->origin_ns, *at_ns),
                              op ? writing->act_of_op[gw_op_id(writing->trace, op)] - 1 : GW_NONE, device};
    }
    size_t earlier = 0;

    GW_EACH (op, *ops) {
        uint32_t act = writing->act_of_op[gw_op_id(writing->trace, op)];

        if (act) { // one that takes no time belongs to what follows it
            earlier = gw_count_up_to_near(instants->items, instants->count, sizeof *instants->items,
                                          gw_max(op->end_ns - 1, op->start_ns), earlier);
            script->acts.items[act - 1].lane = earlier < instants->count ? (uint32_t)(first + earlier) : GW_NONE;
        }
    }
}

static void add_stretches(struct gw_pool *pool, gw_stretches *stretches, const gw_spans *spans,
                          const gw_numbers *instants, size_t first)
{
    GW_EACH (span, *spans) {
        *GW_APPEND(pool, *stretches) =
            (struct gw_stretch){(uint32_t)(first + GW_COUNT_UP_TO(*instants, span->start_ns) - 1),
                                (uint32_t)(first + GW_COUNT_UP_TO(*instants, span->end_ns) - 1)};
    }
}

void gw_place_probes(struct gw_writing *writing)
{
    GW_EACH (index, writing->facts->members[writing->process].devices) {
        struct gw_gpu_view *gpu = writing->focus->view->gpu_of_device[*index];
        gw_spans spans[] = {gpu ? shown_time(writing->scratch, gpu) : (gw_spans){0},
                            gpu ? step_windows(writing->scratch, writing->focus, gpu) : (gw_spans){0}};
        size_t first = writing->script->probes.count;
        gw_numbers instants = {0};
        size_t kept = 0;

        for (size_t i = 0; i < GW_COUNT_OF(spans); i++) {
            GW_EACH (span, spans[i]) {
                *GW_APPEND(writing->scratch, instants) = span->start_ns;
                *GW_APPEND(writing->scratch, instants) = span->end_ns;
            }
        }
        GW_SORT_BY_KEY(writing->scratch, instants, NULL);
        GW_EACH (at_ns, instants) {
            instants.items[kept] = *at_ns;
            kept += kept == 0 || instants.items[kept - 1] != *at_ns;
        }
        instants.count = kept;
        add_probes(writing, *index,
                   &writing->ops_of_device[GW_INDEX_OF(writing->facts->members[writing->process].devices, index)],
                   &instants);
        add_stretches(writing->pool, &writing->script->focus, &spans[0], &instants, first);
        add_stretches(writing->pool, &writing->script->steps, &spans[1], &instants, first);
    }
}
