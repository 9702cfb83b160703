// A parser's ids become the trace's in file order, so the trace is the same however the file was cut up.
#include "import/kineto/batch.h"

// The place of the trace's id, which is GW_NONE the first time.
static inline uint32_t *committed(struct gw_pool *pool, struct kineto_ids *ids, uint32_t id)
{
    while (id >= ids->committed.count) {
        *GW_APPEND(pool, ids->committed) = GW_NONE;
    }
    return &ids->committed.items[id];
}

static struct gw_slice local_text(const struct kineto_parser *parser, uint32_t id)
{
    return id == GW_NONE ? (struct gw_slice){0} : gw_slice_of(gw_interned(&parser->texts.set, id));
}

static inline uint32_t commit_name(struct gw_trace *trace, struct kineto_parser *parser, uint32_t id, bool of_call)
{
    if (id == GW_NONE) {
        return gw_add_name(trace, (struct gw_slice){0});
    }
    uint32_t *name = committed(parser->pool, of_call ? &parser->call_names : &parser->texts, id);

    if (*name == GW_NONE) {
        *name = (of_call ? gw_add_call_name : gw_add_name)(trace, local_text(parser, id));
    }
    return *name;
}

// A JSON array without its white space, which depends on who saved the file.
static uint32_t commit_list(struct gw_trace *trace, struct kineto_parser *parser, uint32_t id)
{
    struct gw_slice list = local_text(parser, id);
    bool quoted = false;

    if (list.length == 0 || list.bytes[0] != '[') {
        return GW_NONE;
    }
    parser->scratch.length = 0;
    for (const char *at = list.bytes; *at; at++) {
        quoted ^= *at == '"';
        if (quoted && *at == '\\' && at[1]) {
            gw_put_char(&parser->scratch, *at++);
        }
        if (quoted || !gw_is_space(*at)) {
            gw_put_char(&parser->scratch, *at);
        }
    }
    return gw_add_text(trace, (struct gw_slice){parser->scratch.bytes, parser->scratch.length});
}

static uint32_t commit_inputs(struct gw_trace *trace, struct kineto_parser *parser, uint32_t id)
{
    if (id == GW_NONE) {
        return GW_NONE;
    }
    uint32_t *index = committed(parser->pool, &parser->inputs, id);

    if (*index == GW_NONE) {
        struct gw_inputs inputs = *(const struct gw_inputs *)gw_interned(&parser->inputs.set, id);

        inputs.shapes = commit_list(trace, parser, inputs.shapes);
        inputs.types = commit_list(trace, parser, inputs.types);
        inputs.values = commit_list(trace, parser, inputs.values);
        inputs.stack = gw_add_text(trace, local_text(parser, inputs.stack));
        *index = gw_intern(trace->pool, &trace->inputs, &inputs, sizeof inputs);
    }
    return *index;
}

static uint32_t commit_work(struct gw_trace *trace, struct kineto_parser *parser, uint32_t id)
{
    uint32_t *index = committed(parser->pool, &parser->works, id);

    if (*index == GW_NONE) {
        struct gw_work work = *(const struct gw_work *)gw_interned(&parser->works.set, id);

        work.collective = gw_add_text(trace, local_text(parser, work.collective));
        work.group = gw_add_text(trace, local_text(parser, work.group));
        *index = gw_add_work(trace, &work);
    }
    return *index;
}

static uint32_t process_of(struct gw_trace *trace, int64_t pid)
{
    return gw_add_process(trace, pid, pid < 0 ? GW_NULL : pid);
}

static inline uint32_t commit_row(struct gw_trace *trace, struct kineto_parser *parser, uint32_t id, bool of_device)
{
    struct kineto_ids *ids = of_device ? &parser->devices : &parser->threads;
    uint32_t *index = committed(parser->pool, ids, id);

    if (*index == GW_NONE) {
        const struct kineto_row *row = gw_interned(&ids->set, id);

        *index = of_device ? gw_add_device(trace, process_of(trace, row->pid), row->id < 0 ? GW_NULL : row->id)
                           : gw_add_thread(trace, process_of(trace, row->pid), row->id);
    }
    return *index;
}

static void commit_op(struct gw_trace *trace, struct kineto_parser *parser, const struct kineto_event *event)
{
    struct gw_op op = {
        .start_ns = event->start_ns,
        .end_ns = event->end_ns,
        .correlation = event->link,
        .name = commit_name(trace, parser, event->name, false),
        .kind = (uint8_t)(GW_KERNEL + (event->kind - KINETO_KERNEL)),
        .node = event->node,
        .has_node = event->flag,
    };

    op.work = commit_work(trace, parser, event->detail);
    gw_add_op(trace, commit_row(trace, parser, event->row, true), &op);
}

static void remember_hip_call(struct kineto_import *import, struct kineto_event call)
{
    *gw_map_at(import->pool, &import->hip_call_of_correlation, (uint64_t)call.link) = (uint32_t)import->hip_calls.count;
    *GW_APPEND(import->pool, import->hip_calls) = call;
}

static void commit_host_event(struct kineto_import *import, struct kineto_parser *parser, struct kineto_event event)
{
    struct gw_trace *trace = import->trace;
    struct gw_span span = {event.start_ns, event.end_ns};
    uint32_t thread = commit_row(trace, parser, event.row, false);
    struct gw_interval interval = {event.start_ns, event.end_ns, .correlation = 0};

    interval.name = event.name = commit_name(trace, parser, event.name, event.kind == KINETO_CALL);
    switch (event.kind) {
    case KINETO_CALL:
        gw_add_call(trace, thread, span, event.name, event.link);
        if (event.detail != GW_NONE && event.link != GW_NULL) {
            event.detail = commit_work(trace, parser, event.detail);
            remember_hip_call(import, event);
        }
        break;
    case KINETO_OPERATOR:
        interval.inputs = commit_inputs(trace, parser, event.detail);
        interval.sequence = event.link < 0 ? GW_NONE : (uint32_t)event.link;
        gw_add_interval(trace, thread, GW_OPERATOR, interval);
        break;
    case KINETO_FRAME:
        gw_add_interval(trace, thread, GW_FRAME, interval);
        break;
    case KINETO_RANGE:
        gw_add_range(trace, thread, span, event.name, event.flag);
        break;
    case KINETO_MARK:
        gw_add_mark(trace, thread, event.start_ns, event.name);
        break;
    case KINETO_MEMORY:
        parser->memory.items[event.detail].thread = thread;
        parser->memory.items[event.detail].process = trace->threads.items[thread].process;
        gw_add_memory_event(trace, parser->memory.items[event.detail]);
        break;
    default:
        trace->threads.items[thread].name = event.name;
    }
}

void kineto_commit_batch(struct kineto_import *import, struct kineto_parser *parser)
{
    GW_EACH (event, parser->events) {
        if (event->kind <= KINETO_GRAPH) {
            commit_op(import->trace, parser, event);
        } else if (event->kind == KINETO_WAIT) {
            uint32_t device = commit_row(import->trace, parser, event->row, true);

            *GW_APPEND(import->pool, import->waits) = (struct kineto_wait){parser->waits.items[event->detail], device};
        } else if (event->kind == KINETO_LOADING) {
            *GW_APPEND(import->pool, import->loading) = (struct gw_span){event->start_ns, event->end_ns};
        } else {
            commit_host_event(import, parser, *event);
        }
    }
    GW_EACH (category, parser->categories) {
        category->total += category->in_batch;
    }
    for (int notice = 0; notice < GW_NOTICE_KINDS; notice++) {
        import->trace->notices[notice] += parser->notices[notice];
    }
    if (parser->saw_shapes) {
        gw_set_recorded(import->trace, GW_RECORD_SHAPES);
    }
    kineto_clear_batch(parser);
}

void kineto_count_categories(struct kineto_import *import, const struct kineto_parser *parser)
{
    GW_EACH (category, parser->categories) {
        const char *name = gw_interned(&parser->category_names, category->name);
        bool known = category->kind != KINETO_IGNORED || gw_is_any(name, "Trace|cpu_instant_event|cuda_profiler_range");

        gw_count_events(import->trace, name, category->total);
        *(known ? &import->categorized : &import->uncategorized) += gw_equal(name, "(metadata)") ? 0 : category->total;
    }
}
