// The hardware's own pauses between ops.
#include "findings/rule.h"

const struct gw_rule gw_pauses_rule = {
    .reasons = GW_REASON(GW_SPACING),
    .waiting = "in the hardware's own pauses between short ops",
};
