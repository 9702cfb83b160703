// The Chrome trace JSON that JAX writes beside its XPlane. Processes are planes and threads are lines, and both are
// named before their events. It lacks the devices' properties.
#include "base/fail.h"
#include "base/hash.h"
#include "import/xla/xla.h"
#include "io/json_stream.h"

#define NS_DIGITS 3 // in a microsecond. The numbers carry floating-point noise, which rounding takes away.

// At which its writer stops, in older and in newer versions.
#define OLD_EVENT_LIMIT 1000000
#define NEW_EVENT_LIMIT 5000000

struct reader {
    struct xla_import import;
    struct gw_json_stream stream;
    struct gw_buffer unescaped[XLA_STATS + 1]; // the last is for the name
    GW_VECTOR(struct xla_plane) planes;
    GW_VECTOR(struct xla_line) lines;
    struct gw_map plane_of_pid, line_of_row;
    int64_t events;
};

struct record {
    struct gw_slice phase;
    int64_t pid, tid, duration_ns;
    struct xla_event event;
};

static struct gw_slice read_text(struct reader *reader, enum xla_stat stat)
{
    return gw_json_unescape(gw_json_string(&reader->stream.json), &reader->unescaped[stat]);
}

static void read_args(struct reader *reader, struct xla_stats *stats)
{
    struct gw_json *json = &reader->stream.json;
    struct gw_slice key;

    for (bool first = true; gw_json_next_key(json, first, &key); first = false) {
        enum xla_stat stat = xla_stat_named(key);

        if (stat == XLA_STATS) {
            gw_json_skip(json);
        } else if (gw_json_peek(json) == '"') {
            xla_set(stats, stat, (struct xla_value){GW_NULL, read_text(reader, stat)});
        } else {
            xla_set(stats, stat, (struct xla_value){.number = gw_json_any_number(json, 0)});
        }
    }
}

static void read_record(struct reader *reader, struct record *record)
{
    struct gw_json *json = &reader->stream.json;
    struct gw_slice key;

    for (bool first = true; gw_json_next_key(json, first, &key); first = false) {
        if (gw_slice_is(key, "ph")) {
            record->phase = gw_json_string(json).raw;
        } else if (gw_slice_is(key, "name")) {
            record->event.name = read_text(reader, XLA_STATS);
        } else if (gw_slice_is(key, "pid") || gw_slice_is(key, "tid")) {
            *(key.bytes[0] == 'p' ? &record->pid : &record->tid) = gw_json_any_number(json, 0);
        } else if (gw_slice_is(key, "ts") || gw_slice_is(key, "dur")) {
            *(key.bytes[0] == 't' ? &record->event.span.start_ns : &record->duration_ns) =
                gw_json_any_number(json, NS_DIGITS);
        } else if (!gw_slice_is(key, "args")) {
            gw_json_skip(json);
        } else if (gw_json_enter(json, '{')) {
            read_args(reader, &record->event.stats);
        }
    }
}

static struct xla_line *line_of(struct reader *reader, const struct record *record, struct gw_slice name)
{
    struct gw_pool *pool = reader->import.pool;
    uint32_t *index = gw_map_at(pool, &reader->line_of_row, gw_hash_pair((uint64_t)record->pid, record->tid));

    if (*index == GW_NONE) {
        uint32_t plane = gw_map_get(&reader->plane_of_pid, (uint64_t)record->pid);

        *index = (uint32_t)reader->lines.count;
        *GW_APPEND(pool, reader->lines) =
            xla_add_line(&reader->import,
                         plane == GW_NONE ? (struct xla_plane){XLA_ELSEWHERE, GW_NONE} : reader->planes.items[plane],
                         record->tid, name);
    }
    return &reader->lines.items[*index];
}

// A plane's name may follow that of its host.
static void add_plane(struct reader *reader, int64_t pid, struct gw_slice name)
{
    const char *slash = name.bytes ? memchr(name.bytes, '/', name.length) : NULL;
    struct gw_slice own = slash ? (struct gw_slice){slash, name.length - (size_t)(slash - name.bytes)} : name;

    *gw_map_at(reader->import.pool, &reader->plane_of_pid, (uint64_t)pid) = (uint32_t)reader->planes.count;
    *GW_APPEND(reader->import.pool, reader->planes) =
        xla_add_plane(&reader->import, own, &(struct xla_stats){.present = 0});
}

static void add_record(struct reader *reader, struct record *record)
{
    struct xla_event *event = &record->event;
    struct gw_slice row_name = xla_text(&event->stats, XLA_OP_PATH);

    if (gw_slice_is(record->phase, "X")) {
        struct xla_line *line = line_of(reader, record, gw_slice_of("(unnamed)"));

        event->full_name = xla_has(&event->stats, XLA_LONG_NAME) ? xla_text(&event->stats, XLA_LONG_NAME) : event->name;
        event->span.end_ns = gw_add(event->span.start_ns, record->duration_ns);
        line->events++;
        reader->events++;
        if (line->is_read) {
            xla_add_event(&reader->import, line, event);
        }
    } else if (gw_slice_is(event->name, "process_name")) {
        add_plane(reader, record->pid, row_name);
    } else if (gw_slice_is(event->name, "thread_name")) {
        line_of(reader, record, row_name);
    }
}

static void read_events(struct reader *reader)
{
    struct gw_json_stream *stream = &reader->stream;

    for (bool first = true; gw_json_stream_next_item(stream, first) && gw_json_stream_load_value(stream);
         first = false) {
        struct record record = {.event.span.start_ns = GW_NULL};

        if (gw_json_enter(&stream->json, '{')) {
            read_record(reader, &record);
        }
        if (!stream->json.fault) {
            add_record(reader, &record);
        }
    }
}

static int64_t read_jax_json(struct gw_input *input, struct gw_trace *trace)
{
    struct reader *reader = GW_NEW(input->pool, struct reader);
    struct gw_json_stream *stream = &reader->stream;
    struct gw_slice key;

    reader->import = xla_import_of(input, trace);
    reader->stream = gw_json_stream_of(input->pool, input->source);
    for (size_t i = 0; i < GW_COUNT_OF(reader->unescaped); i++) {
        reader->unescaped[i].pool = input->pool;
    }
    gw_json_stream_enter(stream, '{');
    for (bool first = true; gw_json_stream_next_key(stream, first, &key); first = false) {
        if (!gw_slice_is(key, "traceEvents")) {
            gw_json_stream_skip(stream);
        } else if (gw_json_stream_enter(stream, '[')) {
            read_events(reader);
        }
    }
    GW_EACH (line, reader->lines) {
        xla_count_line(&reader->import, line);
    }
    trace->notices[GW_TRUNCATED] = stream->json.fault == GW_JSON_SHORT;
    trace->notices[GW_DAMAGED_REST] = stream->json.fault > GW_JSON_SHORT;
    trace->notices[GW_CAPPED_EVENTS] = reader->events == OLD_EVENT_LIMIT || reader->events == NEW_EVENT_LIMIT;
    xla_finish(&reader->import);
    return GW_NULL;
}

static bool probe_jax_json(const struct gw_input *input)
{
    const char *head = input->head.bytes;

    return gw_slice_starts_with(gw_trim(input->head), "{") && gw_contains(head, "\"process_name\"") &&
           gw_contains_any(head, "/host:CPU\"|/device:GPU:|/device:TPU:") && !gw_contains(head, "\"cat\"");
}

const struct gw_importer gw_jax_json_importer = {
    {"jax-json", "XLA profiler", XLA_HOW_TO_RECORD, .records_one_machine = true, .writes_file_for_each_host = true},
    probe_jax_json,
    read_jax_json,
};
