// Compares two sides, each of one or more runs. diff_match.c pairs and judges, diff_rename.c finds renamed
// kernels, diff.c writes the tables, and diff_gate.c gives the outcome for CI.
#pragma once

#include "compare/profile.h"
#include "compare/samples.h"

struct gw_diff_options {
    const char *by;               // "kernel", "op" or "range"
    const struct gw_regex *match; // narrows the kernel gate
    double fail_over;             // a share; NaN for no gate
    bool gate_kernels;
};

// Sides that cannot be compared are GW_ERROR_INCOMPARABLE.
void gw_compare_runs(struct gw_result *result, struct gw_pool *pool, const gw_profiles sides[2],
                     struct gw_diff_options options);

// ---- Between those files ----

enum {
    GW_BEFORE,
    GW_AFTER
};

// One name on one side, summed over the runs.
struct gw_tally {
    const struct gw_profile_item *first; // NULL where the side lacks the name
    int64_t calls, budget_ns, total_ns;
    int64_t step_budget_ns; // rounded so that a side's tallies add up exactly
    double step_calls, step_total_ns;
    int64_t median_ns, mean_ns;
    gw_numbers samples, run_medians;
};

struct gw_pairing {
    struct gw_tally sides[2];
    const char *match, *verdict; // NULL for idle time
};

// One side's wall time in a scope.
struct gw_wall {
    int64_t steps, wall_ns, step_ns;
    gw_numbers samples, run_means;
};

typedef GW_VECTOR(struct gw_pairing) gw_pairings;

// `steps` is 0 unless every run has the scope.
struct gw_wall gw_wall_of(struct gw_pool *pool, const gw_profiles *runs, const char *scope);

// Calls and durations come from `sample_scope`, and time from `scope`.
gw_pairings gw_pair_items(struct gw_pool *pool, const gw_profiles sides[2], const char *scope, const char *sample_scope,
                          const char *by);

// Joins each kernel that is gone with the new one, if any, that took its place.
void gw_pair_renamed(struct gw_pool *pool, const gw_pairings *pairings);

// "slower", "faster", "same" or "unsure".
const char *gw_judge_wall(struct gw_pool *pool, struct gw_wall walls[2]);

static inline const struct gw_profile_item *gw_item_of(const struct gw_pairing *pairing)
{
    return pairing->sides[pairing->sides[GW_AFTER].first ? GW_AFTER : GW_BEFORE].first;
}

bool gw_calls_changed(const struct gw_pairing *pairing);

// The change of a whole: a step, a category, or what a gate looks at.
struct gw_total {
    const char *sentence, *basis, *kind, *verdict;
    int64_t before_ns, after_ns, delta_ns, before_steps, after_steps;
    double delta_share;
    int64_t size_ns; // of the delta
};

typedef GW_VECTOR(struct gw_total) gw_totals;

struct gw_comparison {
    struct gw_result *result;
    struct gw_pool *pool;
    const gw_profiles *sides;
    struct gw_diff_options options;
    const char *scope, *sample_scope;
    bool per_step;
};

void gw_add_gate(const struct gw_comparison *comparison, struct gw_total gate, const gw_totals *kinds,
                 const gw_pairings *kernels);
