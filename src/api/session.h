// What the files behind the public API share.
#pragma once

#include "derive/narrow.h"
#include "digest/digest.h"
#include "import/import.h"
#include "sql/sql.h"

// An input in memory: a trace's view, or else a digest.
struct gw_loaded {
    struct gw_pool *pool;
    struct gw_view *view;
    struct gw_digest *digest;
    gw_texts failures; // of inputs that a merge had to leave out
};

struct gw_session_input {
    const char *path;
    const char *name; // its path below the folder that it was found in, or its last part
    struct gw_loaded *kept;
};

struct gw_session {
    struct gw_pool *pool; // bounded by max_memory_bytes
    size_t max_memory_bytes;
    unsigned threads, flags;
    struct gw_progress progress;
    struct gw_view_options view_options;
    struct gw_narrowing narrowing;
    bool has_own_rules;
    uint64_t options_hash; // of all that changes a digest

    gw_texts files; // all that are read, the rules too
    gw_texts skipped;
    gw_texts merged; // the paths that the one input stands for, under GW_OPEN_MERGE
    GW_VECTOR(struct gw_session_input) inputs;
    bool from_folder;
    struct gw_sql *sql;
};

// Runs work(context), and turns a failure into a value.
struct gw_error *gw_guard(void (*work)(void *context), void *context);

// An option struct of any release, as one of this release.
void gw_copy_options(void *own, size_t own_size, const void *given);

// Makes one input of them all.
void gw_merge_inputs(struct gw_session *session);
void gw_refuse_input_as_output(const struct gw_session *session, const char *path);

// ---- Reading ----

// What is done with each input. It adds tables and warnings to `part`, a result of that input's own.
struct gw_task {
    void (*run)(const struct gw_task *task, struct gw_loaded *loaded, struct gw_result *part);
    // If it is set and returns true, the input needs no reading.
    bool (*run_unread)(const struct gw_task *task, struct gw_pool *pool, struct gw_result *part);
    struct gw_session *session;
    const void *context;
    unsigned needs;
    bool keep;
};

typedef GW_VECTOR(struct gw_result *) gw_parts;

// Reads the inputs, in parallel and each only for as long as the task runs. They and their warnings are added to the
// result, and their parts are returned: NULL for one that failed. Fails if all of them do.
gw_parts gw_run_on_inputs(const struct gw_task *task, struct gw_result *result);

// Runs a report, or takes its tables from a digest.
void gw_answer(const struct gw_report *report, struct gw_loaded *loaded, struct gw_request request);

// Fails for a digest.
struct gw_view *gw_view_of(const struct gw_loaded *loaded, const char *purpose);

// ---- Answering ----

// The frame of each call that returns a result.
struct gw_call {
    struct gw_session *session, *other;
    struct gw_query query;
    const char *text;
    void (*answer)(struct gw_call *call);

    struct gw_result *result;
    struct gw_pool *pool; // lives as long as the call
    const struct gw_regex *match;
};

struct gw_error *gw_make_call(struct gw_call call, const struct gw_query *query, struct gw_result **result);
