// Waits for an event on another stream.
#include "findings/rule.h"

const struct gw_rule gw_event_wait_rule = {
    .reasons = GW_REASON(GW_EVENT_WAIT),
    .waiting = "waiting for an event on another stream",
};
