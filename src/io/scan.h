// The two searches that JSON spends its time in, for each kind of processor. They run until they find something,
// so the text must be followed by GW_PADDING_BYTES of zeros.
#pragma once

#include "base/common.h"

#define GW_PADDING_BYTES 128

struct gw_scanner {
    const char *name;
    const char *(*find_string_stop)(const char *at); // the next quote, backslash or control byte
    const char *(*find_structure)(const char *at);   // the next quote, bracket, brace or NUL
};

extern const struct gw_scanner gw_portable_scanner;

// The fastest that this processor runs.
const struct gw_scanner *gw_best_scanner(void);
