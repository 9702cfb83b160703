// The ranks of one job. ranks_match.c finds who is who and matches collectives; ranks.c writes the tables.
#pragma once

#include "compare/profile.h"

// Whether the profiles say themselves that they are different ranks of one job.
bool gw_is_one_job(struct gw_pool *pool, const gw_profiles *profiles);

// Traces of different jobs are GW_ERROR_INCOMPARABLE. With `brief`, it leaves out the tables of collectives.
// Returns the input of the rank that is most worth a closer look.
int64_t gw_compare_ranks(struct gw_result *result, struct gw_pool *pool, const gw_profiles *profiles, bool brief);

// ---- Between the two files ----

// Why a rank came last.
enum gw_lateness {
    GW_LATE_DATA,
    GW_LATE_HOST,
    GW_LATE_MORE_WORK,
    GW_LATE_SLOWER_WORK,
    GW_LATE_UNKNOWN,
    GW_LATENESSES
};

struct gw_rank {
    int64_t rank;
    const struct gw_profile *profile;
    const struct gw_profile_member *member;
    int64_t matched, unmatched, wait_ns, transfer_ns, arrived_last;
    int64_t caused_ns;                   // how much later it was than the next to last
    int64_t caused_by_ns[GW_LATENESSES]; // the same, by cause
};

struct gw_arrival {
    struct gw_rank *rank;
    const struct gw_profile_collective *collective;
};

struct gw_meeting {
    int64_t order; // its place among its first rank's collectives
    GW_VECTOR(struct gw_arrival) arrivals;
    const struct gw_arrival *last;
    int64_t shortest_ns, longest_ns, wait_ns;
    enum gw_lateness cause;
};

struct gw_job {
    GW_VECTOR(struct gw_rank) ranks; // in order
    GW_VECTOR(struct gw_meeting) meetings;
};

struct gw_job gw_match_ranks(struct gw_result *result, struct gw_pool *pool, const gw_profiles *profiles);
