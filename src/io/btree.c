// The layout is that of "Database File Format" in SQLite's documentation, sections 1.6 and 2.1.
#include "io/btree.h"

#include <unistd.h>

#include "base/fail.h"
#include "base/hash.h"

#define INTERIOR_PAGE 5
#define LEAF_PAGE 13
#define FILE_HEADER_BYTES 100 // at the start of page 1
#define MIN_CELL_BYTES 4
#define MAX_DEPTH 20
#define MAX_READ_AHEAD_BYTES (128 * GW_KIB)
#define SLACK_BYTES 32 // after a page, so that a number at its very end can be read without a check

struct walk {
    struct gw_pool *pool;
    const struct gw_btree *tree;
    int64_t first_id, last_id; // that are wanted
    int64_t least_id;          // that the next cell may have: ids must rise
    uint32_t pages_left;       // a damaged tree may have a loop
    int fields;                // of a record, up to the last that is wanted
    size_t record_width;       // in the first leaf; 0 before it
    bool plain;                // so far
    uint8_t *pages;            // one for each depth
    gw_numbers *values;
    uint8_t *ahead; // the file's bytes from `ahead_offset` on
    uint64_t ahead_offset;
    size_t ahead_bytes;
};

struct page {
    const uint8_t *bytes, *header, *pointers;
    size_t cell_count;
    size_t content_start, taken_bytes; // where the cells begin, and how much from there on is accounted for
    int64_t most_id;                   // by its parent's key
};

static uint64_t big_endian(const uint8_t *bytes, unsigned length)
{
    return __builtin_bswap64(gw_load_word(bytes)) >> (64 - 8 * length);
}

static inline uint64_t take_varint(const uint8_t **at)
{
    uint64_t value = 0;

    for (int i = 0; i < 8; i++) {
        uint8_t byte = *(*at)++;

        value = value << 7 | (byte & 0x7F);
        if (GW_LIKELY(byte < 0x80)) {
            return value;
        }
    }
    return value << 8 | *(*at)++;
}

bool gw_btree_read_header(struct gw_btree *tree, struct gw_slice head)
{
    const uint8_t *bytes = (const uint8_t *)head.bytes;

    if (head.length < 100) {
        return false;
    }
    tree->page_bytes = big_endian(bytes + 16, 2) == 1 ? 65536 : big_endian(bytes + 16, 2);
    tree->usable_bytes = tree->page_bytes - bytes[20];
    tree->page_count = (uint32_t)big_endian(bytes + 28, 4);
    return tree->page_bytes >= 512 && tree->usable_bytes >= 480;
}

static inline uint64_t bytes_of_type(uint64_t type)
{
    static const uint8_t sizes[12] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};

    return GW_LIKELY(type < 12) ? sizes[type] : (type - 12) / 2;
}

// Types change from row to row with the sizes of their numbers, so they choose from a table, and not between branches.
static inline int64_t integer_of_type(uint64_t type, const uint8_t *bytes)
{
    static const struct {
        int64_t mask, constant;
        unsigned shift;
    } ways[] = {{0, GW_NULL}, {-1, 0, 56}, {-1, 0, 48},  {-1, 0, 40}, {-1, 0, 32},
                {-1, 0, 16},  {-1, 0, 0},  {0, GW_NULL}, {0, 0},      {0, 1}};
    size_t way = type < GW_COUNT_OF(ways) ? type : 0;

    return ((int64_t)__builtin_bswap64(gw_load_word(bytes)) >> ways[way].shift & ways[way].mask) | ways[way].constant;
}

// A record lists the type of each field, and then their bytes. `end` is where its part on this page ends.
static bool read_record(const struct walk *walk, const uint8_t *start, const uint8_t *end, int64_t id, int64_t *row)
{
    int64_t slots[GW_BTREE_MAX_COLUMNS + 2]; // the row id, an absent column, and then the fields
    const uint8_t *types = start;
    uint64_t header_bytes = take_varint(&types);

    if (header_bytes > (size_t)(end - start)) {
        return false;
    }
    const uint8_t *body = start + header_bytes;

    for (int field = 0, fields = walk->fields; field < fields; field++) {
        if (types >= start + header_bytes) {
            return false; // a column that was added later, whose default only SQLite knows
        }
        uint64_t type = GW_LIKELY(*types < 0x80) ? *types++ : take_varint(&types);
        uint64_t size = bytes_of_type(type);

        if (size > (size_t)(end - body)) {
            return false;
        }
        slots[field + 2] = integer_of_type(type, body);
        body += size;
    }
    slots[GW_BTREE_ROW_ID + 2] = id;
    slots[GW_BTREE_ABSENT + 2] = GW_NULL;
    for (size_t column = 0, width = walk->tree->width; column < width; column++) {
        row[column] = slots[walk->tree->places[column] + 2];
    }
    return true;
}

// The rest of a long record is on other pages.
static size_t bytes_on_page(size_t usable_bytes, uint64_t record_bytes)
{
    size_t most = usable_bytes - 35;

    if (GW_LIKELY(record_bytes <= most)) {
        return record_bytes;
    }
    size_t least = (usable_bytes - 12) * 32 / 255 - 23;
    size_t filling = least + (record_bytes - least) % (usable_bytes - 4);

    return filling <= most ? filling : least;
}

// NULL if its pointer leads outside the cells.
static const uint8_t *cell_at(const struct walk *walk, const struct page *page, size_t index)
{
    size_t offset = big_endian(page->pointers + 2 * index, 2);

    return offset >= page->content_start && offset < walk->tree->usable_bytes ? page->bytes + offset : NULL;
}

// All records of a table have the same columns, so a leaf with others belongs to another table.
static bool is_like_the_other_leaves(struct walk *walk, const uint8_t *record, size_t local_bytes)
{
    const uint8_t *types = record;
    const uint8_t *end = record + gw_min_size(local_bytes, take_varint(&(const uint8_t *){record}));
    size_t width = 0;

    for (; types < end; width++) {
        take_varint(&types);
    }
    walk->record_width = walk->record_width ? walk->record_width : width;
    return width == walk->record_width;
}

static void take_row(struct walk *walk, const uint8_t *record, size_t local_bytes, int64_t id)
{
    GW_RESERVE(walk->pool, *walk->values, walk->values->count + walk->tree->width);
    walk->plain = read_record(walk, record, record + local_bytes, id, walk->values->items + walk->values->count);
    walk->values->count += walk->tree->width;
}

static bool read_leaf(struct walk *walk, struct page *page)
{
    const uint8_t *page_end = page->bytes + walk->tree->usable_bytes;

    for (size_t i = 0; i < page->cell_count; i++) {
        const uint8_t *cell = cell_at(walk, page, i);
        const uint8_t *record = cell;

        if (!cell) {
            return false;
        }
        uint64_t record_bytes = take_varint(&record);
        int64_t id = (int64_t)take_varint(&record);
        size_t local_bytes = bytes_on_page(walk->tree->usable_bytes, record_bytes);
        size_t cell_bytes = (size_t)(record - cell) + local_bytes + (local_bytes < record_bytes ? 4 : 0);

        if (id < walk->least_id || id > page->most_id || cell_bytes > (size_t)(page_end - cell) ||
            (i == 0 && !is_like_the_other_leaves(walk, record, local_bytes))) {
            return false;
        }
        page->taken_bytes += gw_max_size(cell_bytes, MIN_CELL_BYTES);
        walk->least_id = id + (id < INT64_MAX);
        if (walk->plain && id >= walk->first_id && id <= walk->last_id) {
            take_row(walk, record, local_bytes, id);
        }
    }
    return true;
}

static bool read_page(struct walk *walk, uint64_t number, size_t depth, int64_t most_id);

// Each cell has a child, and a key that is at least that child's last id. One more child follows the last key.
static bool read_interior(struct walk *walk, struct page *page, size_t depth)
{
    for (size_t i = 0; i < page->cell_count; i++) {
        const uint8_t *cell = cell_at(walk, page, i);

        if (!cell) {
            return false;
        }
        const uint8_t *key_end = cell + 4;
        int64_t key = (int64_t)take_varint(&key_end);
        bool wanted = key >= walk->first_id && walk->least_id <= walk->last_id;

        if (key < walk->least_id || key >= page->most_id ||
            (wanted && !read_page(walk, big_endian(cell, 4), depth + 1, key))) {
            return false;
        }
        page->taken_bytes += (size_t)(key_end - cell);
        walk->least_id = key + 1;
    }
    return walk->least_id > walk->last_id || read_page(walk, big_endian(page->header + 8, 4), depth + 1, page->most_id);
}

// Cells, free blocks and fragments fill the rest of a page exactly, so a cell that was dropped from the count shows.
static bool is_accounted_for(const struct walk *walk, const struct page *page)
{
    size_t usable_bytes = walk->tree->usable_bytes;
    size_t taken_bytes = page->taken_bytes + page->header[7];
    size_t free_from = page->content_start;

    for (size_t block = big_endian(page->header + 1, 2); block; block = big_endian(page->bytes + block, 2)) {
        if (block < free_from || block + MIN_CELL_BYTES > usable_bytes) {
            return false;
        }
        size_t block_bytes = big_endian(page->bytes + block + 2, 2);

        taken_bytes += block_bytes;
        free_from = block + gw_max_size(block_bytes, MIN_CELL_BYTES);
    }
    return page->content_start + taken_bytes == usable_bytes;
}

// A table's pages often follow each other. For as long as they do, each read takes twice as much as the last.
static void read_ahead(struct walk *walk, uint64_t offset)
{
    bool follows = offset == walk->ahead_offset + walk->ahead_bytes;
    size_t wanted =
        gw_max_size(follows ? gw_min_size(2 * walk->ahead_bytes, MAX_READ_AHEAD_BYTES) : 0, walk->tree->page_bytes);
    ssize_t got = pread(walk->tree->descriptor, walk->ahead, wanted, (off_t)offset);

    if (got < 0) {
        gw_fail(GW_ERROR_INPUT, "cannot be read: %s", gw_errno_text());
    }
    walk->ahead_offset = offset;
    walk->ahead_bytes = (size_t)got;
}

static const uint8_t *load_page(struct walk *walk, uint64_t number, size_t depth)
{
    const struct gw_btree *tree = walk->tree;
    uint8_t *page = walk->pages + depth * (tree->page_bytes + SLACK_BYTES);
    uint64_t offset = (number - 1) * tree->page_bytes;

    if (depth == MAX_DEPTH || number < (depth ? 2 : 1) || walk->pages_left-- == 0) {
        return NULL;
    }
    if (tree->image.bytes) {
        return offset + tree->page_bytes <= tree->image.length
                   ? memcpy(page, tree->image.bytes + offset, tree->page_bytes)
                   : NULL;
    }
    if (offset < walk->ahead_offset || offset + tree->page_bytes > walk->ahead_offset + walk->ahead_bytes) {
        read_ahead(walk, offset);
    }
    return offset + tree->page_bytes <= walk->ahead_offset + walk->ahead_bytes
               ? memcpy(page, walk->ahead + (offset - walk->ahead_offset), tree->page_bytes)
               : NULL;
}

static bool read_page(struct walk *walk, uint64_t number, size_t depth, int64_t most_id)
{
    struct page page = {load_page(walk, number, depth), .most_id = most_id};

    if (!page.bytes) {
        return false;
    }
    page.header = page.bytes + (number == 1 ? FILE_HEADER_BYTES : 0);
    bool is_leaf = page.header[0] == LEAF_PAGE;

    page.pointers = page.header + (is_leaf ? 8 : 12);
    page.cell_count = big_endian(page.header + 3, 2);
    page.content_start = (uint16_t)(big_endian(page.header + 5, 2) - 1) + (size_t)1; // 0 stands for 65,536
    if ((!is_leaf && page.header[0] != INTERIOR_PAGE) || page.content_start > walk->tree->usable_bytes ||
        (size_t)(page.pointers - page.bytes) + 2 * page.cell_count > page.content_start ||
        (depth > 0 && page.cell_count == 0)) {
        return false;
    }
    return (is_leaf ? read_leaf(walk, &page) : read_interior(walk, &page, depth)) && is_accounted_for(walk, &page);
}

enum gw_pages gw_btree_read(struct gw_pool *pool, const struct gw_btree *tree, int64_t first_id, int64_t last_id,
                            gw_numbers *values)
{
    size_t pages_bytes = (MAX_DEPTH + 1) * (tree->page_bytes + SLACK_BYTES);
    struct walk walk = {pool,
                        tree,
                        first_id,
                        last_id,
                        INT64_MIN,
                        tree->page_count,
                        .pages = gw_allocate(pool, 1, pages_bytes + MAX_READ_AHEAD_BYTES),
                        .values = values};

    walk.ahead = walk.pages + pages_bytes;

    for (size_t column = 0; column < tree->width; column++) {
        walk.fields = tree->places[column] >= walk.fields ? tree->places[column] + 1 : walk.fields;
    }
    walk.plain = values && walk.fields <= GW_BTREE_MAX_COLUMNS;
    bool sound = read_page(&walk, tree->root_page, 0, INT64_MAX);

    gw_release(walk.pages);
    return !sound ? GW_PAGES_DAMAGED : walk.plain ? GW_PAGES_READ : GW_PAGES_NOT_PLAIN;
}
