// Columns, as the user names them: for --sort and --columns.
#pragma once

#include "table/result.h"

// The heading that is printed over it.
const char *gw_title_of(struct gw_pool *pool, const struct gw_column *column);

// Sorts each table that has the column. Fails if none has.
void gw_sort_tables(struct gw_pool *pool, const struct gw_result *result, const char *word);

// The result with each table that has any of these columns narrowed to them. With `keeps_others`, the rest stay, and
// are not shown. Fails for a column that no table has. It lives no longer than `result`.
struct gw_result gw_choose_columns(struct gw_pool *pool, const struct gw_result *result, const char *words,
                                   bool keeps_others);
