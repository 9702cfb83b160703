// Every importer, by way of its probe. The seeds decide which one a run explores.
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    ask_everything_of_bytes(bytes, length);
    return 0;
}
