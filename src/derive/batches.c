#include "derive/batches.h"

#include "derive/framework.h"
#include "derive/phases.h"

#define EDGE_PART 20 // of a step's ops: one in so many
#define EDGE_OPS 4

// Its launch may fall just before the next step's marker, or just after.
static bool is_between_steps(struct gw_facts *facts, const struct gw_device *device, const struct gw_op *op)
{
    const struct gw_step *step = gw_step_of(facts, device, op);
    size_t reach = step ? EDGE_OPS + (size_t)step->ops / EDGE_PART : 0;
    size_t place = GW_INDEX_OF(device->ops, op);

    return step && (place < reach || gw_step_of(facts, device, op - reach) != step ||
                    (place + reach < device->ops.count && gw_step_of(facts, device, op + reach) != step));
}

bool gw_brings_batch(struct gw_facts *facts, const struct gw_device *device, const struct gw_op *op)
{
    if (op->kind != GW_COPY || gw_work_of(facts->trace, op)->direction != GW_TO_DEVICE ||
        gw_framework_of(facts) != GW_PYTORCH) {
        return false;
    }
    // Where the loader is named, the time outside it is something else.
    return !(gw_traits_in_trace(facts) & GW_IN_DATA_LOADER) && is_between_steps(facts, device, op) &&
           !(gw_context_of_op(facts, op).traits &
             (GW_NAMED_BACKWARD | GW_NAMED_OPTIMIZER | GW_IN_AUTOGRAD | GW_IN_OPTIMIZER));
}
