// Turns the texts of operators' shapes, types and values into numbers, once for each distinct set of them.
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

// A tensor's shape is [2,3], and that of a list of them is [[2,3],[4]].
static void parse_shape(struct parsing *parsing, struct gw_slice text, struct gw_argument *argument)
{
    for (struct gw_slice rest = text, part; gw_split(&rest, ']', &part);) {
        struct gw_list shape = parse_list(parsing, part);
        int64_t elements = shape.count > 0;

        for (size_t axis = 0; axis < shape.count; axis++) {
            elements = gw_multiply(elements, shape.at[axis] < 0 ? GW_NULL : shape.at[axis]);
        }
        argument->elements = gw_add(argument->elements, elements);
        argument->shape = shape.count > 0 && !gw_starts_with(text.bytes, "[[") ? shape : argument->shape;
    }
}

static void parse_strides(struct parsing *parsing, struct gw_slice text, struct gw_argument *argument)
{
    struct gw_list strides = parse_list(parsing, text);

    argument->strides = strides.count == argument->shape.count ? strides : (struct gw_list){NULL};
    for (size_t axis = 0; axis < argument->strides.count && argument->elements > 0; axis++) {
        argument->elements /= strides.at[axis] == 0 ? argument->shape.at[axis] : 1;
    }
}

static void parse_values(struct parsing *parsing, struct gw_slice text, struct gw_argument *argument)
{
    argument->values = parse_list(parsing, text);
}

static void parse_type(struct parsing *parsing, struct gw_slice text, struct gw_argument *argument)
{
    static const struct {
        const char *beginnings;
        enum gw_element element;
    } types[] = {
        {"c10::BFloat16|c10::Half", GW_FLOAT16},
        {"float", GW_FLOAT32},
        {"double", GW_FLOAT64},
        {"c10::Float8", GW_FLOAT8},
        {"c10::Float4", GW_FLOAT4_PAIR},
        {"long|unsigned long", GW_INT64},
        {"int|unsigned int", GW_INT32},
        {"short|unsigned short", GW_INT16},
        {"unsigned char|signed char|char", GW_INT8},
        {"bool", GW_BOOL},
    };

    (void)parsing;
    for (size_t i = 0; text.length > 2 && i < GW_COUNT_OF(types) && !argument->element; i++) {
        argument->element = gw_starts_with_any(text.bytes + 1, types[i].beginnings) ? types[i].element : GW_NO_ELEMENT;
    }
}

static void parse_entries(struct parsing *parsing, uint32_t text, gw_arguments *arguments,
                          void (*parse)(struct parsing *, struct gw_slice, struct gw_argument *))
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
        struct gw_slice entry = gw_json_skip(&json);

        if (entry.length > 0) {
            parse(parsing, entry, &arguments->items[i]);
        }
    }
}

void gw_parse_arguments(struct gw_trace *trace)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(trace->pool);
    struct parsing parsing = {trace, .copy = {.pool = scratch}};

    for (uint32_t id = (uint32_t)trace->arguments.count; id < trace->inputs.entries.count; id++) {
        const struct gw_inputs *inputs = gw_interned(&trace->inputs, id);
        gw_arguments arguments = {0};

        parse_entries(&parsing, inputs->shapes, &arguments, parse_shape);
        parse_entries(&parsing, inputs->strides, &arguments, parse_strides);
        parse_entries(&parsing, inputs->values, &arguments, parse_values);
        parse_entries(&parsing, inputs->types, &arguments, parse_type);
        *GW_APPEND(trace->pool, trace->arguments) = arguments;
    }
}
