#include "hardware/flops.h"

#define MAX_ARGUMENTS 16 // no formula looks further

struct arguments {
    struct gw_list shapes[MAX_ARGUMENTS], values[MAX_ARGUMENTS];
};

static int64_t product(const struct gw_list *numbers, size_t from, size_t to)
{
    int64_t result = to <= numbers->count && from < to ? 1 : GW_NULL;

    for (size_t i = from; i < to && result != GW_NULL; i++) {
        result = gw_multiply(result, numbers->at[i]);
    }
    return result;
}

static int64_t size_of(const struct gw_list *shape)
{
    return product(shape, 0, shape->count);
}

// Counted from the end: 1 is the last axis.
static int64_t axis(const struct gw_list *shape, size_t from_end)
{
    return shape->count >= from_end ? shape->at[shape->count - from_end] : GW_NULL;
}

// [..., M, K] by [..., K, N]. `first` is the left matrix's argument.
static int64_t matrix_product(const struct arguments *arguments, int first, int unused)
{
    (void)unused;
    const struct gw_list *right = &arguments->shapes[first + 1];

    return right->count < 2 ? GW_NULL : gw_multiply(2, gw_multiply(size_of(&arguments->shapes[first]), axis(right, 1)));
}

// A list of one stands for every axis.
static int64_t setting(const struct gw_list *list, size_t index)
{
    return list->count == 0 ? GW_NULL : list->at[index < list->count ? index : 0];
}

static int64_t output_positions(const struct arguments *arguments, int stride_at, int padding_at, int dilation_at)
{
    const struct gw_list *input = &arguments->shapes[0];
    const struct gw_list *weight = &arguments->shapes[1];
    int64_t positions = input->count >= 3 && weight->count == input->count ? input->at[0] : GW_NULL;

    for (size_t i = 2; i < input->count && positions != GW_NULL; i++) {
        int64_t stride = setting(&arguments->values[stride_at], i - 2);
        int64_t padded = gw_add(input->at[i], gw_multiply(2, setting(&arguments->values[padding_at], i - 2)));
        int64_t reach = gw_multiply(setting(&arguments->values[dilation_at], i - 2), gw_add(weight->at[i], -1));

        positions = stride > 0 && reach >= 0 && padded > reach
                        ? gw_multiply(positions, (padded - reach - 1) / stride + 1)
                        : GW_NULL;
    }
    return positions;
}

static int64_t positions_of(const struct gw_list *tensor)
{
    return gw_multiply(product(tensor, 0, 1), product(tensor, 2, tensor->count));
}

// The dilation follows the stride and the padding, and in aten::convolution "transposed" follows that.
static int64_t convolution(const struct arguments *arguments, int stride_at, int padding_at)
{
    int dilation_at = (stride_at > padding_at ? stride_at : padding_at) + 1;
    bool transposed = stride_at < padding_at && setting(&arguments->values[dilation_at + 1], 0) == 1;
    int64_t positions = transposed ? positions_of(&arguments->shapes[0])
                                   : output_positions(arguments, stride_at, padding_at, dilation_at);

    return gw_multiply(2, gw_multiply(positions, size_of(&arguments->shapes[1])));
}

// Once for the input's gradient and once for the weight's, as far as the mask asks for them.
static int64_t convolution_backward(const struct arguments *arguments, int transposed_at, int mask_at)
{
    const struct gw_list *mask = &arguments->values[mask_at];
    int64_t positions = positions_of(&arguments->shapes[setting(&arguments->values[transposed_at], 0) == 1 ? 1 : 0]);

    return mask->count < 2 ? GW_NULL
                           : gw_multiply(gw_multiply(2, gw_add(mask->at[0], mask->at[1])),
                                         gw_multiply(positions, size_of(&arguments->shapes[2])));
}

static int64_t attention_from(const struct arguments *arguments, int first, size_t sequence_from_end, int causal_at)
{
    const struct gw_list *query = &arguments->shapes[first];
    int64_t keys = axis(query + 1, sequence_from_end);
    int64_t causal = setting(&arguments->values[causal_at], 0);
    int64_t scores = gw_multiply(product(query, 0, 3), keys);

    if (query->count != 4 || causal == GW_NULL) {
        return GW_NULL;
    }
    return gw_multiply(gw_multiply(scores, causal && keys == axis(query, sequence_from_end) ? 1 : 2),
                       gw_add(axis(query, 1), axis(query + 2, 1)));
}

static int64_t attention(const struct arguments *arguments, int sequence_from_end, int causal_at)
{
    return attention_from(arguments, 0, (size_t)sequence_from_end, causal_at);
}

// Five matrix products against the forward pass's two.
static int64_t attention_backward(const struct arguments *arguments, int sequence_from_end, int causal_at)
{
    int64_t twice = gw_multiply(5, attention_from(arguments, 1, (size_t)sequence_from_end, causal_at));

    return twice == GW_NULL ? GW_NULL : twice / 2;
}

static const struct {
    const char *names;
    int64_t (*count)(const struct arguments *arguments, int a, int b);
    int a, b;
} formulas[] = {
    {"mm|bmm|_scaled_mm|_int_mm", matrix_product, 0, 0},
    {"addmm|baddbmm|addmm_|_addmm_activation", matrix_product, 1, 0},
    {"convolution|_convolution", convolution, 3, 4},
    {"miopen_convolution|miopen_depthwise_convolution", convolution, 4, 3},
    {"cudnn_convolution", convolution, 3, 2},
    {"convolution_backward", convolution_backward, 7, 10},
    {"scaled_dot_product_attention", attention, 2, 5},
    {"_scaled_dot_product_flash_attention", attention, 2, 4},
    {"_scaled_dot_product_efficient_attention|_scaled_dot_product_cudnn_attention", attention, 2, 6},
    {"_flash_attention_forward", attention, 3, 8},
    {"_scaled_dot_product_flash_attention_backward", attention_backward, 2, 11},
    {"_flash_attention_backward", attention_backward, 3, 11},
};

int64_t gw_flops_of(const struct gw_trace *trace, const struct gw_interval *operation)
{
    const char *name = gw_text(trace, operation->name);
    const struct gw_inputs *inputs = gw_inputs_of(trace, operation);

    for (size_t i = 0; inputs->shapes != GW_NONE && gw_starts_with(name, "aten::") && i < GW_COUNT_OF(formulas); i++) {
        if (gw_is_any(name + strlen("aten::"), formulas[i].names)) {
            struct arguments arguments = {0};

            for (size_t j = 0; j < MAX_ARGUMENTS; j++) {
                arguments.shapes[j] = gw_argument_of(trace, operation, j).shape;
                arguments.values[j] = gw_argument_of(trace, operation, j).values;
            }
            return formulas[i].count(&arguments, formulas[i].a, formulas[i].b);
        }
    }
    return GW_NULL;
}
