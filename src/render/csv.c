// A CSV file holds one table: a report's main one, or the one that was asked for. Several reports give several,
// each after an empty line and a "# name" line.
#include "base/map.h"
#include "render/cells.h"

static void put_text(struct gw_buffer *out, const char *text)
{
    const char *safe = gw_printable(out->pool, text, false);
    bool is_formula = *text && strchr("=+-@", text[strspn(text, " ")]) && text[strspn(text, " ")];
    bool quoted = is_formula || strpbrk(safe, ",\";") || *safe == '#';

    gw_put(out, quoted ? "\"" : "");
    gw_put(out, is_formula ? "'" : ""); // so that a spreadsheet does not run it
    for (const char *at = safe; *at; at++) {
        gw_put_bytes(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    }
    gw_put(out, quoted ? "\"" : "");
    gw_release((void *)safe);
}

static void put_rows(const struct gw_rendering *rendering, const struct gw_table *table, bool with_header)
{
    const struct gw_table_spec *spec = table->spec;
    struct gw_buffer *out = rendering->out;
    bool with_input = table->input >= 0;

    for (size_t column = 0; with_header && column < spec->column_count; column++) {
        gw_put(out, column ? "," : with_input ? "input," : "");
        put_text(out, spec->columns[column].name);
    }
    gw_put(out, with_header ? "\n" : "");
    for (size_t row = 0; row < gw_rows_shown(rendering, table, 0); row++) {
        if (with_input) {
            gw_putf(out, "%lld,", (long long)table->input);
        }
        for (size_t column = 0; column < spec->column_count; column++) {
            const struct gw_value *value = gw_cell(table, row, column);

            gw_put(out, column ? "," : "");
            if (value->type == GW_TYPE_TEXT) {
                put_text(out, value->text);
            } else if (value->type != GW_TYPE_NULL) {
                gw_put_json_value(out, value);
            }
        }
        gw_put_char(out, '\n');
    }
}

void gw_render_csv(const struct gw_rendering *rendering)
{
    GW_VECTOR(const struct gw_table_spec *) specs = {0};
    struct gw_map listed = {0};

    GW_EACH (table, rendering->result->tables) {
        if (gw_shows_table(rendering, *table) && (rendering->table || (*table)->is_main)) {
            GW_GROUP(rendering->out->pool, listed, specs, (uintptr_t)(*table)->spec, (*table)->spec);
        }
    }
    GW_EACH (spec, specs) {
        bool first = true;

        if (specs.count > 1) {
            gw_putf(rendering->out, "%s# %s\n", spec == specs.items ? "" : "\n", (*spec)->name);
        }
        GW_EACH (table, rendering->result->tables) {
            if ((*table)->spec == *spec && gw_shows_table(rendering, *table)) {
                put_rows(rendering, *table, first);
                first = false;
            }
        }
    }
}
