// A change to replay: a finding's fix, or something that the user speeds up.
#pragma once

#include "replay/script.h"

// The first GW_CHORES bits say which of the host's chores are gone.
enum gw_effect {
    GW_NO_SYNCS = 1 << GW_CHORES,
    GW_AS_GRAPHS = GW_NO_SYNCS << 1,
    GW_PINNED = GW_NO_SYNCS << 2,
    GW_HIDDEN_COMMUNICATION = GW_NO_SYNCS << 3,
    GW_HIDDEN_COPIES = GW_NO_SYNCS << 4,
    GW_QUICK_LAUNCHES = GW_NO_SYNCS << 5,
    GW_FEWER_PAUSES = GW_NO_SYNCS << 6,
    GW_ONE_STREAM = GW_NO_SYNCS << 7,
    GW_FUSES = GW_NO_SYNCS << 8, // the launches of the ops that it shortens shrink with them
};

#define GW_WITHOUT(chore) (1U << (chore))

// Where a change rests on an estimate, it is replayed three times.
enum gw_outlook {
    GW_LIKELY_CASE,
    GW_BEST_CASE,
    GW_WORST_CASE,
    GW_OUTLOOKS
};

// The share of a time that is left.
struct gw_estimate {
    float left[GW_OUTLOOKS];
};

static inline struct gw_estimate gw_estimate_of(double likely, double best, double worst)
{
    return (struct gw_estimate){{(float)likely, (float)best, (float)worst}};
}

// Neighbours often fare alike.
struct gw_shortened_ops {
    uint32_t first, count; // by their ids
    struct gw_estimate estimate;
};

struct gw_change {
    const char *name;
    const char *assumes;        // a sentence
    unsigned effects;           // enum gw_effect
    struct gw_estimate residue; // of the chores and pauses that the effects take away; all zeros if nothing stays
    double host_factor;         // 0 for 1
    bool compounds;             // with other changes to the same op. Of two fixes, only the better counts.
    GW_VECTOR(struct gw_shortened_ops) ops;
};

static inline void gw_add_shortened_op(struct gw_pool *pool, struct gw_change *change, uint32_t op,
                                       struct gw_estimate estimate)
{
    struct gw_shortened_ops *last = change->ops.count ? &GW_LAST(change->ops) : NULL;
    bool joins = last && last->first + last->count == op;

    for (int outlook = 0; joins && outlook < GW_OUTLOOKS; outlook++) {
        joins = last->estimate.left[outlook] == estimate.left[outlook];
    }
    if (joins) {
        last->count++;
    } else {
        *GW_APPEND(pool, change->ops) = (struct gw_shortened_ops){op, 1, estimate};
    }
}

// The ops and the host's time that WHAT=FACTOR selects: `host`, a category, or a regular expression on the names of
// kernels, operators, modules and ranges. A bad one is a usage error. It may select nothing.
struct gw_change gw_speed_up(struct gw_pool *pool, struct gw_view *view, const char *text);

// What could be selected, for an error message.
const char *gw_speed_up_choices(struct gw_pool *pool, struct gw_view *view);
