// Correlation ids rise in the order in which a process makes its calls. So one pass over its launches, records and
// waits in that order knows, at each, what every stream has been given so far.
#include "derive/waits.h"

#include "base/sort.h"

#define UNRECORDED (GW_NONE - 1)

struct gw_waits {
    gw_dependencies of_ops;    // by waiter
    gw_dependencies *of_syncs; // for each process, by waiter
};

enum action {
    LAUNCH,
    RECORD,
    WAIT
};

struct happening {
    int64_t correlation;
    enum action action;
    uint32_t index; // an op's id, or a place among the process's waits
};

struct stream {
    uint32_t latest;    // of its ops and of those it waits for, the one that ends last
    gw_indexes pending; // the ops that its next op will wait for
};

struct pass {
    struct gw_facts *facts;
    struct gw_pool *pool;
    uint32_t process;
    GW_VECTOR(struct stream) streams;
    struct gw_map stream_of_number, op_of_record, stream_waits;
};

static struct stream *stream_of(struct pass *pass, int64_t number)
{
    return GW_GROUP(pass->pool, pass->stream_of_number, pass->streams, number, .latest = GW_NONE);
}

static void extend(const struct pass *pass, struct stream *stream, uint32_t op)
{
    const struct gw_op *ops = pass->facts->trace->ops.items;

    stream->latest = stream->latest == GW_NONE || ops[op].end_ns >= ops[stream->latest].end_ns ? op : stream->latest;
}

static void launch(struct pass *pass, uint32_t op, struct gw_waits *waits)
{
    const struct gw_trace *trace = pass->facts->trace;
    struct stream *stream = stream_of(pass, gw_stream_of(gw_work_of(trace, &trace->ops.items[op])));

    GW_EACH (awaited, stream->pending) {
        *GW_APPEND(pass->facts->pool, waits->of_ops) = (struct gw_dependency){op, *awaited};
    }
    stream->pending.count = 0;
    extend(pass, stream, op);
}

static void wait_for(struct pass *pass, const struct gw_wait *wait, struct gw_waits *waits)
{
    bool for_event = wait->event_correlation != GW_NULL;
    uint32_t awaited = for_event ? gw_map_get(&pass->op_of_record, (uint64_t)wait->event_correlation) : UNRECORDED;
    struct stream *stream = stream_of(pass, wait->stream);

    if (gw_map_get(&pass->stream_waits, (uint64_t)wait->correlation) == GW_NONE) {
        awaited = for_event ? awaited : wait->stream == GW_NULL ? GW_NONE : stream->latest;
        if (awaited != GW_NONE) {
            *GW_APPEND(pass->facts->pool, waits->of_syncs[pass->process]) =
                (struct gw_dependency){wait->correlation, awaited};
        }
    } else if (awaited == UNRECORDED) {
        *GW_APPEND(pass->pool, stream->pending) = GW_NONE;
    } else if (awaited != GW_NONE) {
        *GW_APPEND(pass->pool, stream->pending) = awaited;
        extend(pass, stream, awaited);
    }
}

// The records' own word for their kind cannot be trusted, so the call decides.
static void find_stream_waits(struct pass *pass)
{
    const struct gw_trace *trace = pass->facts->trace;

    GW_EACH (thread, pass->facts->members[pass->process].threads) {
        GW_EACH (call, trace->threads.items[*thread].intervals[GW_CALL]) {
            if (gw_role_of(trace, call) == GW_MAKES_STREAM_WAIT) {
                *gw_map_at(pass->pool, &pass->stream_waits, (uint64_t)call->correlation) = true;
            }
        }
    }
}

static void follow_process(struct gw_facts *facts, uint32_t process, struct gw_waits *waits)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(facts->pool);
    const struct gw_trace *trace = facts->trace;
    const struct gw_process *owner = &trace->processes.items[process];
    struct pass pass = {facts, scratch, .process = process};
    GW_VECTOR(struct happening) happenings = {0};

    find_stream_waits(&pass);
    GW_EACH (device, facts->members[process].devices) {
        GW_EACH (op, trace->devices.items[*device].ops) {
            *GW_APPEND(scratch, happenings) = (struct happening){op->correlation, LAUNCH, gw_op_id(trace, op)};
        }
    }
    GW_EACH (wait, owner->waits) {
        *GW_APPEND(scratch, happenings) =
            (struct happening){wait->event_correlation, RECORD, GW_INDEX_OF(owner->waits, wait)};
        *GW_APPEND(scratch, happenings) = (struct happening){wait->correlation, WAIT, GW_INDEX_OF(owner->waits, wait)};
    }
    GW_SORT_BY_KEY(scratch, happenings, NULL);
    GW_EACH (each, happenings) {
        if (each->correlation == GW_NULL) {
            continue;
        }
        if (each->action == LAUNCH) {
            launch(&pass, each->index, waits);
        } else if (each->action == WAIT) {
            wait_for(&pass, &owner->waits.items[each->index], waits);
        } else {
            uint32_t latest = stream_of(&pass, owner->waits.items[each->index].event_stream)->latest;

            *gw_map_at(scratch, &pass.op_of_record, (uint64_t)each->correlation) = latest;
        }
    }
}

static const struct gw_waits *waits_of(struct gw_facts *facts)
{
    if (!facts->waits) {
        struct gw_waits *waits = GW_NEW(facts->pool, struct gw_waits);

        waits->of_syncs = GW_NEW_ARRAY(facts->pool, gw_dependencies, facts->trace->processes.count);
        for (uint32_t process = 0; process < facts->trace->processes.count; process++) {
            if (gw_has_wait_records(facts, process)) {
                follow_process(facts, process, waits);
            }
        }
        GW_SORT_BY_KEY(facts->pool, waits->of_ops, NULL);
        facts->waits = waits;
    }
    return facts->waits;
}

static gw_dependencies dependencies_of(const gw_dependencies *all, int64_t waiter)
{
    size_t first = GW_COUNT_UP_TO(*all, waiter - 1);
    size_t end = first;

    while (end < all->count && all->items[end].waiter == waiter) {
        end++;
    }
    return end > first ? (gw_dependencies){all->items + first, end - first, 0} : (gw_dependencies){0};
}

gw_dependencies gw_awaited_by_op(struct gw_facts *facts, const struct gw_op *op)
{
    return dependencies_of(&waits_of(facts)->of_ops, gw_op_id(facts->trace, op));
}

const struct gw_op *gw_awaited_by_sync(struct gw_facts *facts, uint32_t process, const struct gw_interval *sync)
{
    gw_dependencies found = sync->correlation == GW_NULL
                                ? (gw_dependencies){0}
                                : dependencies_of(&waits_of(facts)->of_syncs[process], sync->correlation);

    return found.count ? &facts->trace->ops.items[found.items[0].awaited] : NULL;
}
