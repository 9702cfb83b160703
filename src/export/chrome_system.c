// OS calls and CPU samples get rows of their own, since they do not nest with the program's events. Metrics are
// counters.
#include "base/units.h"
#include "export/chrome.h"

static bool shows(const struct chrome_writer *writer, uint32_t process, int64_t start_ns, int64_t end_ns)
{
    return start_ns + writer->shift_ns >= 0 &&
           gw_system_ns(writer->view, process, (struct gw_span){start_ns, end_ns}) != GW_NULL;
}

static void put_thread(struct chrome_writer *writer, const struct gw_system_thread *thread, struct chrome_track track)
{
    const struct gw_system *system = &writer->trace->system;

    GW_EACH (call, thread->calls) {
        if (shows(writer, thread->process, call->start_ns, call->end_ns)) {
            chrome_begin_event(writer, "X", "os_call", gw_system_name(system, call->name), track, GW_SPAN_OF(call));
            chrome_end_event(writer);
        }
    }
    GW_EACH (sample, thread->samples) {
        if (sample->own.name != GW_NONE && shows(writer, thread->process, sample->at_ns, sample->at_ns)) {
            chrome_begin_event(writer, "X", "cpu_sample", gw_system_name(system, sample->own.name), track,
                               (struct gw_span){sample->at_ns, sample->at_ns});
            chrome_put_text(writer->out, "leaf", gw_system_name(system, sample->leaf.name));
            chrome_end_event(writer);
        }
    }
}

static void put_metric(struct chrome_writer *writer, const struct gw_meter *meter, const struct gw_metric *metric)
{
    const char *name = gw_format(writer->pool, "GPU %lld: %s", (long long)meter->gpu,
                                 gw_system_name(&writer->trace->system, metric->name));

    GW_EACH (reading, metric->readings) {
        if (shows(writer, GW_NONE, reading->at_ns, reading->at_ns)) {
            chrome_begin_event(writer, "C", "gpu_metric", name, (struct chrome_track){CHROME_FIRST_SYSTEM_PID, 0},
                               (struct gw_span){reading->at_ns, reading->at_ns});
            gw_putf(writer->out, "\"value\":%s", gw_exact(reading->value).text);
            chrome_end_event(writer);
        }
    }
}

void chrome_put_system(struct chrome_writer *writer)
{
    const struct gw_system *system = &writer->trace->system;

    if (system->threads.count + system->meters.count > 0) {
        chrome_name_track(writer, "process_name", (struct chrome_track){CHROME_FIRST_SYSTEM_PID, 0},
                          "OS calls, CPU samples and GPU metrics");
    }
    GW_EACH (thread, system->threads) {
        put_thread(writer, thread, (struct chrome_track){CHROME_FIRST_SYSTEM_PID, gw_or(thread->tid, 0)});
    }
    GW_EACH (meter, system->meters) {
        GW_EACH (metric, meter->metrics) {
            put_metric(writer, meter, metric);
        }
    }
}
