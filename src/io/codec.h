// Decompressors behind one interface.
#pragma once

#include "base/text.h"

// What is left of the input and of the room for output. A step moves both forward.
struct gw_flow {
    const char *input;
    size_t input_bytes;
    char *output;
    size_t output_bytes;
};

struct gw_codec {
    const char *name;
    void *(*start)(struct gw_pool *pool);
    // Returns true where a member or frame has just ended: a place at which the file may end too.
    bool (*step)(void *state, struct gw_flow *flow);
};

// NULL where the bytes are not the start of a compressed stream.
const struct gw_codec *gw_codec_of(struct gw_slice head);

static inline void gw_flow_advance(struct gw_flow *flow, size_t used_bytes, size_t made_bytes)
{
    flow->input += used_bytes;
    flow->input_bytes -= used_bytes;
    flow->output += made_bytes;
    flow->output_bytes -= made_bytes;
}

// In zlib's format.
struct gw_slice gw_deflate(struct gw_pool *pool, struct gw_slice bytes);
const char *gw_base64(struct gw_pool *pool, struct gw_slice bytes);
