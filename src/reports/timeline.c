// What the HTML page draws. A small trace goes in whole. Of a large one the page gets an overview, and full detail
// in a few windows: a typical step, and the places that the findings point at.
#include "derive/blame.h"
#include "derive/names.h"
#include "reports/findings.h"

#define MAX_BLOCKS 60000
#define OVERVIEW_BINS 1200
#define MAX_DEVICES 8
#define MAX_THREADS 4
#define MAX_DEPTH 4
#define MAX_STREAMS 12
#define MAX_WINDOWS 8
#define MAX_LABEL_BYTES 120

// Rows are many and alike, so each lane's blocks are packed as text: start since the last, duration, label.
struct lane {
    const char *lane, *kind, *blocks;
    struct gw_buffer text;
    int64_t last_start_ns;
};

#define ROW struct lane
static const struct gw_column lane_columns[] = {GW_COLUMN(lane), GW_COLUMN(kind), GW_COLUMN(blocks)};
static const struct gw_table_spec lanes_table = GW_TABLE("timeline_lanes", NULL, GW_UNSEEN, 0, lane_columns);
#undef ROW

struct label {
    const char *text, *group;
};

#define ROW struct label
static const struct gw_column label_columns[] = {GW_COLUMN(text), GW_COLUMN(group)};
static const struct gw_table_spec labels_table = GW_TABLE("timeline_labels", NULL, GW_UNSEEN, 0, label_columns);
#undef ROW

struct window {
    int64_t start_ns, end_ns;
    const char *what;
};

#define ROW struct window
static const struct gw_column window_columns[] = {GW_COLUMN(start_ns), GW_COLUMN(end_ns), GW_COLUMN(what)};
static const struct gw_table_spec windows_table = GW_TABLE("timeline_windows", NULL, GW_UNSEEN, 0, window_columns);

struct drawing {
    const struct gw_request *request;
    GW_VECTOR(struct lane) lanes;
    GW_VECTOR(struct label) labels;
    GW_VECTOR(struct window) windows;
    struct gw_map label_of_key;
    struct gw_cover detail;
    int64_t blocks_left, left_out;
};

static const char *cut(struct gw_pool *pool, const char *text)
{
    return strlen(text) > MAX_LABEL_BYTES ? gw_format(pool, "%.*s…", MAX_LABEL_BYTES, text) : text;
}

enum label_kind {
    OP_LABEL,
    HOST_LABEL,
    IDLE_LABEL
};

// The label's number. Its text and group are only worked out the first time.
#define LABEL(drawing, kind, id, ...)                                                                    \
    label_number(drawing, GW_GROUP((drawing)->request->pool, (drawing)->label_of_key, (drawing)->labels, \
                                   (uint64_t)(kind) << 60 ^ (id), __VA_ARGS__))

static int64_t label_number(const struct drawing *drawing, const struct label *label)
{
    return GW_INDEX_OF(drawing->labels, label);
}

static struct lane *add_lane(struct drawing *drawing, const char *name, const char *kind)
{
    struct lane *lane = GW_APPEND(drawing->request->pool, drawing->lanes);

    *lane = (struct lane){name, kind, .text = {.pool = drawing->request->pool}};
    return lane;
}

static bool takes(struct drawing *drawing, struct gw_span span)
{
    bool taken = drawing->blocks_left > 0 &&
                 gw_covered_ns(&drawing->detail, (struct gw_span){span.start_ns, span.end_ns + 1}) > 0;

    drawing->blocks_left -= taken;
    drawing->left_out += !taken;
    return taken;
}

static void draw(struct lane *lane, struct gw_span span, int64_t label)
{
    gw_putf(&lane->text, "%lld,%lld,%lld;", (long long)(span.start_ns - lane->last_start_ns),
            (long long)gw_length_ns(span), (long long)label);
    lane->last_start_ns = span.start_ns;
}

// For each bin, the thousandths of it that were busy and that were idle for each cause.
static void draw_overview(struct drawing *drawing, struct gw_gpu_view *gpu, const char *name)
{
    const struct gw_request *request = drawing->request;
    const struct gw_timeline *timeline = gw_timeline_of(gpu);
    struct gw_span time = drawing->windows.items[0].start_ns < drawing->windows.items[0].end_ns
                              ? GW_SPAN_OF(drawing->windows.items)
                              : (struct gw_span){0, 1};
    int64_t bin_ns = gw_length_ns(time) / OVERVIEW_BINS + 1;
    struct gw_cover busy = gw_cover_of(request->pool, gw_busy_spans(request->pool, gpu));
    struct lane *lane = add_lane(drawing, name, "overview");
    size_t first_gap = 0;

    gw_putf(&lane->text, "%lld,%lld;", (long long)time.start_ns, (long long)bin_ns);
    for (struct gw_span bin = {time.start_ns, time.start_ns + bin_ns}; bin.start_ns < time.end_ns;
         bin = (struct gw_span){bin.end_ns, bin.end_ns + bin_ns}) {
        int64_t cause_ns[GW_CAUSES] = {0};

        for (size_t i = first_gap; i < timeline->gaps.count && timeline->gaps.items[i].start_ns < bin.end_ns; i++) {
            struct gw_span parts[GW_CAUSES];

            gw_split_gap(request->facts, &timeline->gaps.items[i], parts);
            for (int cause = 0; cause < GW_CAUSES; cause++) {
                cause_ns[cause] += gw_length_ns(gw_clip(parts[cause], bin));
            }
            first_gap = i;
        }
        gw_put_integer(&lane->text, 1000 * gw_covered_ns(&busy, bin) / bin_ns);
        for (int cause = 0; cause < GW_CAUSES; cause++) {
            gw_putf(&lane->text, ",%lld", (long long)(1000 * cause_ns[cause] / bin_ns));
        }
        gw_put_char(&lane->text, ';');
    }
}

static void draw_ops(struct drawing *drawing, struct gw_gpu_view *gpu)
{
    const struct gw_request *request = drawing->request;
    struct gw_map lane_of_stream = {0};

    GW_EACH_OP (op, gpu) {
        if (!takes(drawing, GW_SPAN_OF(op))) {
            continue;
        }
        int64_t stream = gw_stream_of(gw_work_of(request->trace, op));

        stream = lane_of_stream.count < MAX_STREAMS || gw_map_get(&lane_of_stream, (uint64_t)stream) != GW_NONE
                     ? stream
                     : GW_NULL;
        uint32_t *lane = gw_map_at(request->pool, &lane_of_stream, (uint64_t)stream);

        if (*lane == GW_NONE) {
            *lane = (uint32_t)drawing->lanes.count;
            add_lane(drawing,
                     stream == GW_NULL ? "other streams" : gw_format(request->pool, "stream %lld", (long long)stream),
                     "stream");
        }
        int64_t label =
            LABEL(drawing, OP_LABEL, op->name, gw_short_name(request->pool, gw_text(request->trace, op->name)),
                  gw_category_text(request->facts, op));

        draw(&drawing->lanes.items[*lane], gw_shown_span(gpu, op), label);
    }
}

static void draw_gaps(struct drawing *drawing, struct gw_gpu_view *gpu)
{
    const struct gw_request *request = drawing->request;
    struct lane *lane = add_lane(drawing, "idle", "idle");

    GW_EACH (gap, gw_timeline_of(gpu)->gaps) {
        if (!takes(drawing, GW_SPAN_OF(gap))) {
            continue;
        }
        struct gw_span parts[GW_CAUSES];

        gw_split_gap(request->facts, gap, parts);
        for (enum gw_cause cause = GW_HOST; cause < GW_CAUSES; cause++) {
            struct gw_gap part = *gap;

            part.start_ns = parts[cause].start_ns;
            part.end_ns = parts[cause].end_ns;
            if (GW_DURATION(&part) > 0) {
                struct gw_site_time main = gw_main_site_of(request->facts, request->pool, &part);
                const char *site = gw_site_text(request->facts, main.site);

                draw(lane, parts[cause],
                     LABEL(drawing, IDLE_LABEL, gw_pair(main.reason, main.site),
                           gw_format(request->pool, "%s%s%s", gw_reason_name(main.reason), site ? " at " : "",
                                     site ? cut(request->pool, site) : ""),
                           gw_format(request->pool, "idle: %s", gw_cause_name(cause))));
            }
        }
    }
}

static void draw_intervals(struct drawing *drawing, const struct gw_thread *thread, enum gw_interval_kind kind,
                           size_t levels)
{
    const char *plural = gw_interval_kind_text(kind)->plural;
    const struct gw_request *request = drawing->request;
    const gw_intervals *intervals = &thread->intervals[kind];
    uint8_t *depths = GW_NEW_ARRAY(request->pool, uint8_t, intervals->count);
    size_t first_lane = drawing->lanes.count;

    GW_EACH (interval, *intervals) {
        size_t depth = interval->parent == GW_NONE ? 0 : gw_min_size(depths[interval->parent] + 1U, levels);

        depths[GW_INDEX_OF(*intervals, interval)] = (uint8_t)depth;
        if (depth < levels && takes(drawing, GW_SPAN_OF(interval))) {
            while (drawing->lanes.count <= first_lane + depth) {
                add_lane(drawing,
                         drawing->lanes.count == first_lane
                             ? gw_format(request->pool, "%s, thread %lld", plural, (long long)gw_max(thread->tid, 0))
                             : "",
                         "host");
            }
            int64_t label = LABEL(drawing, HOST_LABEL, interval->name,
                                  cut(request->pool, gw_text(request->trace, interval->name)), plural);

            draw(&drawing->lanes.items[first_lane + depth], GW_SPAN_OF(interval), label);
        }
    }
}

static void draw_host(struct drawing *drawing)
{
    const struct gw_trace *trace = drawing->request->trace;
    gw_leaders busiest = {0};

    GW_EACH (thread, trace->threads) {
        size_t events = thread->intervals[GW_CALL].count + thread->intervals[GW_OPERATOR].count +
                        100 * thread->intervals[GW_RANGE].count;

        gw_offer(drawing->request->pool, &busiest, MAX_THREADS, (struct gw_leader){(int64_t)events, .item = thread});
    }
    GW_EACH (leader, busiest) {
        draw_intervals(drawing, leader->item, GW_RANGE, MAX_DEPTH);
        draw_intervals(drawing, leader->item, GW_OPERATOR, 1);
        draw_intervals(drawing, leader->item, GW_CALL, 1);
    }
}

// From the start of a place, as much as holds a window's share of ops; and a little before it.
static void add_window(struct drawing *drawing, struct gw_span place, const char *what, size_t max_ops)
{
    const struct gw_device *device = drawing->request->view->gpus.items[0].device;
    size_t first = GW_COUNT_UP_TO(device->ops, place.start_ns);
    size_t last = gw_min_size(GW_COUNT_UP_TO(device->ops, place.end_ns) + max_ops / 8, first + max_ops);

    first -= gw_min_size(first, max_ops / 8);
    if (drawing->windows.count <= MAX_WINDOWS && device->ops.count > 0) {
        *GW_APPEND(drawing->request->pool, drawing->windows) = (struct window){
            gw_min(place.start_ns, device->ops.items[gw_min_size(first, device->ops.count - 1)].start_ns),
            last < device->ops.count ? device->ops.items[last].start_ns
                                     : gw_max(place.end_ns, GW_LAST(device->ops).end_ns),
            what};
    }
}

// The first window is the whole time. If there are others, only they are in detail.
static void choose_windows(struct drawing *drawing)
{
    const struct gw_request *request = drawing->request;
    const struct gw_trace *trace = request->trace;
    struct gw_span time = request->view->gpus.count ? (struct gw_span){INT64_MAX, GW_NULL} : trace->time;
    size_t max_ops = MAX_BLOCKS / 20 / gw_max_size(1, gw_min_size(request->view->gpus.count, MAX_DEVICES));
    size_t ops = 0;
    gw_spans detail = {0};

    GW_EACH (gpu, request->view->gpus) {
        struct gw_span own = gw_timeline_of(gpu)->time;
        int64_t marker_ns = gw_or(gw_steps_of(gpu)->first_marker_ns, own.start_ns);

        time =
            (struct gw_span){gw_min(time.start_ns, gw_min(marker_ns, own.start_ns)), gw_max(time.end_ns, own.end_ns)};
        ops += gpu->op_count;
    }
    *GW_APPEND(request->pool, drawing->windows) = (struct window){time.start_ns, time.end_ns, "all"};
    if (ops > MAX_BLOCKS / 5) {
        const struct gw_steps *steps = gw_steps_of(request->view->gpus.items);
        const struct gw_step *typical = gw_typical_step(request->pool, steps, gw_main_step_kind(steps));
        gw_findings findings = gw_inquire(request->view)->findings;

        add_window(drawing, typical ? typical->window : time, typical ? "a typical step" : "the start", 2 * max_ops);
        GW_EACH (finding, findings) {
            if (finding->start_ns != GW_NULL) {
                add_window(drawing, GW_SPAN_OF(finding), finding->id, max_ops / 4);
            }
        }
    }
    for (size_t i = drawing->windows.count > 1; i < drawing->windows.count; i++) {
        *GW_APPEND(request->pool, detail) = GW_SPAN_OF(&drawing->windows.items[i]);
    }
    gw_union_make(request->pool, &detail);
    drawing->detail = gw_cover_of(request->pool, detail);
}

static void run_timeline(const struct gw_request *request)
{
    const struct gw_trace *trace = request->trace;
    struct drawing drawing = {request, .blocks_left = MAX_BLOCKS};

    choose_windows(&drawing);
    for (size_t i = 0; i < request->view->gpus.count && i < MAX_DEVICES; i++) {
        draw_overview(
            &drawing, &request->view->gpus.items[i],
            gw_format(request->pool, "GPU %lld", (long long)gw_or(request->view->gpus.items[i].device->number, 0)));
        draw_ops(&drawing, &request->view->gpus.items[i]);
        draw_gaps(&drawing, &request->view->gpus.items[i]);
    }
    draw_host(&drawing);
    GW_EACH (lane, drawing.lanes) {
        lane->blocks = gw_buffer_text(&lane->text);
    }
    GW_ADD_TABLE(request->result, &lanes_table, drawing.lanes);
    GW_ADD_TABLE(request->result, &labels_table, drawing.labels);
    GW_ADD_TABLE(request->result, &windows_table, drawing.windows);
    gw_note(request->result, "The timeline leaves out Python frames and inner operators%s%s.%s",
            request->view->gpus.count > MAX_DEVICES ? ", and all but the first 8 GPUs" : "",
            trace->threads.count > MAX_THREADS ? ", and all but the 4 busiest threads" : "",
            drawing.windows.count > 1 || drawing.blocks_left == 0
                ? gw_format(request->pool,
                            " The overview covers everything, but %s more events lie outside the marked windows of "
                            "detail; --steps, --from and --to choose others.",
                            gw_count(drawing.left_out).text)
                : "");
}

const struct gw_report gw_timeline_report = {
    "timeline", NULL, run_timeline, {&lanes_table, &labels_table, &windows_table}};
