#include "import/operators.h"

// The parts of a name such as "aten::mm, seq = 3, op_id = 9, sizes = [[2, 3], [3, 4]], input_op_ids = [(7,0), (0,-1)]".
struct parts {
    struct gw_slice name, shapes;
    int64_t sequence;
};

// Where the first of emit_nvtx's fields begins, or NULL.
static const char *find_fields(const char *text)
{
    for (const char *at = text; (at = strchr(at, ',')); at++) {
        if (gw_starts_with_any(at, ", seq = |, seq=|, op_id = |, sizes = ") && at > text) {
            return at;
        }
    }
    return NULL;
}

static struct parts parts_of(const char *text, const char *fields)
{
    struct parts parts = {{text, (size_t)(fields - text)},
                          .sequence = gw_or(gw_number_after(fields, ", seq = "), gw_number_after(fields, ", seq="))};
    const char *sizes = strstr(fields, ", sizes = [");

    if (sizes) {
        sizes += strlen(", sizes = ");
        const char *end = strstr(sizes, ", input_op_ids");

        parts.shapes = (struct gw_slice){sizes, end ? (size_t)(end - sizes) : strlen(sizes)};
    }
    return parts;
}

static uint32_t inputs_of(struct gw_trace *trace, struct gw_buffer *scratch, struct gw_slice shapes)
{
    if (!shapes.bytes) {
        return GW_NONE;
    }
    scratch->length = 0;
    for (size_t i = 0; i < shapes.length; i++) {
        if (shapes.bytes[i] != ' ') {
            gw_put_char(scratch, shapes.bytes[i]);
        }
    }
    struct gw_inputs inputs = {
        gw_add_text(trace, gw_slice_of(gw_buffer_text(scratch))), GW_NONE, GW_NONE, GW_NONE, GW_NONE, false};

    gw_set_recorded(trace, GW_RECORD_SHAPES);
    return gw_intern(trace->pool, &trace->inputs, &inputs, sizeof inputs);
}

// Ranges from record_function get the same fields, but never a sequence number or a namespace.
static bool is_operator(struct parts parts)
{
    return parts.sequence != GW_NULL || gw_slice_contains(parts.name, "::") ||
           gw_slice_is(parts.name, "record_param_comms");
}

// Returns whether it stays a range.
static bool recover(struct gw_trace *trace, struct gw_buffer *scratch, uint32_t thread, struct gw_interval *range)
{
    const char *text = gw_text(trace, range->name);
    const char *fields = find_fields(text);
    // Before 2022, an operator with no sequence number had no fields at all.
    struct parts parts = fields ? parts_of(text, fields) : (struct parts){gw_slice_of(text), .sequence = GW_NULL};

    range->name = fields ? gw_add_text(trace, parts.name) : range->name;
    if (fields ? !is_operator(parts) : !gw_starts_with_any(text, "aten::|autograd::|torch::autograd::")) {
        return true;
    }
    gw_add_interval(trace, thread, GW_OPERATOR,
                    (struct gw_interval){range->start_ns, range->end_ns, range->name,
                                         .inputs = inputs_of(trace, scratch, parts.shapes),
                                         .sequence = parts.sequence < 0 ? GW_NONE : (uint32_t)parts.sequence});
    return false;
}

void gw_recover_operators(struct gw_pool *pool, struct gw_trace *trace)
{
    struct gw_buffer scratch = {.pool = pool};
    uint32_t text = 0;

    while (text < gw_text_count(trace) && !find_fields(gw_text(trace, text))) {
        text++;
    }
    for (uint32_t thread = 0; text < gw_text_count(trace) && thread < trace->threads.count; thread++) {
        gw_intervals *ranges = &trace->threads.items[thread].intervals[GW_RANGE];
        size_t kept = 0;

        GW_EACH (range, *ranges) {
            if (recover(trace, &scratch, thread, range)) {
                ranges->items[kept++] = *range;
            }
        }
        ranges->count = kept;
    }
}
