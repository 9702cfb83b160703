#include "derive/owners.h"
#include "derive/timeline.h"
#include "reports/report.h"

struct row {
    const char *name;
    int64_t calls, total_ns, mean_ns, min_ns, max_ns, union_ns, gpu_overlap_ns, gpu_ns, gpu_ops;
    int64_t until_ns;
    size_t sweep; // that `until_ns` belongs to
};

#define ROW struct row
static const struct gw_column columns[] = {
    GW_COLUMN(name, GW_SHOW | GW_LONG | GW_MATCH, "range"),
    GW_COLUMN(calls, GW_SHOW | GW_SUM),
    GW_COLUMN(total_ns, GW_SHOW, "host"),
    GW_COLUMN(gpu_ns, GW_SHOW, "GPU"),
    GW_COLUMN(mean_ns, GW_IF_ROOM),
    GW_COLUMN(gpu_ops, GW_IF_ROOM, "GPU ops"),
    GW_COLUMN(gpu_overlap_ns, GW_IF_ROOM, "GPU busy"),
    GW_COLUMN(min_ns, GW_IF_ROOM),
    GW_COLUMN(max_ns, GW_IF_ROOM),
    GW_COLUMN(union_ns, GW_IF_ROOM),
};
static const struct gw_table_spec table =
    GW_TABLE("ranges", "Ranges (\"GPU\" is the work that they launched)", GW_GRID, 20, columns);

struct grouping {
    const struct gw_request *request;
    GW_VECTOR(struct row) rows;
    uint32_t *row_of_name; // plus one
    size_t sweep;
};

// Each sweep goes through ranges by start, and takes unions of its own.
static struct row *row_of(struct grouping *grouping, uint32_t name)
{
    if (!grouping->row_of_name[name]) {
        *GW_APPEND(grouping->request->pool, grouping->rows) =
            (struct row){gw_text(grouping->request->trace, name), .min_ns = INT64_MAX};
        grouping->row_of_name[name] = (uint32_t)grouping->rows.count;
    }
    struct row *row = &grouping->rows.items[grouping->row_of_name[name] - 1];

    row->until_ns = row->sweep == grouping->sweep ? row->until_ns : GW_NULL;
    row->sweep = grouping->sweep;
    return row;
}

static struct gw_cover busy_time_of(const struct gw_request *request, struct gw_pool *pool, uint32_t process)
{
    gw_spans busy = {0};

    GW_EACH (device, request->trace->devices) {
        for (size_t i = 0; device->process == process && i < device->ops.count; i++) {
            *GW_APPEND(pool, busy) = GW_SPAN_OF(&device->ops.items[i]);
        }
    }
    gw_union_make(pool, &busy);
    return gw_cover_of(pool, busy);
}

static gw_intervals ranges_of(const struct gw_request *request, struct gw_pool *pool, uint32_t process)
{
    gw_intervals ranges = {0};

    GW_EACH (thread, request->trace->threads) {
        for (size_t i = 0; thread->process == process && i < thread->intervals[GW_RANGE].count; i++) {
            *GW_APPEND(pool, ranges) = thread->intervals[GW_RANGE].items[i];
        }
    }
    GW_SORT_BY_KEY(pool, ranges, NULL);
    return ranges;
}

static void add_host_time(struct grouping *grouping, uint32_t process)
{
    const struct gw_request *request = grouping->request;
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(request->pool);
    gw_intervals ranges = ranges_of(request, scratch, process);
    struct gw_cover busy = busy_time_of(request, scratch, ranges.count ? process : GW_NONE);

    grouping->sweep++;
    GW_EACH (range, ranges) {
        int64_t duration_ns = gw_host_ns(request->view, process, GW_SPAN_OF(range));

        if (duration_ns != GW_NULL) {
            struct row *row = row_of(grouping, range->name);
            struct gw_span fresh = gw_uncovered(GW_SPAN_OF(range), &row->until_ns);
            int64_t fresh_ns = gw_or(gw_host_ns(request->view, process, fresh), 0);

            row->calls++;
            row->total_ns += duration_ns;
            row->min_ns = gw_min(row->min_ns, duration_ns);
            row->max_ns = gw_max(row->max_ns, duration_ns);
            row->union_ns += fresh_ns;
            row->gpu_overlap_ns += gw_min(fresh_ns, gw_covered_ns(&busy, fresh));
        }
    }
}

static void add_owned_work(struct grouping *grouping, uint32_t thread)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(grouping->request->pool);
    gw_intervals ranges = gw_owning_ranges(grouping->request->view, scratch, thread);

    grouping->sweep++;
    GW_EACH (range, ranges) {
        struct row *row = row_of(grouping, range->name);
        struct gw_owned owned =
            gw_launched_in(grouping->request->view, thread, gw_uncovered(GW_SPAN_OF(range), &row->until_ns));

        row->gpu_ns += owned.gpu_ns;
        row->gpu_ops += owned.ops;
    }
}

static void run_ranges(const struct gw_request *request)
{
    const struct gw_trace *trace = request->trace;
    struct grouping grouping = {request, .row_of_name = GW_NEW_ARRAY(request->pool, uint32_t, gw_text_count(trace))};
    bool can_own = gw_has_recorded(trace, GW_RECORD_CALLS) || trace->devices.count == 0;
    size_t kept = 0;

    for (uint32_t process = 0; process < trace->processes.count; process++) {
        add_host_time(&grouping, process);
    }
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        if (trace->threads.items[thread].intervals[GW_CALL].count > 0) {
            add_owned_work(&grouping, thread);
        }
    }
    GW_EACH (row, grouping.rows) {
        row->mean_ns = row->calls ? (row->total_ns + row->calls / 2) / row->calls : GW_NULL;
        row->min_ns = row->calls ? row->min_ns : GW_NULL;
        row->gpu_ns = can_own ? row->gpu_ns : GW_NULL;
        row->gpu_ops = can_own ? row->gpu_ops : GW_NULL;
        if (row->calls > 0 || row->gpu_ops > 0) {
            grouping.rows.items[kept++] = *row;
        }
    }
    grouping.rows.count = kept;
    GW_SORT_ROWS(request->pool, grouping.rows, total_ns, name);
    GW_ADD_TABLE(request->result, &table, grouping.rows);
    if (!gw_lacks(request, GW_RECORD_RANGES) && !can_own) {
        gw_lacks(request, GW_RECORD_CALLS);
    }
}

const struct gw_report gw_ranges_report = {
    "ranges", "record_function, NVTX and ROCTx ranges", run_ranges, {&table}, GW_NEED_EVENTS};
