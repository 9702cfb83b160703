// What an operator must do at the least, from the shapes of its inputs: its arithmetic, and the bytes that it moves if
// each input is read once and each output is written once.
#pragma once

#include "model/trace.h"

enum gw_cost_kind {
    GW_NO_COST,
    GW_STREAMS, // passes over memory, with about one operation for each element
    GW_MULTIPLIES,
    GW_CONVOLVES,
    GW_ATTENDS,
    GW_ATTENDS_TO_CACHE, // so its cost depends on the lengths of a step's requests
};

struct gw_cost {
    enum gw_cost_kind kind;
    int64_t flops, bytes;                   // either may be GW_NULL
    enum gw_element element;                // that it computes with
    int64_t flops_per_score, bytes_per_key; // of GW_ATTENDS_TO_CACHE, on top of those

    // What may hold it back.
    int64_t odd_size; // one whose rows do not begin on 16 bytes, or 0
    int64_t tiles;    // of 128 by 128 in a product's result, or 0
    bool is_strided;
};

// `assumed` stands in for types that were not recorded.
struct gw_cost gw_cost_of(const struct gw_trace *trace, const struct gw_interval *operation, enum gw_element assumed);

// Of a matrix product, a convolution or attention; else GW_NULL.
int64_t gw_flops_of(const struct gw_trace *trace, const struct gw_interval *operation);

// ---- For the formulas ----

#define GW_MAX_ARGUMENTS 32

struct gw_operands {
    const char *name;
    struct gw_argument at[GW_MAX_ARGUMENTS];
    size_t count;
};

// Each gives GW_NO_COST for an operator that is not its own.
struct gw_cost gw_product_cost(const struct gw_operands *operands);
struct gw_cost gw_attention_cost(const struct gw_operands *operands);
struct gw_cost gw_streaming_cost(const struct gw_operands *operands);

// Of the axes from one up to another; GW_NULL if there are none.
int64_t gw_axes_product(const struct gw_list *shape, size_t from, size_t to);

static inline int64_t gw_size_of(const struct gw_argument *tensor)
{
    return gw_axes_product(&tensor->shape, 0, tensor->shape.count);
}

// 1 is the last axis.
static inline int64_t gw_axis(const struct gw_argument *tensor, size_t from_end)
{
    return tensor->shape.count >= from_end && tensor->shape.at[tensor->shape.count - from_end] >= 0
               ? tensor->shape.at[tensor->shape.count - from_end]
               : GW_NULL;
}

// A list of one stands for every axis.
static inline int64_t gw_setting(const struct gw_argument *argument, size_t index)
{
    return argument->values.count == 0 ? GW_NULL : argument->values.at[index < argument->values.count ? index : 0];
}

static inline int64_t gw_bytes_of(const struct gw_argument *tensor)
{
    return tensor->elements == 0 ? 0 : gw_multiply(tensor->elements, gw_element_bytes(tensor->element));
}

// Of these arguments together.
int64_t gw_bytes_from(const struct gw_operands *operands, size_t first, size_t end);
