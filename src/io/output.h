// Files that appear whole or not at all. Until gw_output_finish, the bytes are in a file with no name, so a full
// disk, a signal or a failure leaves nothing behind. Devices and pipes are written directly.
#pragma once

#include "base/text.h"

struct gw_output {
    struct gw_buffer buffer; // write here, and call gw_output_drain now and then
    const char *path, *target;
    int descriptor;
    enum {
        GW_OUTPUT_DIRECT,
        GW_OUTPUT_NAMELESS,
        GW_OUTPUT_SPOOLED
    } mode;
    void *deflater;
};

struct gw_output *gw_output_open(struct gw_pool *pool, const char *path);
// Compresses all that is written from now on with gzip.
void gw_output_compress(struct gw_output *output);
// Writes the buffer out, if it has grown large.
void gw_output_drain(struct gw_output *output);
// Appends the whole of another file.
void gw_output_copy(struct gw_output *output, int descriptor);
void gw_output_finish(struct gw_output *output);

// Makes a folder and those above it.
void gw_make_folder(struct gw_pool *pool, const char *path);
