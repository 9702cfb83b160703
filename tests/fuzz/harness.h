// Gives a file to the public API, and asks for everything. Any error is a fine answer; a crash is not.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpuwhy.h"

#define HARNESS_MEMORY_BYTES (256U << 20)
#define HARNESS_PATH_BYTES 4096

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

// What a round of questions came to.
struct transcript {
    uint64_t hash;  // of all answers
    int failures;   // of questions that got no whole answer
    int64_t ops;    // by the first answer; -1 without one
    bool lost_data; // it said so
};

struct interview {
    const char *path;
    size_t variant; // spreads selections, formats, threads and the costlier questions over the inputs
    int retries;    // of a question that fails
    struct gw_session *session;
    struct gw_query query;
    struct transcript transcript;
};

static inline void hear(struct interview *interview, char byte)
{
    interview->transcript.hash = (interview->transcript.hash ^ (uint8_t)byte) * UINT64_C(0x100000001b3);
}

static inline bool succeeded(struct gw_error *error)
{
    bool sound = !error;

    gw_error_free(error);
    return sound;
}

// Returns whether there was a whole answer. With no format, it is not part of the transcript.
static inline bool take_answer(struct interview *interview, struct gw_error *error, struct gw_result **result,
                               const char *format)
{
    char *text = NULL;
    bool whole =
        succeeded(error) && !(gw_result_flags(*result) & GW_RESULT_INPUT_FAILED) &&
        (!format ||
         succeeded(gw_render(*result, &(struct gw_style){.size = sizeof(struct gw_style), .format = format}, &text)));

    for (const char *at = text; at && *at; at++) {
        hear(interview, *at);
    }
    gw_text_free(text);
    gw_result_free(*result);
    return whole;
}

static char harness_folder[HARNESS_PATH_BYTES / 2];

static inline void remove_harness_folder(void)
{
    rmdir(harness_folder);
}

static inline const char *folder_for_outputs(void)
{
    if (!*harness_folder) {
        snprintf(harness_folder, sizeof harness_folder, "%s/gpuwhy-XXXXXX",
                 getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        if (!mkdtemp(harness_folder) || atexit(remove_harness_folder)) {
            abort();
        }
    }
    return harness_folder;
}

// With an odd variant the input is given twice, so that two threads read and answer at once.
static inline bool open_input(struct interview *interview)
{
    size_t count = 1 + interview->variant % 2;
    struct gw_options options = {
        .size = sizeof options, .threads = count, .max_memory_bytes = HARNESS_MEMORY_BYTES, .flags = GW_OPEN_KEEP};

    return succeeded(gw_open((const char *[]){interview->path, interview->path}, count, &options, &interview->session));
}

static inline bool count_ops(struct interview *interview)
{
    struct gw_result *result = NULL;
    struct gw_error *error = gw_report(interview->session, "devices", NULL, &result);
    const struct gw_table *devices = error ? NULL : gw_result_find_table(result, "devices", 0);

    interview->transcript.ops = devices ? 0 : -1;
    interview->transcript.lost_data = devices && gw_result_flags(result) & GW_RESULT_LOST_DATA;
    for (size_t row = 0; row < gw_table_row_count(devices); row++) {
        interview->transcript.ops += gw_table_integer(devices, row, gw_table_find_column(devices, "ops"));
    }
    return take_answer(interview, error, &result, NULL);
}

static inline bool ask_for_reports(struct interview *interview)
{
    static const char *const formats[] = {"text", "json", "csv", "md", "html"};
    static const char *const groupings[] = {NULL, "shape", "site", "op", "family", "frame", NULL};
    struct gw_query query = interview->query;
    struct gw_result *result = NULL;

    query.by = groupings[interview->variant % 7];
    query.flags = interview->variant % 5 == 4 ? GW_QUERY_TIMELINE : 0;
    return take_answer(interview, gw_report(interview->session, "all", &query, &result), &result,
                       formats[interview->variant % 5]);
}

static inline bool ask_in_sql(struct interview *interview)
{
    const char *statement = "SELECT o.*, c.name, (SELECT count(*) FROM findings) FROM gpu_ops o LEFT JOIN calls c ON "
                            "c.correlation = o.correlation LIMIT 1000";
    struct gw_result *result = NULL;

    return take_answer(interview, gw_sql_with(interview->session, statement, &interview->query, &result), &result,
                       "csv");
}

static inline bool ask_for_diff(struct interview *interview)
{
    struct gw_result *result = NULL;

    return take_answer(interview, gw_diff(interview->session, interview->session, &interview->query, &result), &result,
                       "text");
}

static inline bool ask_for_ranks(struct interview *interview)
{
    struct gw_result *result = NULL;

    return take_answer(interview, gw_ranks(interview->session, &interview->query, &result), &result, "text");
}

static inline bool ask_for_export(struct interview *interview)
{
    static const char *const endings[] = {"json", "folded", "sqlite"};
    struct gw_result *result = NULL;
    char path[HARNESS_PATH_BYTES];

    snprintf(path, sizeof path, "%s/export.%s", folder_for_outputs(), endings[interview->variant / 13 % 3]);
    bool whole =
        take_answer(interview, gw_export_with(interview->session, path, &interview->query, &result), &result, NULL);
    FILE *file = whole ? fopen(path, "rb") : NULL;

    for (int byte; file && (byte = getc(file)) != EOF;) {
        hear(interview, (char)byte);
    }
    if (file) {
        fclose(file);
    }
    unlink(path);
    return whole;
}

static inline bool ask_through_digest(struct interview *interview)
{
    struct gw_session *digest = NULL;
    struct gw_result *result = NULL;
    char path[HARNESS_PATH_BYTES];

    snprintf(path, sizeof path, "%s%s.digest", folder_for_outputs(), strrchr(interview->path, '/'));
    bool whole = take_answer(interview, gw_digest(interview->session, folder_for_outputs(), &interview->query, &result),
                             &result, NULL) &&
                 succeeded(gw_open((const char *[]){path}, 1, NULL, &digest)) &&
                 take_answer(interview, gw_report(digest, "all", NULL, &result), &result, "json");

    gw_close(digest);
    unlink(path);
    return whole;
}

static inline bool ask(struct interview *interview, bool (*question)(struct interview *interview))
{
    for (int tries = 0; tries <= interview->retries; tries++) {
        if (question(interview)) {
            return true;
        }
        interview->transcript.failures++;
    }
    return false;
}

// Variants 0 and 1 ask every question of the whole trace.
static inline struct transcript ask_everything(const char *path, size_t variant, int retries)
{
    bool (*const costly[])(struct interview *) = {ask_in_sql, ask_for_diff, ask_for_ranks, ask_for_export,
                                                  ask_through_digest};
    struct interview interview = {path, variant, retries, .transcript.ops = -1};

    interview.query = (struct gw_query){.size = sizeof interview.query,
                                        .steps = variant % 11 == 2 ? "2" : NULL,
                                        .from = variant % 11 == 3 ? "1ms" : NULL,
                                        .within = variant % 11 == 4 ? "forward" : NULL};
    if (ask(&interview, open_input)) {
        ask(&interview, count_ops);
        ask(&interview, ask_for_reports);
        for (size_t i = 0; i < sizeof costly / sizeof *costly; i++) {
            if (variant < 2 || variant % 13 == i) {
                ask(&interview, costly[i]);
            }
        }
    }
    gw_close(interview.session);
    return interview.transcript;
}
