// Every table of every report. A report is run when one of its tables is first read.
#include "sql/relation.h"

struct part {
    int64_t first_row;
    const struct gw_table *table;
};

typedef GW_VECTOR(struct part) part_list;

static void run_report_once(struct gw_catalog *catalog, const struct gw_report *report)
{
    GW_EACH (table, catalog->reports->tables) {
        if (gw_equal((*table)->report, report->name)) {
            return;
        }
    }
    struct gw_result *fresh = gw_result_new(catalog->pool); // so that a failure leaves no half of a report

    GW_EACH (view, catalog->views) {
        fresh->input = GW_INDEX_OF(catalog->views, view);
        if (*view) {
            gw_run_report(report, (struct gw_request){.view = *view, .result = fresh});
        }
    }
    GW_RESERVE(catalog->pool, catalog->reports->tables, catalog->reports->tables.count + fresh->tables.count);
    GW_EACH (table, fresh->tables) {
        *GW_APPEND(catalog->pool, catalog->reports->tables) = *table;
    }
}

static size_t prepare(struct gw_relation *relation)
{
    struct gw_catalog *catalog = relation->catalog;
    part_list *parts = relation->state = GW_NEW(catalog->pool, part_list);
    size_t rows = 0;

    run_report_once(catalog, relation->report);
    GW_EACH (table, catalog->reports->tables) {
        if ((*table)->spec == relation->spec) {
            *GW_APPEND(catalog->pool, *parts) = (struct part){(int64_t)rows, *table};
            rows += (*table)->row_count;
        }
    }
    return rows;
}

static bool read_row(struct gw_relation *relation, size_t row, int64_t *input, struct gw_value *values)
{
    const part_list *parts = relation->state;
    const struct part *part = &parts->items[GW_COUNT_UP_TO(*parts, (int64_t)row) - 1];

    *input = part->table->input;
    memcpy(values, gw_cell(part->table, row - (size_t)part->first_row, 0),
           relation->spec->column_count * sizeof *values);
    return true;
}

void gw_add_report_relations(struct gw_catalog *catalog)
{
    const struct gw_report *report;

    catalog->reports = gw_result_new(catalog->pool);
    for (size_t i = 0; (report = gw_report_at(i)); i++) {
        for (size_t j = 0; j < GW_COUNT_OF(report->tables) && report->tables[j]; j++) {
            struct gw_relation *relation = GW_NEW(catalog->pool, struct gw_relation);

            *relation = (struct gw_relation){catalog, report->tables[j], prepare, read_row, .report = report};
            *GW_APPEND(catalog->pool, catalog->relations) = relation;
        }
    }
}
