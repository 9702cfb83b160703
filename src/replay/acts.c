// When each act begins and ends, given the new times of those that it waited for.
#include "replay/replay.h"

#define GRAPH_LAUNCH_NS (10 * GW_US)
#define LATEST_NS (INT64_C(1) << 59)

// The edge that was last keeps its lag. Any other would have had the usual one, or less if the recording says so.
static inline int64_t lag_ns(int64_t slack_ns, bool was_last, int64_t usual_ns)
{
    return was_last ? slack_ns : gw_min(slack_ns, usual_ns);
}

// ---- The host ----

static inline double share_inside(const struct gw_player *player, const struct gw_act *call)
{
    return call->flags & GW_ACT_IN_MPI ? player->residues[GW_IN_MPI_CALLS] : 1;
}

// What MPI launches is not the program's to capture.
static inline bool joins_graph(const struct gw_player *player, const struct gw_act *call)
{
    return player->effects & GW_AS_GRAPHS && (call->flags & (GW_ACT_LAUNCHES | GW_ACT_IN_MPI)) == GW_ACT_LAUNCHES;
}

static inline double share_of_launch(const struct gw_player *player, const struct gw_act *call)
{
    return player->left_of_launch ? (double)player->left_of_launch[GW_INDEX_OF(player->script->acts, call)] : 1;
}

static int64_t work_before_ns(const struct gw_player *player, const struct gw_act *call, int64_t recorded_ns)
{
    const struct gw_host_work *work = call->more == GW_NONE ? NULL : &player->script->work.items[call->more];
    int64_t plain_ns = recorded_ns;
    int64_t chores_ns = 0;

    for (int chore = 0; work && chore < GW_CHORES; chore++) {
        plain_ns -= work->before_ns[chore];
        chores_ns += gw_scaled_ns(work->before_ns[chore], player->residues[chore]);
    }
    return gw_scaled_ns(
        chores_ns + (player->effects & GW_AS_GRAPHS ? 0 : gw_scaled_ns(plain_ns, share_of_launch(player, call))),
        player->host_share);
}

static int64_t work_inside_ns(const struct gw_player *player, const struct gw_act *call, bool begins_graph)
{
    const struct gw_host_work *work = call->more == GW_NONE ? NULL : &player->script->work.items[call->more];
    int64_t plain_ns = GW_DURATION(call) - (work ? work->compiling_ns + work->profiling_ns : 0);
    int64_t chores_ns = work ? gw_scaled_ns(work->compiling_ns, player->residues[GW_COMPILING]) +
                                   gw_scaled_ns(work->profiling_ns, player->residues[GW_PROFILING])
                             : 0;

    if (player->effects & GW_NO_SYNCS && (call->flags & (GW_ACT_SYNCS | GW_ACT_LAUNCHES)) == GW_ACT_SYNCS) {
        return 0;
    }
    if ((player->effects & GW_QUICK_LAUNCHES && plain_ns >= GW_LONG_HOST_WORK_NS) ||
        (player->effects & GW_PINNED && call->flags & GW_ACT_PAGEABLE)) {
        plain_ns = gw_min(plain_ns, player->script->call_ns);
    }
    if (joins_graph(player, call) && !(call->flags & GW_ACT_PAGEABLE) && plain_ns < GW_LONG_HOST_WORK_NS) {
        plain_ns = begins_graph ? gw_min(plain_ns, GRAPH_LAUNCH_NS) : 0;
    }
    return gw_scaled_ns(chores_ns + plain_ns,
                        player->host_share * share_inside(player, call) * share_of_launch(player, call));
}

static struct gw_span play_call(const struct gw_player *player, const struct gw_act *call)
{
    const struct gw_act *acts = player->script->acts.items;
    uint32_t forerunner = gw_host_forerunner(call);
    int64_t from_ns =
        forerunner == GW_NONE ? gw_min(player->script->origin_ns, call->start_ns) : acts[forerunner].end_ns;
    int64_t before_ns = work_before_ns(player, call, call->start_ns - from_ns);
    int64_t start_ns = (forerunner == GW_NONE ? from_ns : player->times[forerunner].end_ns) + before_ns;

    if (player->keeps_waits && before_ns >= GW_LONG_HOST_WORK_NS && player->recorded_until_ns != GW_NULL &&
        player->recorded_until_ns < call->start_ns) {
        start_ns = gw_max(start_ns, player->replayed_until_ns + (from_ns - player->recorded_until_ns) + before_ns);
    }
    start_ns =
        gw_min(call->after == GW_NONE ? start_ns : gw_max(start_ns, player->times[call->after].end_ns), LATEST_NS);
    return (struct gw_span){start_ns, start_ns + work_inside_ns(player, call,
                                                                before_ns > 0 || forerunner == GW_NONE ||
                                                                    acts[forerunner].kind == GW_RETURNS)};
}

static struct gw_span play_return(const struct gw_player *player, const struct gw_act *act)
{
    const struct gw_script *script = player->script;
    int64_t end_ns = player->times[act->after].end_ns;
    bool is_gone = act->flags & GW_ACT_PAGEABLE && act->flags & GW_ACT_LAUNCHES
                       ? player->effects & GW_PINNED
                       : (player->effects & GW_NO_SYNCS && act->flags & GW_ACT_SYNCS) ||
                             (player->effects & GW_PINNED && act->flags & GW_ACT_PAGEABLE);

    if (is_gone) {
        return (struct gw_span){end_ns, end_ns};
    }
    end_ns += act->last == GW_AFTER_EDGE
                  ? gw_scaled_ns(act->end_ns - script->acts.items[act->after].end_ns, player->host_share)
                  : 0;
    for (uint32_t i = act->more; i != GW_NONE && script->waits.items[i] != GW_NONE; i++) {
        uint32_t awaited = script->waits.items[i];
        int64_t lag = lag_ns(act->end_ns - script->acts.items[awaited].end_ns,
                             act->last == GW_WAIT_EDGE && i == act->more, script->latency_ns);

        end_ns = gw_max(end_ns, player->times[awaited].end_ns +
                                    gw_scaled_ns(lag, share_inside(player, &script->acts.items[act->after])));
    }
    return (struct gw_span){end_ns, end_ns};
}

// ---- Ops ----

// Which of the player's places the op counts in, or -1 if compute waits for it.
static inline int hiding_place(const struct gw_player *player, const struct gw_act *op)
{
    return player->effects & GW_HIDDEN_COMMUNICATION && op->flags & GW_ACT_COMMUNICATES ? 0
           : player->effects & GW_HIDDEN_COPIES && op->flags & GW_ACT_COPIES ? 1 + !(op->flags & GW_ACT_COPIES_BACK)
                                                                             : -1;
}

// A hidden op passes on the time at which it was ready.
static inline int64_t ready_after_ns(const struct gw_player *player, const struct gw_act *op, uint32_t earlier,
                                     bool was_last, double left)
{
    const struct gw_act *other = &player->script->acts.items[earlier];
    int64_t lag =
        lag_ns(op->start_ns - other->end_ns, was_last && !(player->effects & GW_ONE_STREAM && earlier != op->after),
               player->script->spacing_ns);

    if (hiding_place(player, other) >= 0 || (left == 0 && lag > 0)) { // an op that is fused away has no pause either
        return hiding_place(player, other) >= 0 ? player->times[earlier].start_ns : player->times[earlier].end_ns;
    }
    lag = lag > 0 && lag < 10 * GW_US ? gw_scaled_ns(lag, player->pause_residue) : lag;
    return gw_max(player->times[earlier].end_ns + lag,
                  player->times[earlier].start_ns + gw_min(0, op->start_ns - other->start_ns));
}

static inline int64_t launched_ns(const struct gw_player *player, const struct gw_act *op)
{
    const struct gw_act *call = &player->script->acts.items[op->cause];
    struct gw_span new = player->times[op->cause];
    bool is_quick = (op->flags & GW_ACT_PAGEABLE ? player->effects & GW_PINNED : joins_graph(player, call)) ||
                    (player->effects & GW_QUICK_LAUNCHES && op->flags & GW_ACT_COPIES);
    int64_t lag =
        lag_ns(op->start_ns - call->end_ns, op->last == GW_CAUSE_EDGE && !is_quick, player->script->latency_ns);

    if (lag < 0 && gw_length_ns(new) != GW_DURATION(call)) { // it began inside the call
        return new.end_ns + gw_scaled_ns(lag, gw_ratio(gw_length_ns(new), gw_max(GW_DURATION(call), -lag)));
    }
    return new.end_ns + gw_scaled_ns(lag, share_inside(player, call));
}

void gw_end_op(struct gw_player *player, uint32_t act, int64_t end_ns)
{
    const struct gw_act *op = &player->script->acts.items[act];
    int place = hiding_place(player, op);

    player->times[act].end_ns = end_ns;
    player->recorded_until_ns = gw_max(player->recorded_until_ns, op->end_ns);
    player->replayed_until_ns = gw_max(player->replayed_until_ns, end_ns);
    if (place >= 0) {
        player->places[place] = (struct gw_hiding_place){op->end_ns, end_ns};
    }
}

static void play_op(struct gw_player *player, uint32_t index)
{
    const struct gw_script *script = player->script;
    const struct gw_act *op = &script->acts.items[index];
    double left = player->left_of_op ? (double)player->left_of_op[op->source - script->first_op] : 1;
    int64_t start_ns = op->last == GW_NO_EDGE ? op->start_ns : GW_NULL;
    int place = hiding_place(player, op);

    if (op->after != GW_NONE) {
        start_ns = gw_max(start_ns, ready_after_ns(player, op, op->after, op->last == GW_AFTER_EDGE, left));
    }
    for (uint32_t i = op->more; i != GW_NONE && script->waits.items[i] != GW_NONE; i++) {
        start_ns = gw_max(start_ns, ready_after_ns(player, op, script->waits.items[i],
                                                   op->last == GW_WAIT_EDGE && i == op->more, left));
    }
    if (op->flags & GW_ACT_BEGINS_STEP && player->effects & GW_HIDDEN_COMMUNICATION) {
        start_ns = gw_max(start_ns, player->places[0].replayed_ns);
    }
    int64_t launch_ns = op->cause == GW_NONE ? GW_NULL : launched_ns(player, op);

    if (player->waited_for_host) {
        player->waited_for_host[index] = launch_ns > start_ns;
    }
    start_ns = gw_min(gw_max(start_ns, launch_ns), LATEST_NS);
    player->times[index].start_ns = start_ns;
    if (place >= 0 && player->places[place].recorded_ns <= op->start_ns) { // it takes its turn, as it did
        start_ns = gw_max(start_ns, player->places[place].replayed_ns);
    }
    gw_end_op(player, index, start_ns + gw_scaled_ns(GW_DURATION(op), left));
}

void gw_play_acts(struct gw_player *player)
{
    const struct gw_script *script = player->script;

    for (; player->next < script->acts.count; player->next++) {
        const struct gw_act *act = &script->acts.items[player->next];

        if (act->kind == GW_RUNS) {
            play_op(player, (uint32_t)player->next);
        } else if (act->kind == GW_CALLS) {
            player->times[player->next] = play_call(player, act);
        } else if (act->kind == GW_RETURNS) {
            player->times[player->next] = play_return(player, act);
        } else if (act->after != GW_NONE) {
            return;
        }
    }
}
