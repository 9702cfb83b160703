// Findings: what is wrong, what it costs at most, and what to try.
#pragma once

#include "findings/diagnosis.h"

struct gw_finding {
    const char *id;
    int64_t cost_ns; // GW_NULL where the trace cannot say
    double share;
    const char *title, *evidence, *site, *fix;
    int64_t start_ns, end_ns; // of its worst case
};

typedef GW_VECTOR(struct gw_finding) gw_findings;

extern const struct gw_table_spec gw_findings_table, gw_top_findings_table;

// The costliest first.
gw_findings gw_findings_of(const struct gw_diagnosis *diagnosis);

// A rule speaks when its account holds at least this share of the time. finding_rules.c has them all.
struct gw_finding_rule {
    const char *id;
    enum gw_account_kind account;
    int min_percent;
    // Fills in the words. Returns false if there is nothing to say after all.
    bool (*describe)(const struct gw_diagnosis *diagnosis, const struct gw_account *account,
                     struct gw_finding *finding);
};

const struct gw_finding_rule *gw_finding_rule_at(size_t index); // NULL past the last
