// The layout is that of "Database File Format" in SQLite's documentation, sections 1.6 and 2.1.
#include "io/btree.h"

#include <unistd.h>

#include "base/hash.h"

#define INTERIOR_PAGE 5
#define LEAF_PAGE 13
#define MAX_DEPTH 12
#define SLACK_BYTES 32 // after a page, so that a number at its very end can be read without a check

struct walk {
    struct gw_pool *pool;
    const struct gw_btree *tree;
    int64_t next_id, last_id; // ids must rise
    uint32_t pages_left;      // a damaged tree may have a loop
    int fields;               // of a record, up to the last that is wanted
    uint8_t *pages;           // one for each depth
    gw_numbers *values;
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

// A record lists the type of each field, and then their bytes. `end` is where its part on this page ends.
static bool read_record(const struct walk *walk, const uint8_t *start, const uint8_t *end, int64_t id, int64_t *row)
{
    static const uint8_t sizes[12] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
    int64_t slots[GW_BTREE_MAX_COLUMNS + 2]; // the row id, an absent column, and then the fields
    const uint8_t *types = start;
    uint64_t header_bytes = take_varint(&types);

    if (header_bytes > (size_t)(end - start)) {
        return false;
    }
    const uint8_t *body = start + header_bytes;

    for (int field = 0; field < walk->fields; field++) {
        if (types >= start + header_bytes) {
            return false; // a column that was added later, whose default only SQLite knows
        }
        uint64_t type = take_varint(&types);
        uint64_t size = type < 12 ? sizes[type] : (type - 12) / 2;

        if (size > (size_t)(end - body)) {
            return false;
        }
        slots[field + 2] = type >= 1 && type <= 6   ? (int64_t)__builtin_bswap64(gw_load_word(body)) >> (64 - 8 * size)
                           : type == 8 || type == 9 ? (int64_t)type - 8
                                                    : GW_NULL;
        body += size;
    }
    slots[GW_BTREE_ROW_ID + 2] = id;
    slots[GW_BTREE_ABSENT + 2] = GW_NULL;
    for (size_t column = 0; column < walk->tree->width; column++) {
        row[column] = slots[walk->tree->places[column] + 2];
    }
    return true;
}

// At least this much; the rest of a long record is on other pages.
static size_t bytes_on_page(size_t usable_bytes, uint64_t record_bytes)
{
    size_t least = (usable_bytes - 12) * 32 / 255 - 23;

    return record_bytes <= usable_bytes - 35 ? record_bytes : least;
}

static bool read_leaf_cell(struct walk *walk, const uint8_t *cell, const uint8_t *page_end)
{
    size_t local_bytes = bytes_on_page(walk->tree->usable_bytes, take_varint(&cell));
    int64_t id = (int64_t)take_varint(&cell);

    if (id < walk->next_id || id > walk->last_id) {
        return id > walk->last_id || walk->values->count == 0;
    }
    if (cell > page_end || local_bytes > (size_t)(page_end - cell) || id == INT64_MAX) {
        return false;
    }
    walk->next_id = id + 1;
    GW_RESERVE(walk->pool, *walk->values, walk->values->count + walk->tree->width);
    walk->values->count += walk->tree->width;
    return read_record(walk, cell, cell + local_bytes, id,
                       walk->values->items + walk->values->count - walk->tree->width);
}

static const uint8_t *load_page(struct walk *walk, uint64_t number, size_t depth)
{
    const struct gw_btree *tree = walk->tree;
    uint8_t *page = walk->pages + depth * (tree->page_bytes + SLACK_BYTES);
    uint64_t offset = (number - 1) * tree->page_bytes;

    if (depth == MAX_DEPTH || number < 2 || walk->pages_left-- == 0) {
        return NULL;
    }
    if (tree->image.bytes) {
        return offset + tree->page_bytes <= tree->image.length
                   ? memcpy(page, tree->image.bytes + offset, tree->page_bytes)
                   : NULL;
    }
    return pread(tree->descriptor, page, tree->page_bytes, (off_t)offset) == (ssize_t)tree->page_bytes ? page : NULL;
}

static bool read_page(struct walk *walk, uint64_t number, size_t depth)
{
    const uint8_t *page = load_page(walk, number, depth);

    if (!page || (page[0] != LEAF_PAGE && page[0] != INTERIOR_PAGE)) {
        return false;
    }
    size_t usable_bytes = walk->tree->usable_bytes;
    size_t first_pointer = page[0] == LEAF_PAGE ? 8 : 12;
    size_t pointers_end = first_pointer + 2 * big_endian(page + 3, 2);

    for (size_t pointer = first_pointer; pointer < pointers_end; pointer += 2) {
        size_t offset = pointers_end <= usable_bytes ? big_endian(page + pointer, 2) : 0;
        const uint8_t *key = page + offset + 4; // in an interior cell: the last id of the child before it

        if (offset < pointers_end || offset >= usable_bytes) {
            return false;
        }
        if (page[0] == LEAF_PAGE) {
            if (!read_leaf_cell(walk, page + offset, page + usable_bytes)) {
                return false;
            }
            continue;
        }
        int64_t child_last_id = (int64_t)take_varint(&key);

        if (child_last_id >= walk->next_id && !read_page(walk, big_endian(page + offset, 4), depth + 1)) {
            return false;
        }
        if (child_last_id >= walk->last_id) {
            return true;
        }
    }
    return page[0] == LEAF_PAGE || read_page(walk, big_endian(page + 8, 4), depth + 1);
}

bool gw_btree_read(struct gw_pool *pool, const struct gw_btree *tree, int64_t first_id, int64_t last_id,
                   gw_numbers *values)
{
    struct walk walk = {pool,
                        tree,
                        first_id,
                        last_id,
                        tree->page_count,
                        .pages = gw_allocate(pool, MAX_DEPTH + 1, tree->page_bytes + SLACK_BYTES),
                        .values = values};

    for (size_t column = 0; column < tree->width; column++) {
        walk.fields = tree->places[column] >= walk.fields ? tree->places[column] + 1 : walk.fields;
    }
    bool read = walk.fields <= GW_BTREE_MAX_COLUMNS && read_page(&walk, tree->root_page, 0);

    gw_release(walk.pages);
    return read;
}
