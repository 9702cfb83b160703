// Makes tables fit one screen of 100 by 40 as text, by an estimate of their height. Other formats keep every row.
#pragma once

#include "table/result.h"

// Of the result's tables from `first` on, it shortens those with these names, in turn. The list ends with NULL.
void gw_fit_screen(struct gw_result *result, size_t first, const char *const *names);
