#include "base/regex.h"

#include <regex.h>

#include "base/fail.h"
#include "base/text.h"

struct gw_regex {
    regex_t compiled;
};

static void free_compiled(void *compiled)
{
    regfree(compiled);
}

static const char *expand_digit_classes(struct gw_pool *pool, const char *pattern)
{
    struct gw_buffer expanded = {.pool = pool};
    bool in_brackets = false;

    for (const char *at = pattern; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            gw_put(&expanded, in_brackets ? "0-9" : "[0-9]");
            at++;
        } else if (at[0] == '\\' && at[1] && !in_brackets) {
            gw_put_bytes(&expanded, at++, 2);
        } else {
            in_brackets = *at == '[' || (in_brackets && *at != ']');
            gw_put_char(&expanded, *at);
        }
    }
    return gw_buffer_text(&expanded);
}

struct gw_regex *gw_regex_compile(struct gw_pool *pool, const char *pattern, const char *source)
{
    struct gw_regex *regex = GW_NEW(pool, struct gw_regex);
    int status = regcomp(&regex->compiled, expand_digit_classes(pool, pattern), REG_EXTENDED | REG_NOSUB);

    if (status) {
        char reason[128];

        regerror(status, &regex->compiled, reason, sizeof reason);
        gw_fail(GW_ERROR_USAGE, "%s: '%s' is not a regular expression: %s", source, pattern, reason);
    }
    gw_pool_own(pool, free_compiled, &regex->compiled);
    return regex;
}

bool gw_regex_matches(const struct gw_regex *regex, const char *text)
{
    return !regex || (text && regexec(&regex->compiled, text, 0, NULL, 0) == 0);
}
