// Gives bytes to the public API as a file, and asks for everything. Any error is a fine answer; a crash is not.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpuwhy.h"

#define HARNESS_MEMORY_BYTES (256U << 20)

struct memory_file {
    int descriptor;
    char path[40];
};

static inline struct memory_file memory_file_of(const void *bytes, size_t length)
{
    struct memory_file file = {.descriptor = memfd_create("input", 0)};

    if (file.descriptor < 0 || write(file.descriptor, bytes, length) != (ssize_t)length) {
        abort();
    }
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

// Returns whether there was a result.
static inline bool render_and_free(struct gw_error *error, struct gw_result **result, const char *format)
{
    bool answered = !error;
    char *text = NULL;

    gw_error_free(error);
    if (answered) {
        gw_error_free(gw_render(*result, &(struct gw_style){.size = sizeof(struct gw_style), .format = format}, &text));
        gw_text_free(text);
        gw_result_free(*result);
    }
    return answered;
}

// `variant` spreads the costlier questions and the formats over the inputs.
static inline bool ask_everything(const char *path, size_t variant)
{
    static const char *const formats[] = {"text", "json", "csv", "md", "html"};
    static const char *const groupings[] = {NULL, "shape", "site", "op", "family", "frame", NULL};
    struct gw_options options = {.size = sizeof options,
                                 .threads = 1,
                                 .max_memory_bytes = HARNESS_MEMORY_BYTES,
                                 .flags = GW_OPEN_KEEP,
                                 .steps = variant % 11 == 1 ? "2" : NULL,
                                 .from = variant % 11 == 2 ? "1ms" : NULL,
                                 .within = variant % 11 == 3 ? "forward" : NULL};
    struct gw_query query = {
        .size = sizeof query, .by = groupings[variant % 7], .flags = variant % 5 == 4 ? GW_QUERY_TIMELINE : 0};
    struct gw_session *session = NULL;
    struct gw_result *result = NULL;

    gw_error_free(gw_open(&path, 1, &options, &session));
    bool answered =
        session && render_and_free(gw_report(session, "all", &query, &result), &result, formats[variant % 5]);

    if (session && variant % 3 == 0) {
        render_and_free(gw_diff(session, session, NULL, &result), &result, "text");
        render_and_free(gw_ranks(session, NULL, &result), &result, "text");
    }
    gw_close(session);
    return answered;
}

static inline bool ask_everything_of_bytes(const void *bytes, size_t length)
{
    struct memory_file file = memory_file_of(bytes, length);
    bool answered = ask_everything(file.path, length);

    close(file.descriptor);
    return answered;
}
