// The parts of the Kineto importer. scan.c and parse.c turn the text of events into a batch, on any
// thread; commit.c moves batches into the trace, in file order; kineto.c cuts the file up and drives them.
#pragma once

#include "import/import.h"
#include "io/json_fields.h"

enum kineto_kind {
    KINETO_IGNORED,
    KINETO_KERNEL,
    KINETO_COPY,
    KINETO_FILL,
    KINETO_GRAPH,
    KINETO_CALL,
    KINETO_OPERATOR,
    KINETO_FRAME,
    KINETO_RANGE,
    KINETO_MARK,
    KINETO_MEMORY,
    KINETO_WAIT,
    KINETO_LOADING,
    KINETO_THREAD_NAME,
    KINETO_FOREIGN,
};

_Static_assert(KINETO_COPY - KINETO_KERNEL == GW_COPY && KINETO_FILL - KINETO_KERNEL == GW_FILL &&
                   KINETO_GRAPH - KINETO_KERNEL == GW_GRAPH,
               "the kinds of op are in the model's order");

// A host thread, or for ops a device.
struct kineto_row {
    int64_t pid, id;
};

// Its ids belong to the parser that made it.
struct kineto_event {
    int64_t start_ns, end_ns;
    int64_t link; // a correlation id, or an operator's sequence number
    uint32_t name, row;
    uint32_t
        detail; // of an op or a HIP call: its work; of an operator: its inputs; else an index into `memory` or `waits`
    uint32_t node;
    uint8_t kind;
    bool flag; // an op is in a graph; a range is a library's
};

// Ids that only one parser knows, and the trace's id for each that has been committed.
struct kineto_ids {
    struct gw_intern set;
    gw_indexes committed;
};

struct kineto_category {
    uint32_t name;
    enum kineto_kind kind;
    bool legacy;
    int64_t in_batch, total;
};

struct kineto_parser {
    struct gw_pool *pool;
    bool keep_shapes;
    struct gw_fields event_fields, arg_fields;
    struct gw_buffer scratch;
    struct kineto_ids texts, call_names, works, inputs, threads, devices;
    struct gw_intern category_names;
    GW_VECTOR(struct kineto_category) categories;
    uint32_t recent_categories[64];
    struct kineto_row last_thread;
    uint32_t last_thread_id;

    // The batch.
    GW_VECTOR(struct kineto_event) events;
    GW_VECTOR(struct gw_memory_event) memory;
    GW_VECTOR(struct gw_wait) waits;
    int64_t notices[GW_NOTICE_KINDS];
    bool saw_shapes;
};

struct kineto_parser *kineto_parser_new(struct gw_pool *pool, unsigned needs);
void kineto_clear_batch(struct kineto_parser *parser);

// Adds the event at the cursor to the batch. After a fault it adds nothing, and returns false.
bool kineto_parse_event(struct kineto_parser *parser, struct gw_json *json);

struct kineto_gpu {
    int64_t pid, number;
    struct gw_gpu gpu;
};

struct kineto_wait {
    struct gw_wait wait;
    uint32_t device;
};

// What must wait for the end of the file.
struct kineto_import {
    struct gw_pool *pool;
    struct gw_trace *trace;
    GW_VECTOR(struct kineto_gpu) gpus;
    int64_t rank, base_time_ns;
    gw_spans loading;
    GW_VECTOR(struct kineto_wait) waits;
    GW_VECTOR(struct kineto_event) hip_calls; // those that say more about their op than the op does
    struct gw_map hip_call_of_correlation;
    int64_t uncategorized, categorized;
};

void kineto_commit_batch(struct kineto_import *import, struct kineto_parser *parser);
void kineto_count_categories(struct kineto_import *import, const struct kineto_parser *parser);
// Reads the value of a top-level key.
void kineto_read_metadata(struct kineto_import *import, struct gw_slice key, struct gw_json *json);
void kineto_finish(struct kineto_import *import);
