// Reads CSV with a header, row by row, in whichever dialect a profiler or a spreadsheet left it: commas,
// semicolons or tabs; any line ending; a byte order mark; empty rows; quotes inside a quoted field doubled or not.
#pragma once

#include "base/vector.h"
#include "io/source.h"

struct gw_csv {
    struct gw_pool *pool;
    struct gw_source *source;
    struct gw_buffer window;
    size_t at;
    bool drained;
    char separator;

    gw_texts header;
    GW_VECTOR(struct gw_slice) fields; // of the current row
    uint64_t row;                      // its number; the header is row 1
    bool unfinished;                   // the file ends in it, with no line ending
    bool unclosed;                     // the file ends inside its quotes
    bool zeroed;                       // it has NULs, as a crash leaves them
};

struct gw_csv *gw_csv_open(struct gw_pool *pool, struct gw_source *source);
bool gw_csv_next(struct gw_csv *csv);

// By its header in any case; SIZE_MAX if there is none.
size_t gw_csv_column(const struct gw_csv *csv, const char *name);

// Empty where the row lacks the column.
static inline struct gw_slice gw_csv_field(const struct gw_csv *csv, size_t column)
{
    return column < csv->fields.count ? csv->fields.items[column] : (struct gw_slice){"", 0};
}

// Whether the first line of the text that is not empty has this word, in any case.
bool gw_csv_header_has(struct gw_slice head, const char *name);
