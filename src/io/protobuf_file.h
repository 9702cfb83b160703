// Protobuf of any length, through a window of bounded size. Fields that are passed over are never read.
#pragma once

#include "io/protobuf.h"
#include "io/source.h"

struct gw_proto_file {
    struct gw_source *source;
    int descriptor;
    struct gw_buffer window;
    uint64_t window_start, size;
};

// The bytes of a field, or what is left of them.
struct gw_proto_extent {
    uint64_t start, end;
};

struct gw_proto_item {
    uint32_t number;
    int64_t value; // GW_NULL in a field of bytes
    struct gw_proto_extent extent;
};

struct gw_proto_file gw_proto_file_of(struct gw_pool *pool, struct gw_source *source);

// Takes a field from the front of `rest`.
bool gw_proto_file_next(struct gw_proto_file *file, struct gw_proto_extent *rest, struct gw_proto_item *item);

// Valid until the next call with this file.
struct gw_slice gw_proto_file_load(struct gw_proto_file *file, struct gw_proto_extent extent);

// For telling formats apart, so it never fails. If `head` begins with a field of bytes that has this number, gives
// as many of them as it holds; else NULL bytes.
struct gw_slice gw_proto_peek(struct gw_slice head, uint32_t number);
