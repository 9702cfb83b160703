// Relations as SQLite virtual tables. A row's `id` is its number, so a join on it is a direct read. A join on any
// other id builds a sorted index of that column, once.
#include "sql/relation.h"

#define INPUT_COLUMN 0
#define FULL_SCAN 0 // any other plan is the number of the column to look up

struct entry {
    int64_t key;
    size_t row;
};

struct gw_column_index {
    GW_VECTOR(struct entry) entries;
    bool built;
};

struct table {
    sqlite3_vtab base;
    struct gw_relation *relation;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct gw_relation *relation;
    int plan;
    int64_t key;
    const struct entry *entries; // NULL for rows in order
    size_t at, end;
    int64_t input;
    struct gw_value values[];
};

static int connect_table(sqlite3 *connection, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message)
{
    const struct gw_table_spec *spec = ((struct gw_relation *)context)->spec;
    sqlite3_str *text = sqlite3_str_new(connection);

    (void)count, (void)arguments, (void)message;
    sqlite3_str_appendall(text, "CREATE TABLE x (input INTEGER");
    for (size_t i = 0; i < spec->column_count; i++) {
        sqlite3_str_appendf(text, ", \"%s\" %s", spec->columns[i].name, gw_sql_type_name(spec->columns[i].type));
    }
    sqlite3_str_appendall(text, ")");
    char *declaration = sqlite3_str_finish(text);
    int status = declaration ? sqlite3_declare_vtab(connection, declaration) : SQLITE_NOMEM;
    struct table *table = status == SQLITE_OK ? sqlite3_malloc(sizeof *table) : NULL;

    sqlite3_free(declaration);
    if (!table) {
        return status == SQLITE_OK ? SQLITE_NOMEM : status;
    }
    *table = (struct table){.relation = context};
    *out = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    sqlite3_free(table);
    return SQLITE_OK;
}

static bool is_row_number(const struct gw_relation *relation, int column)
{
    return !relation->report && column == INPUT_COLUMN + 1;
}

// Roughly how many rows share a value; 0 for a column that is no id.
static int rows_per_key(const struct gw_relation *relation, int column)
{
    const struct gw_column *spec = column > INPUT_COLUMN ? &relation->spec->columns[column - 1] : NULL;

    if (!spec || spec->type != GW_TYPE_INTEGER) {
        return 0;
    }
    return is_row_number(relation, column)                                          ? 1
           : gw_ends_with(spec->name, "_id") || gw_equal(spec->name, "correlation") ? 4
           : gw_equal(spec->name, "step")                                           ? 1000
                                                                                    : 0;
}

static int choose_plan(sqlite3_vtab *table, sqlite3_index_info *query)
{
    const struct gw_relation *relation = ((struct table *)table)->relation;
    int chosen = -1;

    query->estimatedRows = relation->report ? 10000 : 1000000;
    query->idxNum = FULL_SCAN;
    for (int i = 0; i < query->nConstraint; i++) {
        int rows = rows_per_key(relation, query->aConstraint[i].iColumn);

        if (query->aConstraint[i].usable && query->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ && rows > 0 &&
            rows < query->estimatedRows) {
            chosen = i;
            query->estimatedRows = rows;
            query->idxNum = query->aConstraint[i].iColumn;
        }
    }
    if (chosen >= 0) {
        query->aConstraintUsage[chosen].argvIndex = 1;
    }
    query->estimatedCost = (double)query->estimatedRows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
    struct gw_relation *relation = ((struct table *)table)->relation;
    struct cursor *cursor = sqlite3_malloc64(sizeof *cursor + relation->spec->column_count * sizeof *cursor->values);

    if (!cursor) {
        return SQLITE_NOMEM;
    }
    *cursor = (struct cursor){.relation = relation};
    *out = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    sqlite3_free(cursor);
    return SQLITE_OK;
}

static size_t row_of(const struct cursor *cursor)
{
    return cursor->entries ? cursor->entries[cursor->at].row : cursor->at;
}

static void settle_on_row(void *context)
{
    struct cursor *cursor = context;

    while (cursor->at < cursor->end &&
           !cursor->relation->read(cursor->relation, row_of(cursor), &cursor->input, cursor->values)) {
        cursor->at++;
    }
}

static const struct gw_column_index *index_of(struct cursor *cursor)
{
    struct gw_relation *relation = cursor->relation;
    struct gw_column_index *index = &relation->indexes[cursor->plan - 1];
    const struct gw_value *value = &cursor->values[cursor->plan - 1];

    if (!index->built) {
        index->entries.count = 0;
        for (size_t row = 0; row < relation->row_count; row++) {
            if (relation->read(relation, row, &cursor->input, cursor->values) && value->type == GW_TYPE_INTEGER) {
                *GW_APPEND(relation->catalog->pool, index->entries) = (struct entry){value->integer, row};
            }
        }
        GW_SORT_BY_KEY(relation->catalog->pool, index->entries, NULL);
        index->built = true;
    }
    return index;
}

static void start_scan(void *context)
{
    struct cursor *cursor = context;
    struct gw_relation *relation = cursor->relation;

    if (!relation->prepared) {
        relation->row_count = relation->prepare(relation);
        relation->indexes = GW_NEW_ARRAY(relation->catalog->pool, struct gw_column_index, relation->spec->column_count);
        relation->prepared = true;
    }
    cursor->entries = NULL;
    cursor->at = 0;
    cursor->end = cursor->plan == FULL_SCAN ? relation->row_count : 0;
    if (is_row_number(relation, cursor->plan) && cursor->key >= 0 && (size_t)cursor->key < relation->row_count) {
        cursor->at = (size_t)cursor->key;
        cursor->end = cursor->at + 1;
    } else if (cursor->plan != FULL_SCAN && !is_row_number(relation, cursor->plan) && cursor->key != GW_NULL) {
        const struct gw_column_index *index = index_of(cursor);

        cursor->entries = index->entries.items;
        cursor->at = GW_COUNT_UP_TO(index->entries, cursor->key - 1);
        cursor->end = GW_COUNT_UP_TO(index->entries, cursor->key);
    }
    settle_on_row(cursor);
}

static int guarded(void (*work)(void *cursor), struct cursor *cursor)
{
    struct gw_catalog *catalog = cursor->relation->catalog;

    catalog->failed = !gw_try(work, cursor, &catalog->error);
    return catalog->failed ? SQLITE_ERROR : SQLITE_OK;
}

static int filter_rows(sqlite3_vtab_cursor *base, int plan, const char *unused, int count, sqlite3_value **keys)
{
    struct cursor *cursor = (struct cursor *)base;

    (void)unused;
    cursor->plan = plan;
    cursor->key = count > 0 && sqlite3_value_type(keys[0]) != SQLITE_NULL ? sqlite3_value_int64(keys[0]) : GW_NULL;
    return guarded(start_scan, cursor);
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    ((struct cursor *)cursor)->at++;
    return guarded(settle_on_row, (struct cursor *)cursor);
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
    return ((struct cursor *)cursor)->at >= ((struct cursor *)cursor)->end;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *call, int column)
{
    const struct cursor *cursor = (struct cursor *)base;
    struct gw_value value =
        column == INPUT_COLUMN
            ? (struct gw_value){cursor->input < 0 ? GW_TYPE_NULL : GW_TYPE_INTEGER, .integer = cursor->input}
            : cursor->values[column - 1];

    if (value.type == GW_TYPE_TEXT) {
        sqlite3_result_text(call, value.text, -1, SQLITE_STATIC);
    } else if (value.type == GW_TYPE_REAL) {
        sqlite3_result_double(call, value.real);
    } else if (value.type != GW_TYPE_NULL) {
        sqlite3_result_int64(call, value.integer);
    }
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)row_of((struct cursor *)cursor);
    return SQLITE_OK;
}

void gw_attach_relations(struct gw_catalog *catalog, sqlite3 *connection, const char *prefix)
{
    // With no xCreate, a module is itself a table.
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = choose_plan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = filter_rows,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };

    GW_EACH (relation, catalog->relations) {
        if (sqlite3_create_module(connection, gw_format(catalog->pool, "%s%s", prefix, (*relation)->spec->name),
                                  &module, *relation) != SQLITE_OK) {
            gw_fail(GW_ERROR_MEMORY, "out of memory");
        }
    }
}
