// Cuts a view down to a device, some steps, a range or a time window.
//
// Steps and gaps are worked out on the whole trace first, so their numbers and causes do not change. Then the ops and
// gaps outside the part are taken away, and those on its edges are clipped. Host events stay, since ops refer to
// them; reports weigh them with gw_host_ns.
#pragma once

#include "derive/view.h"

// GW_NULL, or NULL, where a part is not narrowed.
struct gw_narrowing {
    int64_t device;
    int64_t first_step, last_step;
    const char *within;
    const struct gw_regex *within_regex; // for when no range has exactly that name
    int64_t from_ns, to_ns;
};

// Whether it needs the host's events.
static inline bool gw_narrows_by_host(const struct gw_narrowing *narrowing)
{
    return narrowing->first_step != GW_NULL || narrowing->within || narrowing->from_ns != GW_NULL ||
           narrowing->to_ns != GW_NULL;
}

// A part that the trace does not have is a usage error, which says what it has.
void gw_narrow(struct gw_view *view, const struct gw_narrowing *narrowing);
