#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/fail.h"
#include "io/files.h"

#define PIECE_BYTES (64 * GW_KIB)

static _Noreturn void fail_to_write(const char *path)
{
    gw_fail(GW_ERROR_OUTPUT, "%s: cannot be written: %s", path, gw_errno_text());
}

struct gw_output *gw_output_open(struct gw_pool *pool, const char *path)
{
    struct gw_output *output = GW_NEW(pool, struct gw_output);
    struct stat status;

    output->buffer.pool = pool;
    output->path = path;
    output->target = gw_real_path(pool, path); // a link stays a link
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        output->mode = GW_OUTPUT_NAMELESS;
        output->descriptor = open(gw_folder_of(pool, output->target), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    }
    if (output->descriptor >= 0) {
        gw_own_descriptor(pool, output->descriptor);
    } else if (output->mode == GW_OUTPUT_NAMELESS && (errno == EOPNOTSUPP || errno == EISDIR || errno == EINVAL)) {
        output->mode = GW_OUTPUT_SPOOLED; // as on NFS
        output->descriptor = gw_temporary_file(pool);
    } else {
        fail_to_write(path);
    }
    return output;
}

static void end_deflater(void *stream)
{
    deflateEnd(stream);
}

void gw_output_compress(struct gw_output *output)
{
    z_stream *stream = GW_NEW(output->buffer.pool, z_stream);

    if (deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
        gw_fail(GW_ERROR_MEMORY, "out of memory");
    }
    gw_pool_own(output->buffer.pool, end_deflater, stream);
    output->deflater = stream;
}

static void write_out(const struct gw_output *output, const char *bytes, size_t length)
{
    if (!gw_write_fully(output->descriptor, bytes, length)) {
        fail_to_write(output->path);
    }
}

static void flush(struct gw_output *output, bool last)
{
    z_stream *stream = output->deflater;
    char packed[PIECE_BYTES];

    if (!stream) {
        write_out(output, output->buffer.bytes, output->buffer.length);
    } else {
        stream->next_in = (Bytef *)output->buffer.bytes;
        stream->avail_in = (uInt)output->buffer.length;
        do {
            stream->next_out = (Bytef *)packed;
            stream->avail_out = sizeof packed;
            deflate(stream, last ? Z_FINISH : Z_NO_FLUSH);
            write_out(output, packed, sizeof packed - stream->avail_out);
        } while (stream->avail_out == 0);
    }
    output->buffer.length = 0;
}

void gw_output_drain(struct gw_output *output)
{
    if (output->buffer.length >= PIECE_BYTES) {
        flush(output, false);
    }
}

// Returns false, with errno set, instead of failing.
static bool copy_file(int from, int to)
{
    char piece[PIECE_BYTES];
    off_t offset = 0;

    for (ssize_t got; (got = pread(from, piece, sizeof piece, offset)) != 0; offset += got) {
        if (got < 0 || !gw_write_fully(to, piece, (size_t)got)) {
            return false;
        }
    }
    return true;
}

void gw_output_copy(struct gw_output *output, int descriptor)
{
    flush(output, false);
    if (!copy_file(descriptor, output->descriptor)) {
        fail_to_write(output->path);
    }
}

static bool copy_to_new_file(int from, const char *path, mode_t mode)
{
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (to < 0) {
        return false;
    }
    bool copied = copy_file(from, to);

    return close(to) == 0 && copied;
}

// A file can only be replaced from another name. Signals wait for the moment that this name exists.
static void move_into_place(const struct gw_output *output)
{
    struct gw_pool *pool = output->buffer.pool;
    struct timespec now;
    struct stat old;
    sigset_t all;
    sigset_t before;

    clock_gettime(CLOCK_REALTIME, &now);
    const char *own_link = gw_format(pool, "/proc/self/fd/%d", output->descriptor);
    const char *interim = gw_format(pool, "%s/.gpuwhy-%d-%d-%ld", gw_folder_of(pool, output->target), (int)getpid(),
                                    output->descriptor, now.tv_nsec);

    bool replaces = stat(output->target, &old) == 0;
    mode_t mode = replaces ? old.st_mode & 0777 : 0;

    if (replaces) { // before it has a name, so that a private report is never open to others
        fchmod(output->descriptor, mode | S_IRUSR);
    }
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool linked =
        output->mode == GW_OUTPUT_NAMELESS && !linkat(AT_FDCWD, own_link, AT_FDCWD, interim, AT_SYMLINK_FOLLOW);
    bool placed = (linked || copy_to_new_file(output->descriptor, interim, replaces ? S_IRUSR | S_IWUSR : 0666)) &&
                  (!replaces || chmod(interim, mode) == 0) && rename(interim, output->target) == 0;
    int cause = errno;

    if (!placed) {
        unlink(interim);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!placed) {
        errno = cause;
        fail_to_write(output->path);
    }
}

void gw_output_finish(struct gw_output *output)
{
    flush(output, true);
    if (output->mode != GW_OUTPUT_DIRECT) {
        move_into_place(output);
    }
}

void gw_make_folder(struct gw_pool *pool, const char *path)
{
    for (size_t length = 1; length <= strlen(path); length++) {
        if (path[length] == '/' || path[length] == '\0') {
            const char *folder = gw_copy_bytes(pool, path, length);

            if (mkdir(folder, 0777) != 0 && !gw_is_folder(folder)) {
                fail_to_write(path);
            }
        }
    }
}
