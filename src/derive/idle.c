#include "derive/idle.h"

#include "base/sort.h"
#include "derive/steps.h"

#define MAX_SPACING_NS (10 * GW_US)
#define MAX_OWN_EVENT_NS GW_MS
#define SLOW_FIRST_LAUNCH_NS GW_MS
#define MAX_CALLS_SINCE_WAIT 16
#define REASON_TRAITS ((1U << GW_UNTRACED) - 1)

enum gw_cause gw_cause_of(enum gw_reason reason)
{
    return reason <= GW_UNTRACED      ? GW_HOST
           : reason <= GW_COPY_LAUNCH ? GW_LAUNCH
           : reason <= GW_STALLED     ? GW_QUEUED
                                      : GW_UNKNOWN_CAUSE;
}

const char *gw_cause_name(enum gw_cause cause)
{
    return (const char *[]){"host", "launch", "queued", "unknown"}[cause];
}

const char *gw_reason_name(enum gw_reason reason)
{
    static const char *const names[] = {
        "data-loader", "compile", "gc",    "allocator", "sync",    "communication", "operator", "python",   "untraced",
        "loading",     "kernel",  "graph", "copy",      "spacing", "event",         "stalled",  "unlinked",
    };
    GW_LISTS_ALL(names, GW_REASONS);

    return names[reason];
}

// Whether the driver was loading modules at an instant. Brings *until_ns forward to when that changes.
static bool is_loading(const gw_spans *loading, int64_t at_ns, int64_t *until_ns)
{
    size_t begun = loading->count ? GW_COUNT_UP_TO(*loading, at_ns) : 0;
    bool inside = begun > 0 && loading->items[begun - 1].end_ns > at_ns;

    if (inside || begun < loading->count) {
        *until_ns = gw_min(*until_ns, inside ? loading->items[begun - 1].end_ns : loading->items[begun].start_ns);
    }
    return inside;
}

static void walk_host(struct gw_view *view, struct gw_idle_piece piece, const gw_spans *loading,
                      struct gw_idle_visitor visitor)
{
    int64_t end_ns = piece.span.end_ns;

    piece.span.end_ns = piece.span.start_ns;
    while (piece.span.end_ns < end_ns) {
        int64_t at_ns = piece.span.end_ns;
        struct gw_context context = gw_context_at(view, piece.gap->thread, at_ns);
        unsigned traits = context.traits | (is_loading(loading, at_ns, &context.until_ns) ? GW_IN_COMPILE : 0);
        enum gw_reason reason = traits & REASON_TRAITS ? (enum gw_reason)__builtin_ctz(traits) : GW_UNTRACED;
        uint32_t site = gw_site_of(view, &context);

        if (at_ns > piece.span.start_ns && (reason != piece.reason || site != piece.site)) {
            visitor.visit(visitor.context, &piece);
            piece.span.start_ns = at_ns;
        }
        piece.reason = reason;
        piece.site = site;
        piece.span.end_ns = gw_min(context.until_ns, end_ns);
    }
    visitor.visit(visitor.context, &piece);
}

static void walk_launch(struct gw_view *view, struct gw_idle_piece piece, const gw_spans *loading,
                        struct gw_idle_visitor visitor)
{
    const struct gw_gap *gap = piece.gap;
    const struct gw_interval *call = &view->trace->threads.items[gap->thread].intervals[GW_CALL].items[gap->launch];
    bool slow_first = view->call_flags[gap->thread][gap->launch] & GW_CALL_FIRST_LAUNCH &&
                      gap->next_kind == GW_KERNEL && GW_DURATION(call) > SLOW_FIRST_LAUNCH_NS;
    enum gw_reason plain = gap->next_kind == GW_KERNEL  ? GW_KERNEL_LAUNCH
                           : gap->next_kind == GW_GRAPH ? GW_GRAPH_LAUNCH
                                                        : GW_COPY_LAUNCH;

    for (int64_t end_ns = piece.span.end_ns; piece.span.start_ns < end_ns; piece.span.start_ns = piece.span.end_ns) {
        piece.span.end_ns = end_ns;
        piece.reason = slow_first || is_loading(loading, piece.span.start_ns, &piece.span.end_ns) ? GW_LOADING : plain;
        visitor.visit(visitor.context, &piece);
    }
}

// Whether the thread told a stream to wait since its previous launch.
static bool follows_stream_wait(const struct gw_view *view, const struct gw_gap *gap)
{
    const struct gw_interval *calls = view->trace->threads.items[gap->thread].intervals[GW_CALL].items;

    for (uint32_t i = gap->launch; i-- > 0 && gap->launch - i <= MAX_CALLS_SINCE_WAIT;) {
        if (view->call_flags[gap->thread][i] & GW_CALL_LAUNCHED) {
            break;
        }
        if (gw_role_of(view->trace, &calls[i]) == GW_MAKES_STREAM_WAIT) {
            return true;
        }
    }
    return false;
}

static enum gw_reason queued_reason(const struct gw_view *view, const struct gw_gap *gap, struct gw_span queued)
{
    if (gw_length_ns(queued) < MAX_SPACING_NS) {
        return GW_SPACING;
    }
    // All streams of this device are idle in a gap. So a long wait can only be for another device's.
    bool may_be_wait = gw_length_ns(queued) < MAX_OWN_EVENT_NS || view->trace->devices.count > 1;

    return may_be_wait && follows_stream_wait(view, gap) ? GW_EVENT_WAIT : GW_STALLED;
}

void gw_walk_gap(struct gw_view *view, const struct gw_gap *gap, struct gw_idle_visitor visitor)
{
    struct gw_idle_piece piece = {GW_SPAN_OF(gap), GW_UNLINKED, GW_NONE, gap};
    struct gw_span parts[GW_CAUSES];

    if (gap->launch == GW_NONE) {
        visitor.visit(visitor.context, &piece);
        return;
    }
    const struct gw_thread *thread = &view->trace->threads.items[gap->thread];
    const gw_spans *loading = &view->trace->processes.items[thread->process].loading;

    gw_split_gap(view->trace, gap, parts);
    if (gw_length_ns(piece.span = parts[GW_HOST]) > 0) {
        walk_host(view, piece, loading, visitor);
    }
    enum gw_reason queued = queued_reason(view, gap, parts[GW_QUEUED]);

    if (gw_length_ns(parts[GW_LAUNCH]) > 0 || queued != GW_SPACING) {
        struct gw_context context =
            gw_context_at(view, gap->thread, thread->intervals[GW_CALL].items[gap->launch].start_ns);

        piece.site = gw_site_of(view, &context);
        piece.span = parts[GW_LAUNCH];
        walk_launch(view, piece, loading, visitor);
    }
    if (gw_length_ns(parts[GW_QUEUED]) > 0) { // spacing is the hardware's, and has no site
        visitor.visit(visitor.context, &(struct gw_idle_piece){parts[GW_QUEUED], queued,
                                                               queued == GW_SPACING ? GW_NONE : piece.site, gap});
    }
}

bool gw_lead_of(struct gw_view *view, const struct gw_device *device, struct gw_gap *lead)
{
    int64_t marker_ns = gw_steps_of(view, device)->first_marker_ns;
    const struct gw_op *op = device->ops.items;

    if (marker_ns == GW_NULL || device->ops.count == 0) {
        return false;
    }
    *lead = (struct gw_gap){
        gw_min(marker_ns, op->start_ns),   op->start_ns, GW_NONE, op->name, op->thread, op->launch, false,
        op->in_graph ? GW_GRAPH : op->kind};
    return true;
}

void gw_sum_by_reason(void *sums, const struct gw_idle_piece *piece)
{
    ((int64_t *)sums)[piece->reason] += gw_length_ns(piece->span);
}

struct tally {
    struct gw_pool *pool;
    int64_t reason_ns[GW_REASONS];
    GW_VECTOR(struct gw_idle_piece) sums;
    struct gw_map sum_of_key;
};

static void tally_piece(void *context, const struct gw_idle_piece *piece)
{
    struct tally *tally = context;

    gw_sum_by_reason(tally->reason_ns, piece);
    GW_GROUP(tally->pool, tally->sum_of_key, tally->sums, gw_pair(piece->reason, piece->site), {0}, piece->reason,
             piece->site, piece->gap)
        ->span.end_ns += gw_length_ns(piece->span);
}

struct gw_idle_piece gw_main_piece_of(struct gw_view *view, struct gw_pool *pool, const struct gw_gap *gap)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(pool);
    struct tally tally = {.pool = scratch};
    struct gw_idle_piece main = {{0}, GW_UNLINKED, GW_NONE, gap};

    gw_walk_gap(view, gap, (struct gw_idle_visitor){tally_piece, &tally});
    GW_EACH (sum, tally.sums) {
        if (sum->reason == main.reason ? sum->span.end_ns > main.span.end_ns
                                       : tally.reason_ns[sum->reason] > tally.reason_ns[main.reason]) {
            main = *sum;
        }
    }
    return main;
}
