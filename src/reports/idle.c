#include "derive/idle.h"

#include "reports/report.h"

struct row {
    struct gw_place place;
    const char *cause, *reason, *site;
    int64_t idle_ns;
    double share;
};

typedef GW_VECTOR(struct row) row_list;

#define ROW struct row
static const struct gw_column columns[] = {
    GW_PLACE_COLUMNS,
    GW_COLUMN(cause, GW_SHOW | GW_MATCH),
    GW_COLUMN(reason, GW_SHOW | GW_MATCH),
    GW_COLUMN(idle_ns, GW_SHOW | GW_SUM),
    GW_COLUMN(share, GW_SHOW | GW_BAR),
};
static const struct gw_column site_columns[] = {
    GW_COLUMN(site, GW_SHOW | GW_LONG | GW_MATCH),
    GW_COLUMN(cause, GW_IF_ROOM),
    GW_COLUMN(reason, GW_SHOW | GW_MATCH),
    GW_COLUMN(idle_ns, GW_SHOW | GW_SUM),
};
static const struct gw_table_spec table =
    GW_TABLE("idle", "Why the GPU was idle (as a share of its span)", GW_GRID, 24, columns);
static const struct gw_table_spec sites_table = GW_TABLE("idle_sites", "Where the host was", GW_GRID, 12, site_columns);
static const struct gw_table_spec lead_table =
    GW_TABLE("idle_lead", "Before the span: from the first step marker to the first op", GW_GRID, 4, columns);

struct tally {
    const struct gw_request *request;
    int64_t reason_ns[GW_REASONS];
    row_list sites;
    struct gw_map site_of_key;
};

static void tally_piece(void *context, const struct gw_idle_piece *piece)
{
    struct tally *tally = context;

    gw_sum_by_reason(tally->reason_ns, piece);
    GW_GROUP(tally->request->pool, tally->site_of_key, tally->sites, gw_pair(piece->reason, piece->site),
             .cause = gw_cause_name(gw_cause_of(piece->reason)), .reason = gw_reason_name(piece->reason),
             .site = gw_site_text(tally->request->view, piece->site))
        ->idle_ns += gw_length_ns(piece->span);
}

static void add_reasons(const struct gw_request *request, row_list *rows, const struct gw_device *device,
                        const int64_t *reason_ns, int64_t whole_ns)
{
    row_list own = {0};

    for (enum gw_reason reason = 0; reason < GW_REASONS; reason++) {
        if (reason_ns[reason] > 0) {
            *GW_APPEND(request->pool, own) = (struct row){gw_place_of(request->trace, device),
                                                          gw_cause_name(gw_cause_of(reason)),
                                                          gw_reason_name(reason),
                                                          NULL,
                                                          reason_ns[reason],
                                                          gw_ratio(reason_ns[reason], whole_ns)};
        }
    }
    GW_SORT_ROWS(request->pool, own, idle_ns, reason);
    GW_EACH (row, own) {
        *GW_APPEND(request->pool, *rows) = *row;
    }
}

static void run_idle(const struct gw_request *request)
{
    struct tally tally = {.request = request};
    row_list rows = {0};
    row_list leads = {0};

    GW_EACH (device, request->trace->devices) {
        const struct gw_timeline *timeline = gw_timeline_of(request->view, device);
        int64_t lead_ns[GW_REASONS] = {0};
        struct gw_gap lead;

        if (gw_lead_of(request->view, device, &lead)) {
            gw_walk_gap(request->view, &lead, (struct gw_idle_visitor){gw_sum_by_reason, lead_ns});
            add_reasons(request, &leads, device, lead_ns, GW_NULL);
        }
        memset(tally.reason_ns, 0, sizeof tally.reason_ns);
        GW_EACH (gap, timeline->gaps) {
            gw_walk_gap(request->view, gap, (struct gw_idle_visitor){tally_piece, &tally});
        }
        add_reasons(request, &rows, device, tally.reason_ns, timeline->busy_ns + timeline->idle_ns);
    }
    GW_SORT_ROWS(request->pool, tally.sites, idle_ns, site);
    GW_ADD_TABLE(request->result, &table, rows);
    GW_ADD_TABLE(request->result, &sites_table, tally.sites);
    GW_ADD_TABLE(request->result, &lead_table, leads);
    if (!gw_lacks(request, GW_RECORD_OPS)) {
        gw_lacks(request, GW_RECORD_CALLS);
    }
}

const struct gw_report gw_idle_report = {
    "idle",         "the cause, reason and site of all idle time", run_idle, {&table, &sites_table, &lead_table},
    GW_NEED_EVENTS,
};
