#include "io/protobuf_file.h"

#include <unistd.h>

#include "base/fail.h"
#include "io/files.h"

#define WINDOW_BYTES (64 * GW_KIB)
#define MAX_RECORD_BYTES (64 * GW_MIB)
#define MAX_HEADER_BYTES 20 // two varints

struct gw_proto_file gw_proto_file_of(struct gw_pool *pool, struct gw_source *source)
{
    int descriptor = gw_source_as_file(source);

    return (struct gw_proto_file){source, descriptor, {.pool = pool}, .size = (uint64_t)lseek(descriptor, 0, SEEK_END)};
}

static void move_window(struct gw_proto_file *file, struct gw_proto_extent extent)
{
    size_t size = gw_min_size(gw_max_size(extent.end - extent.start, WINDOW_BYTES), file->size - extent.start);

    if (size > MAX_RECORD_BYTES) {
        gw_fail(GW_ERROR_INPUT, "has a record at byte %llu that is larger than the limit of 64 MiB",
                (unsigned long long)extent.start);
    }
    file->window.length = 0;
    gw_read_at(file->descriptor, gw_buffer_room(&file->window, size), size, extent.start);
    file->window.length = size;
    file->window_start = extent.start;
    gw_source_report_progress(file->source, (double)extent.start / (double)gw_max_size(file->size, 1));
}

struct gw_slice gw_proto_file_load(struct gw_proto_file *file, struct gw_proto_extent extent)
{
    if (!file->window.bytes || extent.start < file->window_start ||
        extent.end > file->window_start + file->window.length) {
        move_window(file, extent);
    }
    return (struct gw_slice){file->window.bytes + (extent.start - file->window_start), extent.end - extent.start};
}

bool gw_proto_file_next(struct gw_proto_file *file, struct gw_proto_extent *rest, struct gw_proto_item *item)
{
    if (rest->start == rest->end) {
        return false;
    }
    uint64_t header_end = gw_min_size(rest->start + MAX_HEADER_BYTES, rest->end);
    struct gw_slice header = gw_proto_file_load(file, (struct gw_proto_extent){rest->start, header_end});
    struct gw_proto_field field = {.value = GW_NULL};
    uint64_t length = 0;

    if ((header.bytes[0] & 7) == GW_WIRE_BYTES) {
        field.number = (uint32_t)(gw_proto_varint(&header) >> 3);
        length = gw_proto_varint(&header);
    } else {
        gw_proto_next(&header, &field);
    }
    uint64_t start = header_end - header.length;

    if (length > rest->end - start) {
        gw_fail(GW_ERROR_INPUT,
                rest->end == file->size ? "is cut short inside the record at byte %llu; copy or record it again"
                                        : "is damaged: the record at byte %llu claims more bytes than there are",
                (unsigned long long)rest->start);
    }
    *item = (struct gw_proto_item){field.number, field.value, {start, start + length}};
    rest->start = start + length;
    return true;
}

struct gw_slice gw_proto_peek(struct gw_slice head, uint32_t number)
{
    uint64_t length = 0;

    for (size_t i = 1; i < gw_min_size(head.length, 6) && (uint8_t)head.bytes[0] == (number << 3 | GW_WIRE_BYTES);
         i++) {
        length |= (uint64_t)(head.bytes[i] & 0x7F) << (7 * (i - 1));
        if (!(head.bytes[i] & 0x80)) {
            return (struct gw_slice){head.bytes + i + 1, gw_min_size(length, head.length - i - 1)};
        }
    }
    return (struct gw_slice){0};
}
