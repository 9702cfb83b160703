// Two shapes of parallel work. The calling thread takes part, and where no more threads can be had it does all
// of it. A failure in any worker stops the rest and reaches the caller.
#pragma once

#include "base/pool.h"

#define GW_MAX_THREADS 64

// Calls work(context, index) for each index below `count`, in any order.
void gw_parallel_for(unsigned threads, size_t count, void (*work)(void *context, size_t index), void *context);

// A stream of pieces, each of which passes through three stages on one worker. Only `process` runs on many
// pieces at once; `fetch` and `commit` take them one at a time and in order. So the outcome, a failure included,
// is the same for any number of threads, and at most one piece for each worker is in memory.
struct gw_pipeline {
    bool (*fetch)(void *context, unsigned worker); // false at the end of the stream
    void (*process)(void *context, unsigned worker);
    void (*commit)(void *context, unsigned worker);
    void *context;
};

void gw_pipeline_run(unsigned threads, const struct gw_pipeline *pipeline);
