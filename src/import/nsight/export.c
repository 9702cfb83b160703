// The way out for a report that cannot be read natively: the user's own `nsys export`, run with no shell.
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/fail.h"
#include "import/nsight/records.h"
#include "io/files.h"
#include "io/output.h"

#define POLL_NS (20 * GW_MS)

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct workplace {
    char *folder;
    sigset_t signals_before;
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void clear_workplace(void *context)
{
    struct workplace *workplace = context;

    if (workplace->folder) {
        nftw(workplace->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    pthread_sigmask(SIG_SETMASK, &workplace->signals_before, NULL);
}

// Unlike gpuwhy's other temporary files, this folder has a name. So signals to stop wait until it is gone.
static struct workplace *make_workplace(struct gw_pool *pool)
{
    struct workplace *workplace = GW_NEW(pool, struct workplace);
    char *pattern = gw_format(pool, "%s/gpuwhy-XXXXXX", gw_temporary_folder());
    sigset_t stops;

    sigemptyset(&stops);
    for (size_t i = 0; i < GW_COUNT_OF(stop_signals); i++) {
        struct sigaction action;

        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) { // as under nohup
            sigaddset(&stops, stop_signals[i]);
        }
    }
    pthread_sigmask(SIG_BLOCK, &stops, &workplace->signals_before);
    gw_pool_own(pool, clear_workplace, workplace);
    workplace->folder = mkdtemp(pattern);
    if (!workplace->folder) {
        gw_fail(GW_ERROR_INPUT, "cannot make a folder in %s: %s; set TMPDIR", gw_temporary_folder(), gw_errno_text());
    }
    return workplace;
}

static bool asked_to_stop(void)
{
    sigset_t pending;
    bool asked = false;

    sigpending(&pending);
    for (size_t i = 0; i < GW_COUNT_OF(stop_signals); i++) {
        asked |= sigismember(&pending, stop_signals[i]) == 1;
    }
    return asked;
}

// Returns 0 or an errno. Its output is dropped, since it may quote the traced command line.
static int spawn(char *const *arguments, const sigset_t *signal_mask, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    }
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, signal_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int status = posix_spawnp(child, arguments[0], &actions, &attributes, arguments, environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static bool succeeds(pid_t child)
{
    int status = -1;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (asked_to_stop()) {
            kill(child, SIGKILL);
        }
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    return status == 0;
}

// nsys wants a file with its own extension, which a pipe or a renamed input is not.
static char *report_for_nsys(struct gw_pool *pool, struct gw_source *source, const char *folder)
{
    const char *path = gw_source_path(source);

    if (gw_source_is_plain_file(source) && (gw_ends_with(path, ".nsys-rep") || gw_ends_with(path, ".qdrep"))) {
        return gw_format(pool, "%s%s", *path == '-' ? "./" : "", path);
    }
    char *copy = gw_format(pool, "%s/report.nsys-rep", folder);
    struct gw_output *output = gw_output_open(pool, copy);

    gw_output_copy(output, gw_source_as_file(source));
    gw_output_finish(output);
    return copy;
}

int64_t nsight_read_through_nsys(struct gw_input *input, struct gw_trace *trace, const char *why)
{
    const char *by_hand = "run `nsys export --type sqlite --output trace.sqlite REPORT` where Nsight Systems is "
                          "installed, and give trace.sqlite";
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(input->pool);
    struct workplace *workplace = make_workplace(scratch);
    char *export = gw_format(scratch, "%s/export.sqlite", workplace->folder);
    char *report = report_for_nsys(scratch, input->source, workplace->folder);
    pid_t child;

    if (spawn((char *[]){"nsys", "export", "--type", "sqlite", "--output", export, report, NULL},
              &workplace->signals_before, &child) != 0) {
        gw_fail(GW_ERROR_INPUT, "%s, and there is no nsys on the PATH; %s", why, by_hand);
    }
    if (!succeeds(child) || !gw_exists(export)) {
        gw_fail(GW_ERROR_INPUT, "%s, and `nsys export` failed; to see why, %s", why, by_hand);
    }
    struct gw_input *exported = gw_input_open(scratch, export, input->options);

    if (!gw_nsight_sqlite_importer.probe(exported)) {
        gw_fail(GW_ERROR_INPUT, "%s, and `nsys export` wrote no trace; to see why, %s", why, by_hand);
    }
    gw_add_property(trace, "read through", "nsys export");
    return gw_nsight_sqlite_importer.read(exported, trace);
}
