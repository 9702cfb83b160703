#include "derive/view.h"

#include "derive/host.h"

// Where a kernel's name says nothing, the operator that first launched it may.
static uint32_t classify_by_owner(struct gw_view *view, const struct gw_op *op)
{
    const struct gw_interval *operation =
        gw_has_recorded(view->trace, GW_RECORD_OPERATORS) ? gw_context_of_op(view, op).operation : NULL;
    uint32_t category =
        operation ? gw_classify(view->pool, view->options.rules, gw_text(view->trace, operation->name)) : GW_NONE;

    return category == GW_NONE ? GW_OTHER : category;
}

static void classify_ops(struct gw_view *view)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(view->pool);
    const struct gw_trace *trace = view->trace;
    uint32_t *categories = GW_NEW_ARRAY(scratch, uint32_t, gw_text_count(trace)); // plus one, so 0 is "not yet"

    GW_EACH (device, trace->devices) {
        GW_EACH (op, device->ops) {
            if (op->kind != GW_KERNEL) {
                op->category = op->kind == GW_GRAPH ? GW_WHOLE_GRAPH : GW_MEMORY;
                continue;
            }
            if (!categories[op->name]) {
                uint32_t category = gw_classify(scratch, view->options.rules, gw_text(trace, op->name));

                categories[op->name] = 1 + (category == GW_NONE ? classify_by_owner(view, op) : category);
            }
            op->category = (uint16_t)(categories[op->name] - 1);
        }
    }
}

struct gw_view *gw_view_new(struct gw_trace *trace, struct gw_view_options options)
{
    struct gw_view *view = GW_NEW(trace->pool, struct gw_view);

    *view = (struct gw_view){.pool = trace->pool, .trace = trace, .options = options, .only_device = GW_NULL};
    gw_link_ops(view);
    classify_ops(view);
    return view;
}
