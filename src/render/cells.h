// Values as people read them, for text and Markdown.
#pragma once

#include "render/fit.h"
#include "render/render.h"
#include "table/columns.h"

// With control characters spelled out and bad bytes replaced, so that it cannot command a terminal.
const char *gw_printable(struct gw_pool *pool, const char *text, bool ascii);

// In a readable unit; "-" for null. Texts come back as they are.
const char *gw_cell_text(struct gw_pool *pool, const struct gw_column *column, const struct gw_value *value);

// The sum of a column from a row on; null if it has no numbers there.
struct gw_value gw_sum_from(const struct gw_table *table, size_t column, size_t first_row);

// Whether a column is for people, and has something to say in this table.
bool gw_is_worth_showing(const struct gw_table *table, size_t column);
bool gw_is_numeric(const struct gw_table *table, size_t column);

// The input's name and headline; for a table about all inputs, the result's own. NULL if there is none.
const char *gw_heading_of(struct gw_pool *pool, const struct gw_result *result, int64_t input);

const char *gw_paragraph_of(const struct gw_table *table, size_t row);

// A card's shown columns in one line: "sync: Syncs drain the queue (costs 3 ms, 12%)".
const char *gw_card_heading(struct gw_pool *pool, const struct gw_table *table, size_t row);
// Names the cards from a row on.
const char *gw_cards_left_out(struct gw_pool *pool, const struct gw_table *table, size_t first_row);
