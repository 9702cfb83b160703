// Every importer, by way of its probe. The seeds decide which one a run explores.
#include "base/fail.h"
#include "base/hash.h"
#include "digest/digest.h"
#include "harness.h"
#include "import/import.h"

#define INPUTS_PER_FULL_RUN 16 // the reports cost far more than parsing does

struct trial {
    struct gw_pool *pool;
    struct memory_file file;
};

static void parse(void *context)
{
    const struct trial *trial = context;
    struct gw_input *input =
        gw_input_open(trial->pool, trial->file.path, (struct gw_import_options){1, .chunk_bytes = 1000});

    if (gw_is_digest(input->database)) {
        gw_read_digest(trial->pool, input->database);
    } else {
        gw_import(trial->pool, input);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct trial trial = {gw_pool_new_root(HARNESS_MEMORY_BYTES), memory_file_of(bytes, length)};
    uint64_t hash = gw_hash_bytes((const char *)bytes, length);
    struct gw_error error;

    setenv("PATH", "/nonexistent", true); // no nsys may be found
    if (gw_try(parse, &trial, &error) && hash % INPUTS_PER_FULL_RUN == 0) {
        ask_everything(trial.file.path, hash / INPUTS_PER_FULL_RUN, 0);
    }
    gw_pool_free(trial.pool);
    close(trial.file.descriptor);
    return 0;
}
