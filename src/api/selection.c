// Selections, from the words in which the command line and the API spell them.
#include "api/session.h"
#include "base/hash.h"

static int64_t parse_count(struct gw_slice text, const char *option, const char *example)
{
    int64_t number = gw_parse_integer(text);

    if (number < 0) {
        gw_fail(GW_ERROR_USAGE, "%s takes %s", option, example);
    }
    return number;
}

static void parse_steps(const char *text, struct gw_selection *selection)
{
    const char *example = "a step's number or a run of them, such as 3, 3-5 or 3-";
    const char *dash = strchr(text, '-');

    selection->first_step =
        parse_count((struct gw_slice){text, dash ? (size_t)(dash - text) : strlen(text)}, "--steps", example);
    selection->last_step = !dash     ? selection->first_step
                           : dash[1] ? parse_count(gw_slice_of(dash + 1), "--steps", example)
                                     : INT64_MAX;
    if (selection->last_step < selection->first_step) {
        gw_fail(GW_ERROR_USAGE, "--steps takes %s", example);
    }
}

struct compiling {
    struct gw_pool *pool;
    struct gw_selection *selection;
};

static void compile_within(void *context)
{
    const struct compiling *compiling = context;

    compiling->selection->within_regex = gw_regex_compile(compiling->pool, compiling->selection->within, "--within");
}

struct gw_selection gw_parse_selection(struct gw_pool *pool, struct gw_selection_text text)
{
    struct gw_error error;
    struct gw_selection selection = {
        .device =
            text.device ? parse_count(gw_slice_of(text.device), "--device", "a GPU's number, such as 0") : GW_NULL,
        .first_step = GW_NULL,
        .last_step = GW_NULL,
        .within = text.within,
        .from_ns = text.from ? gw_parse_time_ns(text.from, "--from") : GW_NULL,
        .to_ns = text.to ? gw_parse_time_ns(text.to, "--to") : GW_NULL,
        .focus = gw_equal(text.scope, "focus"),
        .whole = gw_equal(text.scope, "whole"),
    };

    if (text.scope && !selection.focus && !selection.whole) {
        gw_fail(GW_ERROR_USAGE, "the scope is \"focus\" or \"whole\"");
    }
    if (text.steps) {
        parse_steps(text.steps, &selection);
    }
    if (text.to && selection.to_ns <= gw_or(selection.from_ns, 0)) {
        gw_fail(GW_ERROR_USAGE, "--to must be later than --from");
    }
    // A range's name need not be a valid regular expression.
    if (text.within && !gw_try(compile_within, &(struct compiling){pool, &selection}, &error) &&
        error.status != GW_ERROR_USAGE) {
        gw_rethrow(&error);
    }
    return selection;
}

struct gw_selection_text gw_merge_selections(struct gw_selection_text own, struct gw_selection_text defaults)
{
    return (struct gw_selection_text){
        own.device ? own.device : defaults.device,
        own.steps ? own.steps : defaults.steps,
        own.within ? own.within : defaults.within,
        own.from ? own.from : defaults.from,
        own.to ? own.to : defaults.to,
        own.scope ? own.scope : defaults.scope,
    };
}

uint64_t gw_hash_texts(uint64_t hash, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hash = gw_hash_mix(hash, texts[i] ? gw_hash_bytes(texts[i], strlen(texts[i])) : 0);
    }
    return hash;
}

uint64_t gw_hash_selection(uint64_t hash, struct gw_selection_text text)
{
    const char *texts[] = {text.device, text.steps, text.within, text.from, text.to, text.scope};
    GW_LISTS_ALL(texts, sizeof text / sizeof *texts);

    return gw_hash_texts(hash, texts, GW_COUNT_OF(texts));
}
