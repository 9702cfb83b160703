// Plays the parts side by side. Their clocks need not agree: only how far each arrival has moved is compared.
#include "replay/replay.h"

#include "base/sort.h"

struct arrival {
    struct gw_player *player;
    uint32_t act; // of the op
};

struct meeting {
    GW_VECTOR(struct arrival) arrivals;
    size_t played; // of those, as far as is known
    bool is_over;
};

struct stage {
    struct gw_pool *pool;
    GW_VECTOR(struct gw_player) players;
    GW_VECTOR(struct meeting) meetings;
    struct gw_map meeting_of_key;
};

bool gw_is_estimated(const struct gw_change *change)
{
    GW_EACH (op, change->ops) {
        if (op->estimate.left[GW_BEST_CASE] != op->estimate.left[GW_WORST_CASE]) {
            return true;
        }
    }
    return change->effects & GW_AS_GRAPHS || change->residue.left[GW_BEST_CASE] != change->residue.left[GW_WORST_CASE];
}

static void apply_change(const struct gw_script *script, const struct gw_change *change, enum gw_outlook outlook,
                         float *left)
{
    GW_EACH (ops, change->ops) {
        float share = ops->estimate.left[outlook];
        size_t end = gw_min_size((size_t)ops->first + ops->count, script->first_op + script->op_count);

        for (size_t op = gw_max_size(ops->first, script->first_op); op < end; op++) {
            float *own = &left[op - script->first_op];

            *own = change->compounds ? *own * share : share < *own ? share : *own;
        }
    }
}

// By the changes that have all of these effects.
static const float *shorten_ops(struct gw_pool *pool, const struct gw_part *part, enum gw_outlook outlook,
                                unsigned effects)
{
    float *left = NULL;

    for (size_t i = 0; i < part->change_count; i++) {
        if ((part->changes[i]->effects & effects) != effects || part->changes[i]->ops.count == 0) {
            continue;
        }
        if (!left) {
            left = GW_NEW_ARRAY(pool, float, part->script->op_count);
            for (size_t op = 0; op < part->script->op_count; op++) {
                left[op] = 1;
            }
        }
        apply_change(part->script, part->changes[i], outlook, left);
    }
    return left;
}

// A graph's launch stays, as long as one of its ops does.
static const float *shorten_launches(struct gw_pool *pool, const struct gw_script *script, const float *left_of_op)
{
    float *left = GW_NEW_ARRAY(pool, float, script->acts.count);

    GW_EACH (act, script->acts) {
        left[GW_INDEX_OF(script->acts, act)] = act->kind == GW_CALLS && act->flags & GW_ACT_LAUNCHES ? 0 : 1;
        if (act->kind == GW_RUNS && act->cause != GW_NONE &&
            left_of_op[act->source - script->first_op] > left[act->cause]) {
            left[act->cause] = left_of_op[act->source - script->first_op];
        }
    }
    return left;
}

static struct gw_player player_of(struct gw_pool *pool, const struct gw_part *part, enum gw_outlook outlook)
{
    struct gw_player player = {part->script,
                               .pause_residue = 1,
                               .host_share = 1,
                               .places = {{GW_NULL, GW_NULL}, {GW_NULL, GW_NULL}, {GW_NULL, GW_NULL}},
                               .recorded_until_ns = GW_NULL,
                               .replayed_until_ns = GW_NULL,
                               .times =
                                   gw_reallocate(pool, NULL, part->script->acts.count + 1, sizeof(struct gw_span))};

    for (int chore = 0; chore < GW_CHORES; chore++) {
        player.residues[chore] = 1;
    }
    for (size_t i = 0; i < part->change_count; i++) {
        const struct gw_change *change = part->changes[i];

        player.effects |= change->effects;
        player.host_share /= change->host_factor > 0 ? change->host_factor : 1;
        player.pause_residue *= change->effects & GW_FEWER_PAUSES ? (double)change->residue.left[outlook] : 1;
        for (int chore = 0; chore < GW_CHORES; chore++) {
            player.residues[chore] *= change->effects & GW_WITHOUT(chore) ? (double)change->residue.left[outlook] : 1;
        }
    }
    player.keeps_waits = player.effects & GW_AS_GRAPHS && outlook != GW_BEST_CASE;
    return player;
}

// ---- Collectives ----

static struct meeting *meeting_of(struct stage *stage, const struct gw_player *player, const struct gw_act *act)
{
    return GW_GROUP(stage->pool, stage->meeting_of_key, stage->meetings, player->script->meetings.items[act->more],
                    .played = 0);
}

static void list_meetings(struct stage *stage)
{
    GW_EACH (player, stage->players) {
        for (size_t i = 0; player->script->meetings.count > 0 && i < player->script->acts.count; i++) {
            const struct gw_act *act = &player->script->acts.items[i];

            if (act->kind == GW_MEETS && act->after != GW_NONE) {
                struct meeting *meeting = meeting_of(stage, player, act);

                *GW_APPEND(stage->pool, meeting->arrivals) = (struct arrival){player, act->after};
            }
        }
    }
}

// It ends at the last arrival plus the transfer, which is what the last to arrive took in the recording.
static void settle(struct meeting *meeting)
{
    int64_t transfer_ns = INT64_MAX;
    int64_t moved_ns = GW_NULL;

    GW_EACH (arrival, meeting->arrivals) {
        transfer_ns = gw_min(transfer_ns, GW_DURATION(&arrival->player->script->acts.items[arrival->act]));
    }
    GW_EACH (arrival, meeting->arrivals) {
        const struct gw_player *player = arrival->player;
        const struct gw_act *op = &player->script->acts.items[arrival->act];
        double left = player->left_of_op ? (double)player->left_of_op[op->source - player->script->first_op] : 1;
        int64_t start_ns = player->times[arrival->act].end_ns - gw_scaled_ns(GW_DURATION(op), left);

        moved_ns = gw_max(moved_ns, start_ns + gw_scaled_ns(transfer_ns, left) - op->end_ns);
    }
    GW_EACH (arrival, meeting->arrivals) {
        gw_end_op(arrival->player, arrival->act, arrival->player->script->acts.items[arrival->act].end_ns + moved_ns);
    }
    meeting->is_over = true;
}

// Returns whether it got any further. With `alone`, it gives up on the first collective that others have not reached.
static bool advance(struct stage *stage, struct gw_player *player, bool alone)
{
    size_t first = player->next;

    for (gw_play_acts(player); player->next < player->script->acts.count; player->next++, gw_play_acts(player)) {
        struct meeting *meeting = meeting_of(stage, player, &player->script->acts.items[player->next]);

        while (meeting->played < meeting->arrivals.count &&
               meeting->arrivals.items[meeting->played].player->next > meeting->arrivals.items[meeting->played].act) {
            meeting->played++;
        }
        if (!meeting->is_over && meeting->played == meeting->arrivals.count) {
            settle(meeting);
        } else if (!meeting->is_over && !alone) {
            break;
        }
        alone &= meeting->is_over;
        meeting->is_over = true;
    }
    return player->next > first;
}

// Collectives that were matched wrongly may wait for each other. One of them then keeps its recorded length.
static void play(struct stage *stage)
{
    list_meetings(stage);
    for (bool is_stuck = false, is_over = false; !is_over;) {
        bool moved = false;

        gw_check_cancel(stage->pool);
        is_over = true;
        GW_EACH (player, stage->players) {
            moved |= advance(stage, player, is_stuck && !moved);
            is_over &= player->next == player->script->acts.count;
        }
        is_stuck = !moved;
    }
}

// ---- The outcome ----

static int64_t count_moved_ops(const struct gw_player *player)
{
    int64_t moved = 0;

    GW_EACH (act, player->script->acts) {
        moved +=
            act->kind == GW_RUNS && player->times[GW_INDEX_OF(player->script->acts, act)].start_ns != act->start_ns;
    }
    return moved;
}

// A fix only takes time away. But it may move a focus's start further than its end, where threads hand work to each
// other in ways that no trace records.
static struct gw_outcome no_worse_than_recorded(struct gw_pool *pool, const gw_cast *cast, struct gw_outcome outcome)
{
    bool only_fixes = cast->count > 0 && cast->items[0].change_count > 0;

    GW_EACH (part, *cast) {
        for (size_t i = 0; i < part->change_count; i++) {
            only_fixes &= !part->changes[i]->compounds;
        }
    }
    struct gw_outcome recorded = only_fixes ? gw_recorded_outcome(pool, cast) : outcome;

    outcome.focus_ns = gw_min(outcome.focus_ns, recorded.focus_ns);
    outcome.step_ns = gw_min(outcome.step_ns, recorded.step_ns);
    return outcome;
}

struct gw_outcome gw_replay(struct gw_pool *pool, const gw_cast *cast, enum gw_outlook outlook, bool finds_bottleneck)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(pool);
    struct stage stage = {.pool = scratch};
    struct gw_outcome outcome = {0};
    int64_t spent_ns[GW_BOTTLENECKS] = {0};
    gw_numbers steps = {0};
    const float *fused = NULL;

    GW_EACH (part, *cast) {
        struct gw_player player = player_of(scratch, part, outlook);
        bool shares_changes = part > cast->items && part[-1].changes == part->changes;

        player.left_of_op = shares_changes ? GW_LAST(stage.players).left_of_op : shorten_ops(scratch, part, outlook, 0);
        fused = shares_changes ? fused : shorten_ops(scratch, part, outlook, GW_FUSES);
        player.left_of_launch = fused ? shorten_launches(scratch, part->script, fused) : NULL;
        player.waited_for_host = finds_bottleneck ? GW_NEW_ARRAY(scratch, bool, part->script->acts.count) : NULL;
        *GW_APPEND(scratch, stage.players) = player;
    }
    play(&stage);
    GW_EACH (player, stage.players) {
        const int64_t *probes_ns = gw_read_probes(scratch, player);

        GW_EACH (stretch, player->script->focus) {
            outcome.focus_ns =
                gw_or(gw_add(outcome.focus_ns, probes_ns[stretch->to] - probes_ns[stretch->from]), INT64_MAX / 2);
        }
        GW_EACH (stretch, player->script->steps) {
            *GW_APPEND(scratch, steps) = probes_ns[stretch->to] - probes_ns[stretch->from];
        }
        if (finds_bottleneck) {
            gw_add_spent_time(scratch, player, probes_ns, spent_ns);
            outcome.moved_ops += count_moved_ops(player);
        }
    }
    outcome.step_ns = gw_median(&steps);
    for (enum gw_bottleneck each = 0; each < GW_BOTTLENECKS; each++) {
        outcome.bottleneck = spent_ns[each] > spent_ns[outcome.bottleneck] ? each : outcome.bottleneck;
    }
    return no_worse_than_recorded(scratch, cast, outcome);
}
