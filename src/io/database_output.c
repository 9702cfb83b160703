#include "io/database_output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fail.h"
#include "io/files.h"

static _Noreturn void fail_to_write(const struct gw_database_output *database)
{
    gw_fail(GW_ERROR_OUTPUT, "%s: cannot be built in %s: %s", database->output->path, gw_temporary_folder(),
            sqlite3_errmsg(database->connection));
}

static void close_both(void *context)
{
    const struct gw_database_output *database = context;

    sqlite3_close_v2(database->connection);
    if (database->descriptor >= 0) {
        close(database->descriptor);
    }
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

// SQLite opens files by name, so this one has a name for a moment, during which signals wait.
static void open_nameless(struct gw_database_output *database, char *pattern)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    database->descriptor = mkostemp(pattern, O_CLOEXEC);
    if (database->descriptor >= 0) {
        sqlite3_open_v2(pattern, &database->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
        sqlite3_exec(database->connection, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
        unlink(pattern);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct gw_database_output *gw_database_output_open(struct gw_pool *pool, const char *path)
{
    struct gw_database_output *database = GW_NEW(pool, struct gw_database_output);

    database->pool = pool;
    database->output = gw_output_open(pool, path);
    database->descriptor = -1;
    gw_pool_own(pool, close_both, database);
    open_nameless(database, gw_format(pool, "%s/gpuwhy-XXXXXX", gw_temporary_folder()));
    if (database->descriptor < 0) {
        gw_fail(GW_ERROR_OUTPUT, "cannot make a temporary file in %s: %s; set TMPDIR to a writable folder",
                gw_temporary_folder(), gw_errno_text());
    }
    gw_database_execute(database, "BEGIN");
    return database;
}

void gw_database_execute(struct gw_database_output *database, const char *sql)
{
    if (sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK) {
        fail_to_write(database);
    }
}

sqlite3_stmt *gw_database_statement(struct gw_database_output *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    if (sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL) != SQLITE_OK) {
        fail_to_write(database);
    }
    gw_pool_own(database->pool, finalize_statement, statement);
    return statement;
}

void gw_database_run(struct gw_database_output *database, sqlite3_stmt *statement)
{
    if (sqlite3_step(statement) != SQLITE_DONE) {
        fail_to_write(database);
    }
    sqlite3_reset(statement);
}

void gw_database_output_finish(struct gw_database_output *database)
{
    gw_database_execute(database, "COMMIT");
    gw_output_copy(database->output, database->descriptor);
    gw_output_finish(database->output);
}
