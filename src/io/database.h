// Reads someone else's SQLite file: read-only, and from its ordinary tables alone. Its views, triggers, virtual
// tables and computed columns never run.
#pragma once

#include "base/vector.h"
#include "io/source.h"

struct gw_database;

bool gw_is_database(struct gw_slice head);
struct gw_database *gw_database_open(struct gw_pool *pool, struct gw_source *source);

// Whether any table that has been read so far has a damaged page. Rows of it may then be missing.
bool gw_database_is_damaged(const struct gw_database *database);

// Whether it is in write-ahead mode and came without its place in a folder, so that any log beside it is out of reach.
bool gw_database_may_lack_log(const struct gw_database *database);

// Where the write-ahead log of the database at this path is, or would be.
const char *gw_log_path_of(struct gw_pool *pool, const char *path);

const gw_texts *gw_database_tables(const struct gw_database *database);
// The number of rows of a table that nothing has been read from; else, or if it is damaged, 0.
int64_t gw_database_count_unread(struct gw_database *database, const char *table);
bool gw_database_has_table(const struct gw_database *database, const char *table);
bool gw_database_has_column(struct gw_database *database, const char *table, const char *column);

// In the calls below, `columns` is names joined by spaces. A column that is absent reads as null, and a table
// that is absent has no rows.

struct gw_rows;

struct gw_rows *gw_select(struct gw_database *database, const char *table, const char *columns);
bool gw_next_row(struct gw_rows *rows);

// For looking up one row at a time by the first column, which must be the table's key to be quick.
struct gw_rows *gw_select_by_key(struct gw_database *database, const char *table, const char *columns);
bool gw_find_row(struct gw_rows *rows, int64_t key);

int64_t gw_row_integer(struct gw_rows *rows, int column);      // GW_NULL unless it holds an integer
double gw_row_real(struct gw_rows *rows, int column);          // NaN unless it holds a number
struct gw_slice gw_row_text(struct gw_rows *rows, int column); // NULL bytes for null; else ends in a NUL

// The value beside `key` in a table of keys and values, or NULL.
const char *gw_database_setting(struct gw_database *database, const char *table, const char *columns, const char *key);

// Reads integer columns on several threads, and calls take() for each row, in order and one at a time.
struct gw_scan {
    const char *table, *columns;
    void (*take)(void *context, const int64_t *values);
    void *context;
    unsigned threads;
    bool by_sql; // leaves the fast path out
};

// Returns the number of rows.
int64_t gw_database_scan(struct gw_database *database, struct gw_scan scan);
