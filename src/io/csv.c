#include "io/csv.h"

#include <strings.h>

#include "base/fail.h"
#include "io/json_stream.h"

#define READ_BYTES (256 * GW_KIB)

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

// Passes what may come before the header: a byte order mark, Excel's "sep=;" line, and empty rows.
static struct gw_slice header_line(struct gw_slice head)
{
    const char *at = head.bytes + (gw_starts_with(head.bytes, GW_BYTE_ORDER_MARK) ? strlen(GW_BYTE_ORDER_MARK) : 0);

    while (*at) {
        size_t length = strcspn(at, "\r\n");

        if (strspn(at, ",;\t \"") < length && strncasecmp(at + (*at == '"'), "sep=", 4) != 0) {
            return (struct gw_slice){at, length};
        }
        at += length + (at[length] != '\0');
    }
    return (struct gw_slice){at, 0};
}

bool gw_csv_header_has(struct gw_slice head, const char *name)
{
    struct gw_slice line = header_line(head);
    size_t length = strlen(name);

    for (size_t i = 0; i + length <= line.length; i++) {
        if (strncasecmp(line.bytes + i, name, length) == 0 && !gw_is_alphanumeric(line.bytes[i + length])) {
            return true;
        }
    }
    return false;
}

static void read_more(struct gw_csv *csv)
{
    struct gw_buffer *window = &csv->window;
    size_t kept_bytes = window->length - csv->at;
    size_t wanted = gw_max_size(READ_BYTES, kept_bytes);

    if (kept_bytes > GW_MAX_EVENT_BYTES) {
        gw_fail(GW_ERROR_INPUT, "row %llu is longer than the limit of 64 MiB; is a quote left open?",
                (unsigned long long)csv->row + 1);
    }
    char *bytes = gw_buffer_text(window);

    memmove(bytes, bytes + csv->at, kept_bytes);
    window->length = kept_bytes;
    size_t got = gw_source_read(csv->source, gw_buffer_room(window, wanted), wanted);

    window->length += got;
    csv->drained = got < wanted;
    csv->at = 0;
    gw_buffer_text(window);
}

// A quote closes its field only where the field can end. Returns NULL if none does.
static const char *find_closing_quote(const struct gw_csv *csv, const char *at, const char *end)
{
    while ((at = memchr(at, '"', (size_t)(end - at)))) {
        const char *next = at + 1 + strspn(at + 1, " ");

        if (next == end || *next == csv->separator || is_line_end(*next)) {
            return at;
        }
        at += at[1] == '"' ? 2 : 1;
    }
    return NULL;
}

// Returns the place of the byte that ends the field. Its slice keeps the opening quote, if there is one.
static const char *scan_field(struct gw_csv *csv, const char *at, const char *end)
{
    const char *start = at + strspn(at, " ");
    const char *stop = NULL;

    at = start;
    if (*start == '"') {
        stop = find_closing_quote(csv, start + 1, end);
        csv->unclosed = !stop;
        at = stop ? stop : end;
    }
    while (at < end && *at != csv->separator && !is_line_end(*at)) {
        at++;
    }
    *GW_APPEND(csv->pool, csv->fields) = (struct gw_slice){start, (size_t)((stop ? stop : at) - start)};
    return at;
}

// Undoes quoting in place.
static struct gw_slice unquote(struct gw_slice field)
{
    if (field.length == 0 || field.bytes[0] != '"') {
        return gw_trim(field);
    }
    char *bytes = (char *)field.bytes + 1;
    size_t length = field.length - 1;
    size_t kept = 0;

    if (!memchr(bytes, '"', length)) {
        return (struct gw_slice){bytes, length};
    }
    for (size_t i = 0; i < length; i++) {
        bytes[kept++] = bytes[i];
        i += bytes[i] == '"' && i + 1 < length && bytes[i + 1] == '"';
    }
    return (struct gw_slice){bytes, kept};
}

// Returns false if the row may go on beyond the window.
static bool scan_row(struct gw_csv *csv)
{
    const char *end = csv->window.bytes + csv->window.length;
    const char *at = csv->window.bytes + csv->at;

    csv->fields.count = 0;
    csv->unclosed = false;
    at = scan_field(csv, at, end);
    while (at < end && *at == csv->separator) {
        at = scan_field(csv, at + 1, end);
    }
    if (end - at < 2 && !csv->drained) {
        return false;
    }
    csv->unfinished = at == end;
    csv->zeroed = memchr(csv->window.bytes + csv->at, '\0', (size_t)(at - csv->window.bytes) - csv->at);
    at += at == end ? 0 : at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    csv->at = (size_t)(at - csv->window.bytes);
    csv->row++;
    return true;
}

bool gw_csv_next(struct gw_csv *csv)
{
    while (csv->at < csv->window.length || !csv->drained) {
        size_t content_bytes = 0;

        if (!scan_row(csv)) {
            read_more(csv);
            continue;
        }
        GW_EACH (field, csv->fields) {
            *field = unquote(*field);
            content_bytes += field->length;
        }
        if (content_bytes > 0 || csv->unclosed) {
            return true;
        }
    }
    csv->fields.count = 0;
    return false;
}

struct gw_csv *gw_csv_open(struct gw_pool *pool, struct gw_source *source)
{
    struct gw_csv *csv = GW_NEW(pool, struct gw_csv);
    struct gw_slice head = gw_source_head(source);
    struct gw_slice line = header_line(head);
    size_t first_separator = strcspn(line.bytes, ",;\t");

    *csv = (struct gw_csv){.pool = pool, .source = source, .window = {.pool = pool}};
    csv->separator = (char)(first_separator < line.length ? line.bytes[first_separator] : ',');
    read_more(csv);
    csv->at = (size_t)(line.bytes - head.bytes);
    gw_csv_next(csv);
    GW_EACH (field, csv->fields) {
        struct gw_slice name = gw_trim(*field);

        *GW_APPEND(pool, csv->header) = gw_copy_bytes(pool, name.bytes, name.length);
    }
    return csv;
}

size_t gw_csv_column(const struct gw_csv *csv, const char *name)
{
    GW_EACH (title, csv->header) {
        if (strcasecmp(*title, name) == 0) {
            return GW_INDEX_OF(csv->header, title);
        }
    }
    return SIZE_MAX;
}
