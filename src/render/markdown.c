// Markdown that suits a pull request comment.
#include "base/units.h"
#include "render/cells.h"

// Every character that could start markup, a link, a mention or HTML is escaped.
static void put_escaped(struct gw_buffer *out, struct gw_pool *pool, const char *text)
{
    const char *start = gw_printable(pool, text, false);

    for (const char *at = start; *at; at++) {
        bool inside_word = *at == '_' && at > start && gw_is_alphanumeric(at[-1]) && gw_is_alphanumeric(at[1]);

        if (strchr("<>&@", *at) || (*at == ':' && at[1] == '/')) {
            gw_putf(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : *at == '&' ? "&amp;" : "&#%d;", *at);
        } else {
            gw_putf(out, strchr("\\`*_[]|~#$!", *at) && !inside_word ? "\\%c" : "%c", *at);
        }
    }
}

static void put_row(struct gw_buffer *out, struct gw_pool *pool, const struct gw_table *table, const bool *shown,
                    size_t row, bool is_rest)
{
    bool labelled = !is_rest;

    for (size_t index = 0; index < table->spec->column_count; index++) {
        const struct gw_column *column = &table->spec->columns[index];
        struct gw_value value = !is_rest                 ? *gw_cell(table, row, index)
                                : column->flags & GW_SUM ? gw_sum_from(table, index, row)
                                                         : (struct gw_value){GW_TYPE_NULL};

        if (!shown[index]) {
            continue;
        }
        gw_put(out, "| ");
        if (!labelled && !(column->flags & GW_SUM)) {
            gw_putf(out, "%s more", gw_count((int64_t)(table->row_count - row)).text);
            labelled = true;
        } else if (value.type != GW_TYPE_NULL) {
            put_escaped(out, pool, gw_cell_text(pool, column, &value));
        }
        gw_put_char(out, ' ');
    }
    gw_put(out, "|\n");
}

static void put_grid(struct gw_buffer *out, struct gw_pool *pool, const struct gw_table *table, size_t rows)
{
    bool *shown = GW_NEW_ARRAY(pool, bool, table->spec->column_count);
    struct gw_buffer rule = {.pool = pool};

    for (size_t column = 0; column < table->spec->column_count; column++) {
        shown[column] = gw_is_worth_showing(table, column);
        if (shown[column]) {
            gw_put(out, "| ");
            put_escaped(out, pool, gw_title_of(pool, &table->spec->columns[column]));
            gw_put_char(out, ' ');
            gw_put(&rule, gw_is_numeric(table, column) ? "|--:" : "|---");
        }
    }
    gw_putf(out, "|\n%s|\n", gw_buffer_text(&rule));
    for (size_t row = 0; row < rows + (rows < table->row_count); row++) {
        put_row(out, pool, table, shown, row, row == rows);
    }
}

static void put_card(struct gw_buffer *out, struct gw_pool *pool, const struct gw_table *table, size_t row)
{
    gw_put(out, "- **");
    put_escaped(out, pool, gw_card_heading(pool, table, row));
    gw_put(out, "**\n");
    for (size_t column = 0; column < table->spec->column_count; column++) {
        if (table->spec->columns[column].flags & GW_BELOW && gw_cell(table, row, column)->type == GW_TYPE_TEXT) {
            gw_putf(out, "  - %s: ", gw_title_of(pool, &table->spec->columns[column]));
            put_escaped(out, pool, gw_cell(table, row, column)->text);
            gw_put_char(out, '\n');
        }
    }
}

static void put_line(struct gw_buffer *out, struct gw_pool *pool, const char *before, const char *text,
                     const char *after)
{
    if (text) {
        gw_put(out, before);
        put_escaped(out, pool, text);
        gw_put(out, after);
    }
}

static void put_table(const struct gw_rendering *rendering, struct gw_pool *pool, const struct gw_table *table)
{
    enum gw_layout layout = table->spec->layout;
    size_t rows = gw_rows_shown(rendering, table, 0);

    put_line(rendering->out, pool, "### ", table->spec->title, "\n\n");
    if (layout == GW_GRID || layout == GW_BARE_GRID) {
        put_grid(rendering->out, pool, table, rows);
    }
    for (size_t row = 0; layout != GW_GRID && layout != GW_BARE_GRID && row < rows; row++) {
        if (layout == GW_CARDS) {
            put_card(rendering->out, pool, table, row);
        } else {
            put_line(rendering->out, pool, layout == GW_VERDICT ? "**" : "", gw_paragraph_of(table, row),
                     layout == GW_VERDICT ? "**\n" : "\n");
        }
    }
}

void gw_render_markdown(const struct gw_rendering *rendering)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(rendering->out->pool);
    const struct gw_table *previous = NULL;

    GW_EACH (table, rendering->result->tables) {
        if (!gw_shows_table(rendering, *table) || (*table)->row_count == 0 || (*table)->spec->layout == GW_UNSEEN ||
            ((*table)->is_aside && !rendering->table)) {
            continue;
        }
        gw_put(rendering->out, previous ? "\n" : "");
        if (!previous || previous->input != (*table)->input) {
            put_line(rendering->out, scratch, "## ", gw_heading_of(scratch, rendering->result, (*table)->input),
                     "\n\n");
        }
        put_table(rendering, scratch, *table);
        previous = *table;
    }
    GW_EACH (warning, rendering->result->warnings) { // a comment's reader does not see standard error
        put_line(rendering->out, scratch, "\n> Warning: ", warning->message, "\n");
    }
}
