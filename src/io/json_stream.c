#include "io/json_stream.h"

#include "base/fail.h"

#define READ_BYTES (512 * GW_KIB)
#define LOOK_AHEAD_BYTES (64 * GW_KIB) // enough for any key and the white space around it

void gw_json_fail_too_deep(uint64_t offset)
{
    gw_fail(GW_ERROR_INPUT,
            "the JSON after byte %llu nests deeper than the limit of %d levels; no profiler writes that",
            (unsigned long long)offset, GW_JSON_MAX_DEPTH);
}

void gw_json_fail_too_long(uint64_t offset)
{
    gw_fail(GW_ERROR_INPUT, "the event at byte %llu is larger than the limit of 64 MiB; the file is probably damaged",
            (unsigned long long)offset);
}

struct gw_json gw_json_over_buffer(struct gw_buffer *buffer)
{
    memset(gw_buffer_room(buffer, GW_PADDING_BYTES), 0, GW_PADDING_BYTES);
    return gw_json_over(buffer->bytes, buffer->length);
}

static uint64_t offset_of(const struct gw_json_stream *stream)
{
    return stream->passed_bytes + (uint64_t)(stream->json.at - stream->window.bytes);
}

// Drops what has been read, and at least doubles what has not.
static void slide(struct gw_json_stream *stream)
{
    struct gw_buffer *window = &stream->window;
    size_t kept_bytes = (size_t)(stream->json.end - stream->json.at);
    size_t wanted = gw_max_size(READ_BYTES, kept_bytes);

    stream->passed_bytes = offset_of(stream);
    memmove(window->bytes, stream->json.at, kept_bytes);
    window->length = kept_bytes;
    size_t got = gw_source_read(stream->source, gw_buffer_room(window, wanted), wanted);

    window->length += got;
    stream->drained = got < wanted;
    stream->json.at = gw_json_over_buffer(window).at;
    stream->json.end = window->bytes + window->length;
}

static void look_ahead(struct gw_json_stream *stream)
{
    while (!stream->drained && !stream->json.fault) {
        gw_json_peek(&stream->json);
        if ((size_t)(stream->json.end - stream->json.at) >= LOOK_AHEAD_BYTES) {
            return;
        }
        slide(stream);
    }
}

struct gw_json_stream gw_json_stream_of(struct gw_pool *pool, struct gw_source *source)
{
    struct gw_json_stream stream = {.source = source, .window = {.pool = pool}};

    stream.json = gw_json_over_buffer(&stream.window);
    look_ahead(&stream);
    stream.json.at += gw_starts_with(stream.json.at, GW_BYTE_ORDER_MARK) ? strlen(GW_BYTE_ORDER_MARK) : 0;
    return stream;
}

bool gw_json_stream_load_value(struct gw_json_stream *stream)
{
    while (!stream->json.fault) {
        struct gw_json trial = stream->json;

        gw_json_skip(&trial);
        if (trial.fault == GW_JSON_SOUND) {
            return true;
        }
        if (trial.fault == GW_JSON_TOO_DEEP) {
            gw_json_fail_too_deep(offset_of(stream));
        }
        if (trial.fault == GW_JSON_SYNTAX || stream->drained) {
            stream->json = trial;
        } else if ((size_t)(stream->json.end - stream->json.at) > GW_MAX_EVENT_BYTES) {
            gw_json_fail_too_long(offset_of(stream));
        } else {
            slide(stream);
        }
    }
    return false;
}

bool gw_json_stream_enter(struct gw_json_stream *stream, char bracket)
{
    look_ahead(stream);
    if (gw_json_peek(&stream->json) != bracket) {
        gw_json_stream_skip(stream);
        return false;
    }
    if (++stream->json.depth > GW_JSON_MAX_DEPTH) {
        gw_json_fail_too_deep(offset_of(stream));
    }
    stream->json.at++;
    return true;
}

bool gw_json_stream_next_item(struct gw_json_stream *stream, bool first)
{
    look_ahead(stream);
    bool more = gw_json_next_item(&stream->json, first);

    stream->json.depth -= !more;
    return more;
}

bool gw_json_stream_next_key(struct gw_json_stream *stream, bool first, struct gw_slice *key)
{
    look_ahead(stream);
    bool more = gw_json_next_key(&stream->json, first, key);

    stream->json.depth -= !more;
    return more;
}

// Recurses no deeper than GW_JSON_MAX_DEPTH, and only into containers that do not fit the window.
void gw_json_stream_skip(struct gw_json_stream *stream)
{
    look_ahead(stream);
    struct gw_json trial = stream->json;
    char bracket = gw_json_peek(&trial);
    struct gw_slice key;

    gw_json_skip(&trial);
    if (trial.fault == GW_JSON_SOUND) {
        stream->json = trial;
    } else if (trial.fault == GW_JSON_SHORT && bracket == '[' && gw_json_stream_enter(stream, '[')) {
        for (bool first = true; gw_json_stream_next_item(stream, first); first = false) {
            gw_json_stream_skip(stream);
        }
    } else if (trial.fault == GW_JSON_SHORT && bracket == '{' && gw_json_stream_enter(stream, '{')) {
        for (bool first = true; gw_json_stream_next_key(stream, first, &key); first = false) {
            gw_json_stream_skip(stream);
        }
    } else if (gw_json_stream_load_value(stream)) {
        gw_json_skip(&stream->json);
    }
}
