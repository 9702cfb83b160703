// Steps: from markers where the trace has them, and else inferred from what repeats.
#pragma once

#include "derive/view.h"

enum gw_step_kind {
    GW_PLAIN_STEP,
    GW_PREFILL,
    GW_DECODE,
    GW_MIXED,
    GW_STEP_KINDS
};

struct gw_step {
    struct gw_span window; // on the GPU
    struct gw_span host;   // when its ops were launched; empty if the trace does not say
    int64_t number;        // from 1, in order
    uint32_t name;         // of its marker, or GW_NONE
    enum gw_step_kind kind;
    int64_t batch, tokens;
    int64_t ops, op_sum_ns, busy_ns;
    bool partial, warm_up, slow;
};

struct gw_steps {
    GW_VECTOR(struct gw_step) all; // those that have ops
    int64_t first_marker_ns;       // GW_NULL without markers
    bool inferred;
};

struct gw_stepping {
    const char *source; // in words; NULL if there are no steps
    struct gw_steps *of_device;
};

// Also sets each op's step.
const struct gw_stepping *gw_stepping_of(struct gw_view *view);
struct gw_steps *gw_steps_of(struct gw_view *view, const struct gw_device *device);

// NULL for GW_PLAIN_STEP.
const char *gw_step_kind_name(enum gw_step_kind kind);

// Whether statistics count it: a partial or a warm-up step counts only if there are no others.
static inline bool gw_is_steady(const struct gw_steps *steps, const struct gw_step *step)
{
    return (!step->partial && !step->warm_up) || steps->all.count == 1;
}

// The steady step of median length among those of this kind, or NULL.
const struct gw_step *gw_typical_step(struct gw_pool *pool, const struct gw_steps *steps, enum gw_step_kind kind);

// The kind whose steady steps take the most time.
enum gw_step_kind gw_main_step_kind(const struct gw_steps *steps);

// ---- For steps.c ----

// Each process's markers by start, or NULL if the trace has none.
gw_intervals *gw_find_markers(struct gw_view *view, struct gw_pool *pool, const char **source);
void gw_read_marker(const char *name, struct gw_step *step);

// Where each inferred step begins among the device's ops, and where the last ends. Empty if nothing repeats.
gw_indexes gw_infer_step_bounds(struct gw_view *view, struct gw_pool *pool, const struct gw_device *device);
