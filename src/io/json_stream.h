// JSON of any length through a window of bounded size, for readers that take one small value at a time.
#pragma once

#include "io/json.h"
#include "io/source.h"

#define GW_MAX_EVENT_BYTES (64 * GW_MIB)

struct gw_json_stream {
    struct gw_source *source;
    struct gw_buffer window;
    struct gw_json json; // its fault is final: GW_JSON_SHORT means that the input was cut
    uint64_t passed_bytes;
    bool drained;
};

struct gw_json_stream gw_json_stream_of(struct gw_pool *pool, struct gw_source *source);

// Makes sure that the next value lies whole in the window, so that the cursor's own calls can read it.
bool gw_json_stream_load_value(struct gw_json_stream *stream);

// As the cursor's calls, but the container need not fit the window. A key is valid until the next call.
bool gw_json_stream_enter(struct gw_json_stream *stream, char bracket);
bool gw_json_stream_next_item(struct gw_json_stream *stream, bool first);
bool gw_json_stream_next_key(struct gw_json_stream *stream, bool first, struct gw_slice *key);
void gw_json_stream_skip(struct gw_json_stream *stream);

// Zeros after a buffer's contents, as a cursor needs them.
struct gw_json gw_json_over_buffer(struct gw_buffer *buffer);

// These name the limit and the place.
_Noreturn void gw_json_fail_too_deep(uint64_t offset);
_Noreturn void gw_json_fail_too_long(uint64_t offset);
