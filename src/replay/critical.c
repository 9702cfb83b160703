#include "replay/critical.h"

#include "base/sort.h"

const char *gw_path_kind_name(enum gw_path_kind kind)
{
    static const char *const names[] = {"kernel", "communication", "copy", "host", "launch", "queued", "unknown"};
    GW_LISTS_ALL(names, GW_PATH_KINDS);

    return names[kind];
}

struct walk {
    const struct gw_facts *facts;
    const struct gw_script *script;
    void (*take)(void *context, const struct gw_path_piece *piece);
    void *context;
    struct gw_span rest; // that has not been handed out yet
    uint32_t device;
};

// Hands out all of the rest that lies after `from_ns`.
static void go_back(struct walk *walk, int64_t from_ns, enum gw_path_kind kind, const struct gw_act *act)
{
    bool of_op = act && act->kind == GW_RUNS;
    struct gw_path_piece piece = {{gw_max(from_ns, walk->rest.start_ns), walk->rest.end_ns},
                                  kind,
                                  of_op ? gw_op_of_act(walk->facts->trace, act) : NULL,
                                  act && !of_op ? act->lane : GW_NONE,
                                  act && !of_op ? act->source : GW_NONE,
                                  walk->device};

    if (gw_length_ns(piece.time) > 0) {
        walk->take(walk->context, &piece);
        walk->rest.end_ns = piece.time.start_ns;
    }
}

static uint32_t last_awaited(const struct gw_script *script, const struct gw_act *act)
{
    switch (act->last) {
    case GW_AFTER_EDGE:
        return act->after;
    case GW_CAUSE_EDGE:
        return act->cause;
    case GW_WAIT_EDGE:
        return script->waits.items[act->more];
    default:
        return GW_NONE;
    }
}

// The GPU may have been running what was launched since then.
static bool has_lost_launch(const struct walk *walk, const struct gw_act *call, int64_t from_ns)
{
    const gw_numbers *losses = &walk->facts->losses[walk->facts->trace->threads.items[call->lane].process];

    return losses->count > 0 && GW_COUNT_UP_TO(*losses, call->start_ns) > GW_COUNT_UP_TO(*losses, from_ns - 1);
}

static void pass(struct walk *walk, const struct gw_act *act, const struct gw_act *earlier)
{
    int64_t ready_ns = earlier ? earlier->end_ns : act->kind == GW_RUNS ? act->start_ns : walk->script->origin_ns;

    if (act->kind == GW_RUNS) {
        // A call that blocks on its copy is still launching it.
        bool is_launching = act->last == GW_CAUSE_EDGE &&
                            gw_call_at(walk->facts->trace, earlier->lane, earlier->source)->end_ns >= act->start_ns;

        go_back(walk, act->start_ns,
                act->flags & GW_ACT_COMMUNICATES ? GW_ON_COMMUNICATION
                : act->flags & GW_ACT_COPIES     ? GW_ON_COPY
                                                 : GW_ON_KERNEL,
                act);
        go_back(walk, ready_ns,
                is_launching                   ? GW_ON_LAUNCH
                : act->flags & GW_ACT_UNLINKED ? GW_ON_UNKNOWN
                                               : GW_ON_QUEUE,
                is_launching ? earlier : act);
    } else if (act->kind == GW_CALLS) {
        go_back(walk, act->start_ns, act->flags & GW_ACT_LAUNCHES ? GW_ON_LAUNCH : GW_ON_HOST, act);
        go_back(walk, ready_ns, has_lost_launch(walk, act, ready_ns) ? GW_ON_UNKNOWN : GW_ON_HOST, act);
    } else {
        go_back(walk, ready_ns, GW_ON_HOST, act);
    }
}

// For each probe: the op that was the last to end there.
static uint32_t *find_last_ops(struct gw_pool *pool, const struct gw_script *script)
{
    uint32_t *last = GW_NEW_ARRAY(pool, uint32_t, script->probes.count); // plus one

    GW_EACH (act, script->acts) {
        if (act->kind == GW_RUNS && act->lane != GW_NONE &&
            (!last[act->lane] || act->end_ns > script->acts.items[last[act->lane] - 1].end_ns)) {
            last[act->lane] = GW_INDEX_OF(script->acts, act) + 1;
        }
    }
    return last;
}

void gw_walk_critical_path(struct gw_view *view, void (*take)(void *context, const struct gw_path_piece *piece),
                           void *context)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);

    GW_EACH (script, *gw_scripts_of(view)) {
        const uint32_t *last_ops = find_last_ops(scratch, script);

        GW_EACH (stretch, script->focus) {
            const struct gw_probe *end = &script->probes.items[stretch->to];
            struct walk walk = {
                view->facts, script, take, context, {script->probes.items[stretch->from].at_ns, end->at_ns},
                end->device};

            for (uint32_t at = end->idle_from_ns == end->at_ns ? last_ops[stretch->to] - 1 : end->act;
                 at != GW_NONE && gw_length_ns(walk.rest) > 0;) {
                const struct gw_act *act = &script->acts.items[at];

                at = last_awaited(script, act);
                pass(&walk, act, at == GW_NONE ? NULL : &script->acts.items[at]);
            }
            go_back(&walk, walk.rest.start_ns, GW_ON_UNKNOWN, NULL);
        }
    }
}
