// Sweeps of damage over one trace:  sweep cuts|flips|allocations|reads TRACE STRIDE [VARIANT]
// It prints a line for the clean run and one for each trial: the place of the fault, and then the transcript.
#include <errno.h>
#include <stdatomic.h>

#include "../fuzz/harness.h"

#define MAX_TRACE_BYTES (1 << 20)

// The linker sends gpuwhy's own calls here. The call with this number fails.
static struct countdown {
    atomic_long failing, made;
} allocations, reads;

static bool fails(struct countdown *countdown)
{
    errno = countdown == &reads ? EIO : ENOMEM;
    return ++countdown->made == countdown->failing;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's own names
#define WRAP(type, name, countdown, failure, parameters, arguments)       \
    type __real_##name parameters;                                        \
    type __wrap_##name parameters                                         \
    {                                                                     \
        return fails(&(countdown)) ? (failure) : __real_##name arguments; \
    }

WRAP(void *, malloc, allocations, NULL, (size_t size), (size))
WRAP(void *, calloc, allocations, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, allocations, NULL, (void *old, size_t size), (old, size))
WRAP(ssize_t, read, reads, -1, (int file, void *into, size_t size), (file, into, size))
WRAP(ssize_t, pread, reads, -1, (int file, void *into, size_t size, off_t at), (file, into, size, at))
// NOLINTEND(bugprone-reserved-identifier)

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDOUT_FILENO);

    close(descriptor);
    return descriptor;
}

static void print_trial(long place, struct transcript transcript)
{
    printf("%ld %llu %d %lld %d\n", place, (unsigned long long)transcript.hash, transcript.failures,
           (long long)transcript.ops, transcript.lost_data);
}

// Only one call fails, so the question that met it is asked again, of the same session.
static void sweep_failures(const char *path, struct countdown *countdown, long stride, size_t variant)
{
    print_trial(-1, ask_everything(path, variant, 1));
    for (countdown->failing = 1;; countdown->failing += stride) {
        countdown->made = 0;
        struct transcript transcript = ask_everything(path, variant, 1);

        if (countdown->made < countdown->failing) {
            return;
        }
        print_trial(countdown->failing, transcript);
    }
}

static struct transcript ask_of_bytes(const void *bytes, size_t length, size_t variant)
{
    struct memory_file file = memory_file_of(bytes, length);
    struct transcript transcript = ask_everything(file.path, variant, 0);

    close(file.descriptor);
    return transcript;
}

static void sweep_bytes(const char *path, bool flip, long stride)
{
    static uint8_t bytes[MAX_TRACE_BYTES];
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(bytes, 1, sizeof bytes, file) : 0;

    print_trial(-1, ask_of_bytes(bytes, length, 0));
    for (size_t at = 0; at < length; at += (size_t)stride) {
        uint8_t change = (uint8_t)(flip ? 1U << at * 7 / 3 % 8 : 0);

        bytes[at] ^= change;
        print_trial((long)at, ask_of_bytes(bytes, flip ? length : at, at / (size_t)stride));
        bytes[at] ^= change;
    }
    if (file) {
        fclose(file);
    }
}

int main(int count, char **arguments)
{
    if (count < 4) {
        return 2;
    }
    long stride = strtol(arguments[3], NULL, 10);
    int descriptor = lowest_free_descriptor();
    char kind = arguments[1][0];

    if (kind == 'a' || kind == 'r') {
        sweep_failures(arguments[2], kind == 'a' ? &allocations : &reads, stride,
                       count > 4 ? strtoul(arguments[4], NULL, 10) : 0);
    } else {
        sweep_bytes(arguments[2], kind == 'f', stride);
    }
    return lowest_free_descriptor() == descriptor ? 0 : 1;
}
