// rocpd has no records of waits, but it keeps each call's arguments, and so the handles of events and streams.
#pragma once

#include "import/import.h"

struct rocpd_arguments {
    struct gw_input *input;
    struct gw_trace *trace;
    const char *table;
    uint32_t process;
    int64_t (*correlation_of)(void *context, int64_t event_id);
    void *context;
};

// Call it once the process's calls and ops are in the trace. It reads a row for each argument of each call, so it
// is only worth its time where streams wait for each other.
void rocpd_read_waits(const struct rocpd_arguments *arguments);
