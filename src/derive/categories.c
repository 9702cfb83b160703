// Gives each op its category.
#include "derive/host.h"

// Where a kernel's name says nothing, the operator that first launched it may.
static uint32_t classify_by_owner(struct gw_facts *facts, const struct gw_op *op)
{
    const struct gw_interval *operation =
        gw_has_recorded(facts->trace, GW_RECORD_OPERATORS) ? gw_context_of_op(facts, op).operation : NULL;
    uint32_t category =
        operation ? gw_classify(facts->pool, facts->options.rules, gw_text(facts->trace, operation->name)) : GW_NONE;

    return category == GW_NONE ? GW_OTHER : category;
}

void gw_classify_ops(struct gw_facts *facts)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(facts->pool);
    const struct gw_trace *trace = facts->trace;
    uint32_t *categories = GW_NEW_ARRAY(scratch, uint32_t, gw_text_count(trace)); // plus one, so 0 is "not yet"

    GW_EACH (op, trace->ops) {
        uint16_t *own = &facts->of_op[gw_op_id(trace, op)].category;

        if (op->kind != GW_KERNEL) {
            *own = op->kind == GW_GRAPH ? GW_WHOLE_GRAPH : GW_MEMORY;
            continue;
        }
        if (!categories[op->name]) {
            uint32_t category = gw_classify(scratch, facts->options.rules, gw_text(trace, op->name));

            categories[op->name] = 1 + (category == GW_NONE ? classify_by_owner(facts, op) : category);
        }
        *own = (uint16_t)(categories[op->name] - 1);
    }
}
