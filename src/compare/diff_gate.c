// Judges a comparison against the limit of --fail-over.
#include <math.h>

#include "base/fail.h"
#include "compare/diff.h"

#define ROW struct gw_total
static const struct gw_column gate_columns[] = {
    GW_COLUMN_AT("gate", kind), GW_COLUMN_AT("outcome", verdict), GW_COLUMN(before_ns),
    GW_COLUMN(delta_ns),        GW_COLUMN(delta_share),           GW_COLUMN(sentence, GW_SHOW),
};
static const struct gw_table_spec gate_table = GW_TABLE("diff_gate", NULL, GW_VERDICT, 0, gate_columns);

// Only changes that are not known to be noise count, so thousands of small ones cannot add up to an alarm.
static struct gw_total kernel_time_of(const struct gw_comparison *comparison, const gw_pairings *kernels)
{
    double before_ns = 0;
    double delta_ns = 0;
    double unsure_ns = 0;
    bool found[2] = {false, false};

    GW_EACH (pairing, *kernels) {
        const struct gw_tally *sides = pairing->sides;
        bool chosen = false;

        for (int side = GW_BEFORE; side <= GW_AFTER; side++) {
            chosen |= pairing->match && sides[side].first &&
                      !gw_starts_with_any(sides[side].first->name, "Memcpy |Memset ") &&
                      gw_regex_matches(comparison->options.match, sides[side].first->name);
        }
        if (chosen) {
            double change_ns = sides[GW_AFTER].step_total_ns - sides[GW_BEFORE].step_total_ns;

            found[GW_BEFORE] |= sides[GW_BEFORE].step_calls > 0;
            found[GW_AFTER] |= sides[GW_AFTER].step_calls > 0;
            before_ns += sides[GW_BEFORE].step_total_ns;
            delta_ns += gw_equal(pairing->verdict, "same") && !gw_calls_changed(pairing) ? 0 : change_ns;
            unsure_ns += gw_equal(pairing->verdict, "unsure") ? change_ns : 0;
        }
    }
    if (!found[GW_BEFORE] || !found[GW_AFTER]) {
        gw_fail(GW_ERROR_INCOMPARABLE, "the gate has no kernel to judge %s the change%s",
                found[GW_BEFORE] ? "after" : "before",
                comparison->options.match ? "; check --match against `gpuwhy kernels`" : "");
    }
    return (struct gw_total){.verdict = 2 * unsure_ns > delta_ns && unsure_ns > 0 ? "unsure" : "slower",
                             .before_ns = (int64_t)before_ns,
                             .delta_ns = (int64_t)delta_ns,
                             .delta_share = before_ns > 0 ? delta_ns / before_ns : delta_ns};
}

static bool fails(const struct gw_comparison *comparison, const struct gw_total *total)
{
    return total->delta_share > comparison->options.fail_over && !gw_equal(total->verdict, "same");
}

void gw_add_gate(const struct gw_comparison *comparison, struct gw_total gate, const gw_totals *kinds,
                 const gw_pairings *kernels)
{
    if (comparison->options.gate_kernels) {
        gate = kernel_time_of(comparison, kernels);
    }
    for (size_t i = 0; !comparison->options.gate_kernels && i < kinds->count; i++) {
        gate = !fails(comparison, &gate) && fails(comparison, &kinds->items[i]) ? kinds->items[i] : gate;
    }
    bool failed = fails(comparison, &gate);
    const char *caveat = failed && gw_equal(gate.verdict, "unsure")
                             ? ", and there are too few samples to call that noise"
                         : !failed && gate.delta_share > comparison->options.fail_over ? ", but within noise"
                                                                                       : "";

    gate.sentence =
        gw_format(comparison->pool, "Gate %s: %s%s%s changed by %s%s against a limit of %s%s.",
                  failed ? "FAILED" : "passed", gate.kind ? gate.kind : "", gate.kind ? " " : "",
                  comparison->options.gate_kernels ? "kernel time" : "wall time", gate.delta_ns < 0 ? "-" : "+",
                  gw_percent(fabs(gate.delta_share)).text, gw_percent(comparison->options.fail_over).text, caveat);
    gate.kind = comparison->options.gate_kernels ? "kernels" : "wall";
    gate.verdict = failed ? "failed" : "passed";
    gw_add_rows(comparison->result, &gate_table, &gate, 1);
    comparison->result->flags |= failed ? GW_RESULT_GATE_FAILED : 0;
}
