// Texts in the columns of a terminal.
#pragma once

#include "base/text.h"

size_t gw_width_of(const char *text);

// Cut in the middle to fit: names differ at both ends.
const char *gw_fit(struct gw_pool *pool, const char *text, size_t width, bool ascii);

// Fits the names of one column, in place. Each keeps the part that tells it from the name most like it.
void gw_fit_apart(struct gw_pool *pool, const char **names, size_t count, size_t width, bool ascii);
