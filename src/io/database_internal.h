// What database.c and database_scan.c share.
#pragma once

#include <sqlite3.h>

#include "base/parallel.h"
#include "io/database.h"

struct gw_database {
    struct gw_pool *pool;
    struct gw_source *source;
    const char *uri;       // of a plain file
    struct gw_slice image; // of a temporary copy
    bool has_log;          // a write-ahead log beside it may hold newer pages
    sqlite3 *main;
    sqlite3 *of_worker[GW_MAX_THREADS];
    gw_texts tables;
};

sqlite3 *gw_database_connect(struct gw_database *database);
_Noreturn void gw_database_fail(sqlite3 *connection);
sqlite3_stmt *gw_database_prepare(struct gw_pool *pool, sqlite3 *connection, const char *sql);

const char *gw_sql_quoted(struct gw_pool *pool, const char *name);
// The columns as a select list, with NULL for those that are absent.
const char *gw_database_select_list(struct gw_database *database, const char *table, const char *columns);
