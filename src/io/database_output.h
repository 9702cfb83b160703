// Writes a SQLite file that appears whole or not at all. It is built in a temporary file with no name.
#pragma once

#include <sqlite3.h>

#include "io/output.h"

struct gw_database_output {
    struct gw_pool *pool;
    struct gw_output *output;
    sqlite3 *connection; // inside a transaction
    int descriptor;
};

struct gw_database_output *gw_database_output_open(struct gw_pool *pool, const char *path);
void gw_database_execute(struct gw_database_output *database, const char *sql);
sqlite3_stmt *gw_database_statement(struct gw_database_output *database, const char *sql);
// Runs a statement and makes it ready to be bound again.
void gw_database_run(struct gw_database_output *database, sqlite3_stmt *statement);
void gw_database_output_finish(struct gw_database_output *database);
