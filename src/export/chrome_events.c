#include "export/chrome.h"
#include "render/render.h"

void chrome_put_number(struct gw_buffer *out, const char *key, int64_t value)
{
    if (value != GW_NULL) {
        gw_put(out, out->bytes[out->length - 1] == '{' ? "\"" : ",\"");
        gw_put(out, key);
        gw_put(out, "\":");
        gw_put_integer(out, value);
    }
}

void chrome_put_text(struct gw_buffer *out, const char *key, const char *text)
{
    if (text) {
        gw_put(out, out->bytes[out->length - 1] == '{' ? "\"" : ",\"");
        gw_put(out, key);
        gw_put(out, "\":");
        gw_put_json_string(out, text);
    }
}

static void put_microseconds(struct gw_buffer *out, const char *key, int64_t ns)
{
    chrome_put_number(out, key, ns / GW_US);
    gw_put_bytes(out, (char[]){'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10), (char)('0' + ns % 10)}, 4);
}

void chrome_begin_event(struct chrome_writer *writer, const char *phase, const char *category, const char *name,
                        struct chrome_track track, struct gw_span span)
{
    struct gw_buffer *out = writer->out;

    gw_put(out, writer->events++ ? ",\n{" : "\n{");
    chrome_put_text(out, "ph", phase);
    chrome_put_text(out, "cat", category);
    chrome_put_text(out, "name", name);
    chrome_put_number(out, "pid", track.pid);
    chrome_put_number(out, "tid", track.tid);
    put_microseconds(out, "ts", span.start_ns + writer->shift_ns);
    if (*phase == 'X') {
        put_microseconds(out, "dur", gw_length_ns(span));
    } else if (*phase == 's' || *phase == 'f') {
        chrome_put_number(out, "id", writer->arrows);
        chrome_put_text(out, "bp", *phase == 'f' ? "e" : NULL);
    } else if (*phase == 'i') {
        chrome_put_text(out, "s", "t");
    }
    gw_put(out, ",\"args\":{");
}

void chrome_end_event(const struct chrome_writer *writer)
{
    gw_put(writer->out, "}}");
    gw_output_drain(writer->output);
}

void chrome_name_track(struct chrome_writer *writer, const char *what, struct chrome_track track, const char *name)
{
    chrome_begin_event(writer, "M", NULL, what, track, (struct gw_span){-writer->shift_ns, 0});
    chrome_put_text(writer->out, "name", name);
    chrome_end_event(writer);
}

struct chrome_track chrome_track_of(const struct chrome_writer *writer, uint32_t index)
{
    const struct gw_thread *thread = &writer->trace->threads.items[index];

    return (struct chrome_track){writer->pids[thread->process],
                                 thread->tid < 0 ? CHROME_FIRST_SPARE_PID + index : thread->tid};
}

const char *chrome_label_of(const struct chrome_writer *writer, uint32_t process, const char *what)
{
    int64_t rank = writer->trace->processes.items[process].rank;

    return rank == GW_NULL ? what : gw_format(writer->pool, "rank %lld: %s", (long long)rank, what);
}
