// What the user may have meant. gw_nearest_name is in the public header.
#pragma once

#include "base/text.h"
#include "base/vector.h"

// "did you mean kernels?" if a name is near the word, and otherwise "choose from" and all of them.
const char *gw_suggest(struct gw_pool *pool, const char *word, const gw_texts *names);
