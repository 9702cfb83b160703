// Failure. gw_fail unwinds to the innermost gw_try of its thread, and pools (pool.h) own every resource, so the
// code between the two needs no error paths. The public API turns each failure into a returned value.
//
// Never let a failure unwind through another library's frames: a callback from SQLite has a gw_try of its own.
#pragma once

#include "base/common.h"
#include "gpuwhy.h"

struct gw_error {
    enum gw_status status;
    char message[1020];
};

_Noreturn void gw_fail(enum gw_status status, const char *format, ...) GW_PRINTF(2);
_Noreturn void gw_rethrow(const struct gw_error *error);

// Runs work(context). If that fails, fills `error` and returns false.
bool gw_try(void (*work)(void *context), void *context, struct gw_error *error);

// The system's words for errno.
const char *gw_errno_text(void);
