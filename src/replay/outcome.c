// Measures a replay that has been played.
#include "base/sort.h"
#include "replay/replay.h"

static int64_t in_proportion(int64_t offset_ns, int64_t old_ns, int64_t new_ns)
{
    return offset_ns == old_ns ? new_ns
           : old_ns == new_ns  ? offset_ns
                               : gw_scaled_ns(offset_ns, gw_ratio(new_ns, old_ns));
}

// An instant moves with the ops that had ended by then, and in proportion within an op or a gap.
int64_t *gw_read_probes(struct gw_pool *pool, const struct gw_player *player)
{
    const struct gw_script *script = player->script;
    int64_t *probes_ns = GW_NEW_ARRAY(pool, int64_t, script->probes.count);
    int64_t reached_ns = GW_NULL;

    for (size_t i = 0; i < script->probes.count; i++) {
        probes_ns[i] = GW_NULL;
    }
    GW_EACH (act, script->acts) {
        if (act->kind == GW_RUNS && act->lane != GW_NONE) {
            probes_ns[act->lane] = gw_max(probes_ns[act->lane], player->times[GW_INDEX_OF(script->acts, act)].end_ns);
        }
    }
    GW_EACH (probe, script->probes) {
        int64_t *own_ns = &probes_ns[GW_INDEX_OF(script->probes, probe)];
        bool is_first = probe == script->probes.items || probe[-1].device != probe->device;
        const struct gw_act *op = probe->act == GW_NONE ? NULL : &script->acts.items[probe->act];
        struct gw_span new = op ? player->times[probe->act] : (struct gw_span){0};

        reached_ns = gw_max(is_first ? GW_NULL : reached_ns, *own_ns);
        int64_t from_ns = gw_or(reached_ns, probe->idle_from_ns);

        if (op && op->start_ns < probe->at_ns) {
            *own_ns = gw_max(reached_ns, new.start_ns + in_proportion(probe->at_ns - op->start_ns, GW_DURATION(op),
                                                                      gw_length_ns(new)));
        } else if (op && probe->at_ns > probe->idle_from_ns) {
            *own_ns = from_ns + in_proportion(probe->at_ns - probe->idle_from_ns, op->start_ns - probe->idle_from_ns,
                                              gw_max(0, new.start_ns - from_ns));
        } else {
            *own_ns = from_ns + (probe->at_ns - probe->idle_from_ns);
        }
        *own_ns = is_first ? *own_ns : gw_max(*own_ns, own_ns[-1]);
    }
    return probes_ns;
}

struct run {
    int64_t start_ns, end_ns;
    uint32_t device;
    enum gw_bottleneck kind, wait; // the second is what the gap before it is
};

typedef GW_VECTOR(struct run) runs;

static int by_device(const void *a, const void *b, void *context)
{
    (void)context;
    return gw_compare(((const struct run *)a)->device, ((const struct run *)b)->device);
}

// The ops within their device's focus, by device and start.
static runs list_runs(struct gw_pool *pool, const struct gw_player *player)
{
    const struct gw_script *script = player->script;
    runs all = {0};

    GW_EACH (act, script->acts) {
        uint32_t index = GW_INDEX_OF(script->acts, act);

        if (act->kind == GW_RUNS && act->flags & GW_ACT_SHOWN && act->lane != GW_NONE) {
            *GW_APPEND(pool, all) = (struct run){player->times[index].start_ns, player->times[index].end_ns,
                                                 script->probes.items[act->lane].device,
                                                 act->flags & GW_ACT_COMMUNICATES ? GW_BY_COMMUNICATION
                                                 : act->flags & GW_ACT_COPIES     ? GW_BY_COPIES
                                                                                  : GW_BY_KERNELS,
                                                 act->flags & GW_ACT_UNLINKED     ? GW_BY_UNKNOWN
                                                 : player->waited_for_host[index] ? GW_BY_HOST
                                                                                  : GW_BY_PAUSES};
        }
    }
    GW_SORT_BY_KEY(pool, all, NULL);
    if (script->probes.count > 0 && script->probes.items[0].device != GW_LAST(script->probes).device) {
        GW_SORT(pool, all, by_device);
    }
    return all;
}

// As in the budget: kernels have the first right to the time, then communication, then copies.
void gw_add_spent_time(struct gw_pool *pool, const struct gw_player *player, const int64_t *probes_ns,
                       int64_t spent_ns[GW_BOTTLENECKS])
{
    const struct gw_script *script = player->script;
    runs all = list_runs(pool, player);
    const struct gw_stretch *stretch = script->focus.items;
    int64_t until_ns[GW_BY_HOST] = {0}; // of the ops of each kind and of those with more right
    int64_t union_ns[GW_BY_HOST] = {0};

    GW_EACH (run, all) {
        bool is_new = run == all.items || run[-1].device != run->device;

        while (stretch < &GW_LAST(script->focus) && (script->probes.items[stretch->to].device < run->device ||
                                                     (script->probes.items[stretch[1].to].device == run->device &&
                                                      probes_ns[stretch[1].from] <= run->start_ns))) {
            stretch++;
            is_new = true;
        }
        for (int kind = 0; is_new && kind < GW_BY_HOST; kind++) {
            until_ns[kind] = probes_ns[stretch->from];
        }
        spent_ns[run->wait] += gw_max(0, run->start_ns - until_ns[GW_BY_COPIES]);
        for (enum gw_bottleneck kind = run->kind; kind < GW_BY_HOST; kind++) {
            union_ns[kind] += gw_max(0, run->end_ns - gw_max(run->start_ns, until_ns[kind]));
            until_ns[kind] = gw_max(until_ns[kind], run->end_ns);
        }
    }
    for (int kind = 0; kind < GW_BY_HOST; kind++) {
        spent_ns[kind] += union_ns[kind] - (kind ? union_ns[kind - 1] : 0);
    }
}

struct gw_outcome gw_recorded_outcome(struct gw_pool *pool, const gw_cast *cast)
{
    struct gw_outcome outcome = {0};
    gw_numbers steps = {0};

    GW_EACH (part, *cast) {
        const struct gw_probe *probes = part->script->probes.items;

        GW_EACH (stretch, part->script->focus) {
            outcome.focus_ns += probes[stretch->to].at_ns - probes[stretch->from].at_ns;
        }
        GW_EACH (stretch, part->script->steps) {
            *GW_APPEND(pool, steps) = probes[stretch->to].at_ns - probes[stretch->from].at_ns;
        }
    }
    outcome.step_ns = gw_median(&steps);
    gw_release(steps.items);
    return outcome;
}
