#include "derive/scope.h"

#define MIN_STEPS_FOR_STEADY 3

struct gw_scope gw_whole_scope(struct gw_view *view)
{
    struct gw_scope scope = {0};

    GW_EACH (device, view->trace->devices) {
        scope.wall_ns += gw_timeline_of(view, device)->busy_ns + gw_timeline_of(view, device)->idle_ns;
    }
    return scope;
}

struct gw_scope gw_steady_scope(struct gw_view *view, struct gw_pool *pool, enum gw_step_kind kind)
{
    struct gw_scope scope = {.windows = GW_NEW_ARRAY(pool, struct gw_cover, view->trace->devices.count)};

    GW_EACH (device, view->trace->devices) {
        const struct gw_steps *steps = gw_steps_of(view, device);
        gw_spans windows = {0};

        GW_EACH (step, steps->all) {
            if (gw_is_steady(steps, step) && (kind == GW_STEP_KINDS || step->kind == kind)) {
                gw_union_add(pool, &windows, step->window);
                scope.steps++;
                scope.wall_ns += gw_length_ns(step->window);
            }
        }
        *gw_windows_of(view, &scope, device) = gw_cover_of(pool, windows);
    }
    return scope;
}

struct gw_scope gw_verdict_scope(struct gw_view *view, struct gw_pool *pool)
{
    bool enough = view->trace->devices.count > 0 && !view->cut_in_time; // whoever narrows has chosen a part

    GW_EACH (device, view->trace->devices) {
        enough &= gw_steps_of(view, device)->all.count >= MIN_STEPS_FOR_STEADY;
    }
    struct gw_scope steady = enough ? gw_steady_scope(view, pool, GW_STEP_KINDS) : (struct gw_scope){0};

    return steady.wall_ns > 0 ? steady : gw_whole_scope(view);
}
