#include "findings/findings.h"

#define ROW struct gw_finding
static const struct gw_column columns[] = {
    GW_COLUMN(id, GW_SHOW | GW_MATCH),
    GW_COLUMN(title, GW_SHOW | GW_LONG),
    GW_COLUMN(cost_ns, GW_SHOW, "up to"),
    GW_COLUMN(share, GW_SHOW),
    GW_COLUMN(evidence, GW_BELOW, "why"),
    GW_COLUMN(site, GW_BELOW | GW_LONG, "at"),
    GW_COLUMN(fix, GW_BELOW, "try"),
    GW_COLUMN(start_ns),
    GW_COLUMN(end_ns),
};
const struct gw_table_spec gw_findings_table = GW_TABLE("findings", "Findings", GW_CARDS, 0, columns);
const struct gw_table_spec gw_top_findings_table = GW_TABLE("top_findings", "Findings", GW_CARDS, 2, columns);

static const char *site_of(const struct gw_diagnosis *diagnosis, const struct gw_account *account)
{
    struct gw_view *view = diagnosis->request->view;
    const struct gw_op *example = gw_top_kernel(account).example;
    struct gw_context context =
        example && !example->in_graph ? gw_context_of_op(view, example) : (struct gw_context){0};

    return gw_site_text(view, example ? gw_site_of(view, &context) : gw_top_site(account).id);
}

gw_findings gw_findings_of(const struct gw_diagnosis *diagnosis)
{
    gw_findings findings = {0};
    const struct gw_finding_rule *rule;

    for (size_t i = 0; (rule = gw_finding_rule_at(i)); i++) {
        const struct gw_account *account = &diagnosis->accounts[rule->account];
        double share = gw_ratio(account->time_ns, gw_diagnosed_ns(diagnosis));
        bool placed = account->worst_ns > 0;

        if (rule->min_percent > 0 && !(100 * share >= rule->min_percent)) {
            continue;
        }
        struct gw_finding finding = {rule->id,
                                     account->time_ns,
                                     share,
                                     .site = site_of(diagnosis, account),
                                     .start_ns = placed ? account->worst.start_ns : GW_NULL,
                                     .end_ns = placed ? account->worst.end_ns : GW_NULL};

        if (rule->describe(diagnosis, account, &finding)) {
            finding.share = gw_ratio(finding.cost_ns, gw_diagnosed_ns(diagnosis));
            *GW_APPEND(diagnosis->request->pool, findings) = finding;
        }
    }
    GW_SORT_ROWS(diagnosis->request->pool, findings, cost_ns, id);
    return findings;
}

static void run_findings(const struct gw_request *request)
{
    const struct gw_diagnosis *diagnosis = gw_diagnose(request);
    gw_findings findings = gw_findings_of(diagnosis);

    GW_ADD_TABLE(request->result, &gw_findings_table, findings);
    if (gw_lacks(request, GW_RECORD_OPS)) {
        return;
    }
    gw_note(request->result, "%s %s (%s)%s.",
            findings.count ? "Costs are the most that a fix could save in" : "Nothing stands out in",
            diagnosis->scope.windows ? gw_counted(diagnosis->scope.steps, "steady step").text : "the whole span",
            gw_time(gw_diagnosed_ns(diagnosis)).text,
            diagnosis->lead_ns > 0 ? ", with the lead from the first step marker" : "");
}

const struct gw_report gw_findings_report = {
    "findings", "what is wrong, what it costs, and what to try", run_findings, {&gw_findings_table}, GW_NEED_EVENTS};
