// Sweeps of damage over one trace:  sweep cuts|flips|allocations|reads TRACE [STRIDE]
// It prints how many trials it made and how many still gave an answer. Sanitizers do the rest of the judging.
#include <errno.h>

#include "../fuzz/harness.h"

// The linker sends gpuwhy's own calls here. The call with this number fails.
static struct countdown {
    long failing, made;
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

struct score {
    long trials, answers;
};

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDOUT_FILENO);

    close(descriptor);
    return descriptor;
}

static struct score sweep_failures(const char *path, struct countdown *countdown, long stride)
{
    struct score score = {0};

    for (countdown->failing = 1;; countdown->failing += stride) {
        countdown->made = 0;
        bool answered = ask_everything(path, 0);

        if (countdown->made < countdown->failing) {
            return score;
        }
        score = (struct score){score.trials + 1, score.answers + answered};
    }
}

static struct score sweep_bytes(const char *path, bool flip, long stride)
{
    static unsigned char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    struct score score = {0};

    for (size_t at = 0; at < length; at += (size_t)stride) {
        unsigned char change = (unsigned char)(flip ? 1U << at * 7 / 3 % 8 : 0);

        bytes[at] ^= change;
        score = (struct score){score.trials + 1, score.answers + ask_everything_of_bytes(bytes, flip ? length : at)};
        bytes[at] ^= change;
    }
    if (file) {
        fclose(file);
    }
    return score;
}

int main(int count, char **arguments)
{
    if (count < 3) {
        return 2;
    }
    long stride = count > 3 ? strtol(arguments[3], NULL, 10) : 1;
    int descriptor = lowest_free_descriptor();
    char kind = arguments[1][0];
    struct score score = kind == 'a' || kind == 'r'
                             ? sweep_failures(arguments[2], kind == 'a' ? &allocations : &reads, stride)
                             : sweep_bytes(arguments[2], kind == 'f', stride);

    printf("%ld %ld\n", score.trials, score.answers);
    return lowest_free_descriptor() == descriptor ? 0 : 1;
}
