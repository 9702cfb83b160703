// POSIX extended regular expressions, owned by a pool. \d also stands for a digit, as people expect.
#pragma once

#include "base/pool.h"

struct gw_regex;

// A bad pattern is a usage error that begins with `source`: the option or the line that it came from.
struct gw_regex *gw_regex_compile(struct gw_pool *pool, const char *pattern, const char *source);

// No regex matches everything; no text matches no regex.
bool gw_regex_matches(const struct gw_regex *regex, const char *text);
