#include "compare/diff.h"

#include <math.h>

#include "base/fail.h"
#include "derive/names.h"

#define MIN_NOTABLE_SHARE 0.01 // of the busy time

#define ROW struct gw_total
static const struct gw_column total_columns[] = {
    GW_COLUMN(basis),       GW_COLUMN(kind),
    GW_COLUMN(before_ns),   GW_COLUMN(after_ns),
    GW_COLUMN(delta_ns),    GW_COLUMN(delta_share),
    GW_COLUMN(verdict),     GW_COLUMN(before_steps),
    GW_COLUMN(after_steps), GW_COLUMN(sentence, GW_SHOW),
};
static const struct gw_column kind_columns[] = {
    GW_COLUMN(kind, GW_SHOW),           GW_COLUMN(before_ns, GW_SHOW),
    GW_COLUMN(after_ns, GW_SHOW),       GW_COLUMN(delta_ns, GW_SHOW | GW_SIGNED),
    GW_COLUMN(verdict, GW_SHOW),        GW_COLUMN(before_steps, GW_IF_ROOM),
    GW_COLUMN(after_steps, GW_IF_ROOM),
};
static const struct gw_column category_columns[] = {
    GW_COLUMN_AT("category", kind, GW_SHOW),
    GW_COLUMN(before_ns, GW_SHOW | GW_SUM),
    GW_COLUMN(after_ns, GW_SHOW | GW_SUM),
    GW_COLUMN(delta_ns, GW_SHOW | GW_SUM | GW_SIGNED),
};
static const struct gw_table_spec total_table = GW_TABLE("diff_total", NULL, GW_VERDICT, 0, total_columns);
static const struct gw_table_spec kinds_table = GW_TABLE("diff_kinds", "Each kind of step", GW_GRID, 0, kind_columns);
static const struct gw_table_spec categories_table =
    GW_TABLE("diff_categories", "By category", GW_GRID, 8, category_columns);
#undef ROW

struct side {
    int64_t calls, budget_ns, mean_ns, median_ns, workgroups, registers, shared_bytes;
    double calls_per_step;
    const char *grid, *block;
};

struct row {
    const char *name, *before_name, *short_name, *category, *match, *verdict, *change;
    struct side before, after;
    int64_t delta_ns, size_ns;
    const char *outcome; // its verdict, or else its match
};

#define ROW struct row
#define BOTH(member, ...)                                        \
    GW_COLUMN_AT("before_" #member, before.member, __VA_ARGS__), \
        GW_COLUMN_AT("after_" #member, after.member, __VA_ARGS__)
static const struct gw_column columns[] = {
    GW_COLUMN(name, GW_MATCH),
    GW_COLUMN(before_name, GW_MATCH),
    GW_COLUMN(short_name, GW_SHOW | GW_LONG, "name"),
    GW_COLUMN(category),
    GW_COLUMN(match),
    GW_COLUMN(delta_ns, GW_SHOW | GW_SUM | GW_SIGNED),
    GW_COLUMN_AT("before_median_ns", before.median_ns, GW_SHOW, "median"),
    GW_COLUMN_AT("after_median_ns", after.median_ns, GW_SHOW, "to"),
    GW_COLUMN(verdict),
    GW_COLUMN(outcome, GW_SHOW),
    GW_COLUMN_AT("before_calls", before.calls, GW_IF_ROOM, "calls"),
    GW_COLUMN_AT("after_calls", after.calls, GW_IF_ROOM, "to"),
    GW_COLUMN(change, GW_BELOW, ""),
    BOTH(calls_per_step, 0),
    BOTH(budget_ns, 0),
    BOTH(mean_ns, 0),
    BOTH(workgroups, 0),
    BOTH(grid, 0),
    BOTH(block, 0),
    BOTH(registers, 0),
    BOTH(shared_bytes, 0),
};
static const struct gw_table_spec table =
    GW_TABLE("diff", "What moved (the deltas add up to the whole change)", GW_GRID, 12, columns);

typedef GW_VECTOR(struct row) row_list;

// ---- What is compared ----

static void check_sides(const struct gw_comparison *comparison)
{
    for (int side = GW_BEFORE; side <= GW_AFTER; side++) {
        GW_EACH (run, comparison->sides[side]) {
            if (run->head.ops == 0 ||
                gw_wall_of(comparison->pool, &(gw_profiles){run, 1, 1}, GW_TOTAL_SCOPE).steps == 0) {
                gw_fail(GW_ERROR_INCOMPARABLE,
                        "%s: has no GPU work to compare; `gpuwhy summary` on it says why there may be none", run->path);
            }
            if (run->head.lost_data && !isnan(comparison->options.fail_over)) {
                gw_fail(GW_ERROR_INCOMPARABLE, "%s: has lost data (%s), so the gate cannot judge it; record it again",
                        run->path, run->head.lost_data);
            }
        }
    }
}

static void warn_of_difference(const struct gw_comparison *comparison, const char *code, const char *what,
                               const char *before, const char *after)
{
    if (before && after && !gw_equal(before, after)) {
        gw_warn(comparison->result,
                (struct gw_warning){code,
                                    gw_format(comparison->pool,
                                              "the %s differs, which may explain a change: %s before, %s after", what,
                                              before, after),
                                    -1, 1, false});
    }
}

static struct gw_total total_of(const struct gw_comparison *comparison, const char *scope)
{
    struct gw_wall walls[] = {gw_wall_of(comparison->pool, &comparison->sides[GW_BEFORE], scope),
                              gw_wall_of(comparison->pool, &comparison->sides[GW_AFTER], scope)};
    bool whole = gw_is_any(scope, GW_TOTAL_SCOPE "|" GW_FOCUS_SCOPE);
    bool of_calls = gw_equal(scope, GW_CALL_SCOPE);

    if (walls[GW_BEFORE].steps == 0 || walls[GW_AFTER].steps == 0) {
        return (struct gw_total){0};
    }
    int64_t delta_ns = walls[GW_AFTER].step_ns - walls[GW_BEFORE].step_ns;

    return (struct gw_total){NULL,
                             whole      ? "total"
                             : of_calls ? "call"
                                        : "step",
                             whole || of_calls || gw_equal(scope, "step") ? NULL : scope,
                             gw_judge_wall(comparison->pool, walls),
                             walls[GW_BEFORE].step_ns,
                             walls[GW_AFTER].step_ns,
                             delta_ns,
                             whole ? GW_NULL : walls[GW_BEFORE].steps,
                             whole ? GW_NULL : walls[GW_AFTER].steps,
                             gw_ratio(delta_ns, walls[GW_BEFORE].step_ns)};
}

// Like is compared with like: of the kinds of step that both sides have, the one that took the most time.
static gw_totals choose_scope(struct gw_comparison *comparison)
{
    static const char *const scopes[] = {"step", "prefill", "decode", "mixed"};
    gw_totals kinds = {0};
    double most_ns = -1;
    bool inferred = false;

    if (total_of(comparison, GW_CALL_SCOPE).basis) {
        comparison->scope = comparison->sample_scope = GW_CALL_SCOPE;
        comparison->per_step = true;
        return kinds;
    }
    comparison->scope = total_of(comparison, GW_FOCUS_SCOPE).basis ? GW_FOCUS_SCOPE : GW_TOTAL_SCOPE;
    for (size_t i = 0; i < GW_COUNT_OF(scopes); i++) {
        struct gw_total total = total_of(comparison, scopes[i]);

        if (total.basis) {
            *GW_APPEND(comparison->pool, kinds) = total;
            comparison->scope =
                (double)total.before_ns * (double)total.before_steps > most_ns ? scopes[i] : comparison->scope;
            most_ns = fmax(most_ns, (double)total.before_ns * (double)total.before_steps);
        }
    }
    for (int side = GW_BEFORE; side <= GW_AFTER; side++) {
        inferred |= comparison->sides[side].items[0].head.inferred_steps == GW_YES;
    }
    comparison->per_step = kinds.count > 0;
    // Inferred steps are a guess, so no call is left out of the statistics on their account.
    comparison->sample_scope = inferred && comparison->per_step ? GW_TOTAL_SCOPE : comparison->scope;
    return kinds;
}

// ---- Rows ----

static struct side side_of(const struct gw_comparison *comparison, const struct gw_pairing *pairing, int which)
{
    const struct gw_tally *tally = &pairing->sides[which];
    const struct gw_profile_item *item =
        tally->first ? tally->first
                     : &(struct gw_profile_item){.workgroups = GW_NULL, .registers = GW_NULL, .shared_bytes = GW_NULL};

    return (struct side){pairing->match ? tally->calls : GW_NULL,
                         tally->step_budget_ns,
                         tally->first ? tally->mean_ns : GW_NULL,
                         tally->first ? tally->median_ns : GW_NULL,
                         item->workgroups,
                         item->registers,
                         item->shared_bytes,
                         comparison->per_step && pairing->match ? tally->step_calls : nan(""),
                         item->grid,
                         item->block};
}

static bool differs(int64_t before, int64_t after)
{
    return before != GW_NULL && after != GW_NULL && before != after;
}

static const char *ratio_in_words(struct gw_pool *pool, int64_t before, int64_t after)
{
    double ratio = gw_ratio(after, before);

    return ratio == 0.5 ? "half" : ratio == 0.25 ? "a quarter" : gw_format(pool, "%s times", gw_rounded(ratio).text);
}

static void describe_shape_change(struct gw_buffer *text, const struct side *before, const struct side *after)
{
    if (differs(before->workgroups, after->workgroups)) {
        gw_putf(text, "; the grid is %s the size (%s to %s workgroups)",
                ratio_in_words(text->pool, before->workgroups, after->workgroups), gw_count(before->workgroups).text,
                gw_count(after->workgroups).text);
    }
    if (before->block && after->block && !gw_equal(before->block, after->block)) {
        gw_putf(text, "; block %s to %s", before->block, after->block);
    }
    if (differs(before->registers, after->registers)) {
        gw_putf(text, "; registers %lld to %lld", (long long)before->registers, (long long)after->registers);
    }
    if (differs(before->shared_bytes, after->shared_bytes)) {
        gw_putf(text, "; shared memory %s to %s", gw_size(before->shared_bytes).text,
                gw_size(after->shared_bytes).text);
    }
}

static const char *describe_change(const struct gw_comparison *comparison, const struct gw_pairing *pairing,
                                   const struct row *row)
{
    struct gw_buffer text = {.pool = comparison->pool};
    double calls[] = {pairing->sides[GW_BEFORE].step_calls, pairing->sides[GW_AFTER].step_calls};

    if (!row->match || gw_is_any(row->match, "added|removed")) {
        return NULL;
    }
    if (gw_equal(row->match, "renamed")) {
        const char **names = gw_short_names(text.pool, (const char *[]){row->before_name, row->name}, 2);

        gw_putf(&text, "; renamed from %s", names[0]);
    }
    if (gw_calls_changed(pairing)) {
        gw_putf(&text, "; called %s often (%s to %s%s)", calls[GW_AFTER] > calls[GW_BEFORE] ? "more" : "less",
                gw_amount(calls[GW_BEFORE]).text, gw_amount(calls[GW_AFTER]).text,
                comparison->per_step ? " a step" : "");
    }
    describe_shape_change(&text, &row->before, &row->after);
    return text.length ? gw_buffer_text(&text) + 2 : NULL;
}

static row_list rows_of(const struct gw_comparison *comparison, const gw_pairings *pairings)
{
    row_list rows = {0};

    GW_EACH (pairing, *pairings) {
        struct row row = {gw_item_of(pairing)->name,
                          pairing->sides[GW_BEFORE].first ? pairing->sides[GW_BEFORE].first->name : NULL,
                          NULL,
                          gw_item_of(pairing)->category,
                          pairing->match,
                          pairing->verdict,
                          NULL,
                          side_of(comparison, pairing, GW_BEFORE),
                          .after = side_of(comparison, pairing, GW_AFTER)};

        row.delta_ns = row.after.budget_ns - row.before.budget_ns;
        row.size_ns = row.delta_ns < 0 ? -row.delta_ns : row.delta_ns;
        row.change = describe_change(comparison, pairing, &row);
        row.short_name = row.name;
        row.outcome = row.verdict ? row.verdict : row.match;
        *GW_APPEND(comparison->pool, rows) = row;
    }
    GW_SORT_ROWS(comparison->pool, rows, size_ns, name);
    if (gw_equal(comparison->options.by, "kernel")) {
        GW_SHORTEN(comparison->pool, rows, name, short_name);
    }
    return rows;
}

static gw_totals categories_of(const struct gw_comparison *comparison, const gw_pairings *kernels)
{
    struct gw_intern names = {0};
    struct gw_map row_of_name = {0};
    gw_totals rows = {0};

    GW_EACH (pairing, *kernels) {
        const char *name =
            pairing->match && gw_item_of(pairing)->category ? gw_item_of(pairing)->category : gw_item_of(pairing)->name;
        struct gw_total *row =
            GW_GROUP(comparison->pool, row_of_name, rows, gw_intern_text(comparison->pool, &names, name), .kind = name);

        row->before_ns += pairing->sides[GW_BEFORE].step_budget_ns;
        row->after_ns += pairing->sides[GW_AFTER].step_budget_ns;
        row->delta_ns = row->after_ns - row->before_ns;
        row->size_ns = row->delta_ns < 0 ? -row->delta_ns : row->delta_ns;
    }
    GW_SORT_ROWS(comparison->pool, rows, size_ns, kind);
    return rows;
}

// ---- The sentence ----

static bool is_real_change(const struct row *row)
{
    return row->delta_ns != 0 &&
           (!gw_equal(row->verdict, "same") || (row->change && gw_contains(row->change, "called ")));
}

static const char *cause_of(struct gw_pool *pool, const struct row *row)
{
    const char *delta = gw_copy_text(pool, gw_signed_time(row->delta_ns).text);

    if (!row->match) {
        return gw_format(pool, "%s \"%s\" time (%s)", row->delta_ns > 0 ? "more" : "less", row->name, delta);
    }
    if (!row->verdict) {
        return gw_format(pool, "%s, which was %s (%s)", row->short_name, row->match, delta);
    }
    double per_call = gw_ratio(row->after.mean_ns, row->before.mean_ns);
    double overall = gw_ratio(row->after.budget_ns, row->before.budget_ns);

    if (row->change && gw_contains(row->change, "called ") && !(fabs(log(per_call)) > fabs(log(overall / per_call)))) {
        return gw_format(pool, "%s, called %s often (%s)", row->short_name,
                         gw_contains(row->change, "called more") ? "more" : "less", delta);
    }
    return gw_format(pool, "%s, from %s to %s a call (%s)", row->short_name, gw_time(row->before.median_ns).text,
                     gw_time(row->after.median_ns).text, delta);
}

static const char *sentence_of(const struct gw_comparison *comparison, const struct gw_total *total,
                               const row_list *rows, const gw_totals *categories)
{
    struct gw_buffer text = {.pool = comparison->pool};
    bool same = gw_equal(total->verdict, "same");
    const struct row *main = NULL;
    const struct row *kernel = NULL; // the largest change of a kernel that is beyond noise
    const struct gw_total *category = NULL;
    int64_t busy_ns = 0;

    GW_EACH (each, *categories) {
        busy_ns += gw_starts_with(each->kind, "idle: ") ? 0 : each->before_ns;
        category = !category && (each->delta_ns > 0) == (total->delta_ns > 0) ? each : category;
    }
    GW_EACH (row, *rows) {
        main = !main && !same && is_real_change(row) && (row->delta_ns > 0) == (total->delta_ns > 0) ? row : main;
        kernel = !kernel && row->match && is_real_change(row) && !gw_equal(row->verdict, "unsure") &&
                         gw_ratio(row->size_ns, busy_ns) >= MIN_NOTABLE_SHARE
                     ? row
                     : kernel;
    }
    gw_putf(&text,
            comparison->per_step                          ? "A %s%s%s"
            : gw_equal(comparison->scope, GW_FOCUS_SCOPE) ? "The main stretch"
                                                          : "The whole run",
            total->kind ? total->kind : "", total->kind ? " " : "", total->basis);
    gw_putf(&text, " went from %s to %s (%s%s%s)", gw_time(total->before_ns).text, gw_time(total->after_ns).text,
            total->delta_ns < 0 ? "-" : "+", gw_percent(fabs(total->delta_share)).text,
            same                                 ? ", within noise"
            : gw_equal(total->verdict, "unsure") ? ", from too few samples to rule out noise"
                                                 : "");
    if (main && category && gw_equal(comparison->options.by, "kernel") &&
        category->size_ns > main->size_ns + main->size_ns / 2) { // many kernels moved together
        gw_putf(&text, ", above all through %s kernels (%s)", category->kind, gw_signed_time(category->delta_ns).text);
    } else if (main) {
        gw_putf(&text, ", above all through %s", cause_of(comparison->pool, main));
    }
    if (kernel && kernel != main && (!main || !main->match)) {
        gw_putf(&text, "; on the GPU, the largest change is %s", cause_of(comparison->pool, kernel));
    }
    gw_put_char(&text, '.');
    return gw_buffer_text(&text);
}

static void note_basis(const struct gw_comparison *comparison, const struct gw_total *total)
{
    if (gw_equal(comparison->scope, GW_CALL_SCOPE)) {
        gw_note(comparison->result,
                "Both sides are benchmarks, so times are for one call: the mean of %s before and %s after.",
                gw_count(total->before_steps).text, gw_count(total->after_steps).text);
    } else if (comparison->per_step) {
        gw_note(comparison->result,
                "Times are per step: the mean of %s before and %s after, with partial and warm-up steps left out where "
                "there are others.",
                gw_count(total->before_steps).text, gw_count(total->after_steps).text);
    } else {
        gw_note(comparison->result, "Times are totals, since the two sides have no kind of step in common.");
    }
}

void gw_compare_runs(struct gw_result *result, struct gw_pool *pool, const gw_profiles sides[2],
                     struct gw_diff_options options)
{
    struct gw_comparison comparison = {result, pool, sides, .options = options};
    const struct gw_profile_head *heads[] = {&sides[GW_BEFORE].items[0].head, &sides[GW_AFTER].items[0].head};

    check_sides(&comparison);
    warn_of_difference(&comparison, "different-gpu", "GPU", heads[GW_BEFORE]->gpu, heads[GW_AFTER]->gpu);
    warn_of_difference(&comparison, "different-settings", "profiler's setting", heads[GW_BEFORE]->settings,
                       heads[GW_AFTER]->settings);
    gw_totals kinds = choose_scope(&comparison);
    struct gw_total total = total_of(&comparison, comparison.scope);
    gw_pairings kernels = gw_pair_items(pool, sides, comparison.scope, comparison.sample_scope, "kernel");
    gw_pairings asked = gw_equal(options.by, "kernel")
                            ? kernels
                            : gw_pair_items(pool, sides, comparison.scope, comparison.sample_scope, options.by);
    row_list rows = rows_of(&comparison, &asked);

    gw_totals categories = categories_of(&comparison, &kernels);

    total.sentence = sentence_of(&comparison, &total, &rows, &categories);
    result->report = "diff";
    gw_add_rows(result, &total_table, &total, 1);
    if (!isnan(options.fail_over)) {
        gw_add_gate(&comparison, total, &kinds, &kernels);
    }
    gw_add_rows(result, &kinds_table, kinds.items, kinds.count > 1 ? kinds.count : 0);
    GW_ADD_TABLE(result, &categories_table, categories);
    GW_ADD_TABLE(result, &table, rows);
    note_basis(&comparison, &total);
}
