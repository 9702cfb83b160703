// Lays the owners out as a capture is, so that there is one way to ask for an op's operator and module.
#include "model/builder.h"

#define MAX_SCOPES 32 // deeper ones count as the one around them
#define SLOT_NS (2 * MAX_SCOPES + 4)

uint32_t gw_add_owner(struct gw_trace *trace, const struct gw_owner *owner)
{
    return gw_intern(trace->pool, &trace->owners, owner, sizeof *owner);
}

static void add_scopes(struct gw_trace *trace, struct gw_buffer *name, gw_intervals *frames, const char *scope,
                       struct gw_span slot)
{
    uint32_t parent = GW_NONE;
    int depth = 0;

    for (struct gw_slice rest = gw_slice_of(scope), part; depth < MAX_SCOPES && gw_split(&rest, '/', &part); depth++) {
        name->length = 0;
        gw_putf(name, GW_SCOPE_FRAME "%.*s", (int)part.length, part.bytes);
        *GW_APPEND(trace->pool, *frames) =
            (struct gw_interval){slot.start_ns + depth, slot.end_ns - depth,
                                 gw_add_text(trace, gw_slice_of(gw_buffer_text(name))), .parent = parent};
        parent = (uint32_t)frames->count - 1;
    }
}

void gw_place_owners(struct gw_trace *trace)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(trace->pool);
    struct gw_thread thread = {0, GW_NONE, .tid = GW_NULL};
    struct gw_buffer name = {.pool = scratch};

    for (uint32_t id = 0; id < trace->owners.entries.count; id++) {
        const struct gw_owner *owner = gw_owner_at(trace, id);
        struct gw_inputs inputs = {owner->shapes, GW_NONE, GW_NONE, GW_NONE, GW_NONE, .owner = id + 1};
        struct gw_span slot = {(int64_t)id * SLOT_NS, ((int64_t)id + 1) * SLOT_NS};
        int64_t middle_ns = slot.start_ns + SLOT_NS / 2;

        if (owner->scope != GW_NONE) {
            add_scopes(trace, &name, &thread.intervals[GW_FRAME], gw_text(trace, owner->scope), slot);
        }
        if (owner->operation != GW_NONE) {
            *GW_APPEND(trace->pool, thread.intervals[GW_OPERATOR]) =
                (struct gw_interval){middle_ns,
                                     middle_ns + 1,
                                     owner->operation,
                                     .parent = GW_NONE,
                                     .inputs = gw_intern(trace->pool, &trace->inputs, &inputs, sizeof inputs),
                                     .sequence = GW_NONE};
            gw_set_recorded(trace, GW_RECORD_OPERATORS);
        }
        if (owner->shapes != GW_NONE) {
            gw_set_recorded(trace, GW_RECORD_SHAPES);
        }
        *GW_APPEND(trace->pool, trace->places_of_owners) =
            (struct gw_captured){middle_ns, (uint32_t)gw_threads_and_captures(trace), .kernel = GW_NONE};
    }
    if (trace->owners.entries.count > 0) {
        *GW_APPEND(trace->pool, trace->capture_threads) = thread;
    }
}
