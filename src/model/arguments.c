// Turns the texts of operators' shapes and values into numbers, once for each distinct set of them.
#include "io/json_stream.h"
#include "model/builder.h"

struct parsing {
    struct gw_trace *trace;
    struct gw_intern lists; // in the trace's pool: most shapes recur
    struct gw_buffer copy;
    gw_numbers numbers;
};

static int64_t number_of(struct gw_slice word)
{
    if (gw_slice_is(word, "True") || gw_slice_is(word, "False")) {
        return word.bytes[0] == 'T';
    }
    word.length -= word.bytes[word.length - 1] == '.';
    return gw_parse_integer(word);
}

// Reads [2, 2], "[2, 2]", "True" and "[True, False]" alike.
static struct gw_list parse_list(struct parsing *parsing, struct gw_slice text)
{
    static const char marks[] = "[]\", ";
    gw_numbers *numbers = &parsing->numbers;

    numbers->count = 0;
    for (size_t at = 0, length; at < text.length; at += length + 1) {
        length = gw_min_size(strcspn(text.bytes + at, marks), text.length - at);
        if (length > 0) {
            *GW_APPEND(parsing->copy.pool, *numbers) = number_of((struct gw_slice){text.bytes + at, length});
        }
    }
    if (numbers->count == 0) {
        return (struct gw_list){NULL};
    }
    uint32_t id = gw_intern(parsing->trace->pool, &parsing->lists, numbers->items, numbers->count * sizeof(int64_t));

    return (struct gw_list){gw_interned(&parsing->lists, id), numbers->count};
}

static void parse_entries(struct parsing *parsing, uint32_t text, bool are_shapes, gw_arguments *arguments)
{
    if (text == GW_NONE) {
        return;
    }
    parsing->copy.length = 0;
    gw_put(&parsing->copy, gw_text(parsing->trace, text));
    struct gw_json json = gw_json_over_buffer(&parsing->copy);
    bool entered = gw_json_enter(&json, '[');

    for (size_t i = 0; entered && gw_json_next_item(&json, i == 0); i++) {
        if (i == arguments->count) {
            *GW_APPEND(parsing->trace->pool, *arguments) = (struct gw_argument){{NULL}};
        }
        *(are_shapes ? &arguments->items[i].shape : &arguments->items[i].values) =
            parse_list(parsing, gw_json_skip(&json));
    }
}

void gw_parse_arguments(struct gw_trace *trace)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(trace->pool);
    struct parsing parsing = {trace, .copy = {.pool = scratch}};

    trace->arguments = GW_NEW_ARRAY(trace->pool, gw_arguments, trace->inputs.entries.count);
    for (uint32_t id = 0; id < trace->inputs.entries.count; id++) {
        const struct gw_inputs *inputs = gw_interned(&trace->inputs, id);

        parse_entries(&parsing, inputs->shapes, true, &trace->arguments[id]);
        parse_entries(&parsing, inputs->values, false, &trace->arguments[id]);
    }
}
