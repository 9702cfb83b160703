// The distances at which names recur suggest lengths for a layer. For each length, the longest stretch that equals
// itself one length later gives a pattern, and the pattern that covers the most ops wins. Its ops are then set aside,
// and the search starts over: a backward pass has layers of its own.
#include "derive/layers.h"

#include "base/hash.h"
#include "base/sort.h"

#define MAX_LENGTH 4096
#define MAX_CANDIDATES 32
#define MAX_LAYER_KINDS 4
#define MIN_REPEATS 3
#define MIN_SHARE_PERCENT 5
#define GOOD_ENOUGH_PERCENT 85 // a shorter pattern wins if it covers this much of what the best does
#define TAKEN GW_NONE

struct search {
    struct gw_pool *pool;
    gw_launched_ops entries;
    uint32_t *names; // TAKEN once part of a layer
};

struct match {
    size_t length;
    gw_indexes places; // `length` for each repeat
};

static void list_ops(struct search *search, struct gw_gpu_view *gpu)
{
    const struct gw_steps *steps = gw_steps_of(gpu);
    const struct gw_step *typical = gw_typical_step(search->pool, steps, gw_main_step_kind(steps));
    bool *selected = GW_NEW_ARRAY(search->pool, bool, gpu->device->ops.count);

    GW_EACH_OP (op, gpu) {
        const struct gw_step *step = gw_step_of(gpu->view->facts, gpu->device, op);

        selected[GW_INDEX_OF(gpu->device->ops, op)] = !typical || (step && step->number == typical->number);
    }
    search->entries = gw_list_by_launch(gpu->view->facts, search->pool, gpu->device, selected);
    search->names = GW_NEW_ARRAY(search->pool, uint32_t, search->entries.count);
    for (size_t i = 0; i < search->entries.count; i++) {
        search->names[i] = search->entries.items[i].op->name;
    }
}

// Single names recur within a layer too, so longer runs of them get a vote as well.
static void vote(const struct search *search, size_t run_length, int64_t *votes)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(search->pool);
    struct gw_map last_place = {0};

    for (uint32_t i = 0; i + run_length <= search->entries.count; i++) {
        uint32_t *last = gw_map_at(
            scratch, &last_place, gw_hash_bytes((const char *)(search->names + i), run_length * sizeof *search->names));

        if (*last != GW_NONE && i - *last < MAX_LENGTH && search->names[i] != TAKEN) {
            votes[i - *last]++;
        }
        *last = i;
    }
}

// GW_NONE if there is no such stretch.
static size_t start_of_longest_stretch(const struct search *search, size_t length)
{
    size_t best_start = GW_NONE;
    size_t best_run = length - 1;
    size_t run = 0;

    for (size_t i = 0; i + length < search->entries.count; i++) {
        run = search->names[i] != TAKEN && search->names[i] == search->names[i + length] ? run + 1 : 0;
        if (run > best_run) {
            best_run = run;
            best_start = i + 1 - run;
        }
    }
    return best_start;
}

// Adds one repeat if it begins at `at`, passing over a few stray ops. Returns where to look next.
static size_t match_at(const struct search *search, const uint32_t *pattern, struct match *match, size_t at)
{
    size_t strays_left = match->length < 4 ? 0 : 1 + match->length / 16;
    size_t count_before = match->places.count;
    size_t matched = 0;
    size_t i = at;

    for (; i < search->entries.count && matched < match->length; i++) {
        if (search->names[i] == pattern[matched]) {
            *GW_APPEND(search->pool, match->places) = (uint32_t)i;
            matched++;
        } else if (matched == 0 || strays_left-- == 0) {
            break;
        }
    }
    if (matched < match->length) {
        match->places.count = count_before;
    }
    return matched < match->length ? at + 1 : i;
}

static struct match match_length(const struct search *search, size_t length)
{
    struct match match = {.length = length};
    size_t start = start_of_longest_stretch(search, length);
    bool varied = false;

    for (size_t i = 1; start != GW_NONE && i < length; i++) {
        varied |= search->names[start + i] != search->names[start];
    }
    for (size_t at = 0; varied && at < search->entries.count;) {
        at = match_at(search, search->names + start, &match, at);
    }
    match.places.count = match.places.count >= MIN_REPEATS * length ? match.places.count : 0;
    return match;
}

static struct match best_match(const struct search *search)
{
    int64_t *votes = GW_NEW_ARRAY(search->pool, int64_t, MAX_LENGTH);
    struct match matches[MAX_CANDIDATES] = {0};
    struct match best = {0};
    size_t most_ops = 0;

    for (size_t run_length = 1; run_length <= 64; run_length *= 4) {
        vote(search, run_length, votes);
    }
    for (size_t i = 0; i < MAX_CANDIDATES; i++) {
        size_t length = 2;

        for (size_t other = 3; other < MAX_LENGTH; other++) {
            length = votes[other] > votes[length] ? other : length;
        }
        matches[i] = votes[length] > 0 ? match_length(search, length) : best;
        most_ops = gw_max_size(most_ops, matches[i].places.count);
        votes[length] = 0;
    }
    for (const struct match *match = matches; most_ops > 0 && match < matches + MAX_CANDIDATES; match++) {
        if (100 * match->places.count >= GOOD_ENOUGH_PERCENT * most_ops &&
            (!best.length || match->length < best.length)) {
            best = *match;
        }
    }
    return best;
}

gw_layers gw_find_layers(struct gw_pool *pool, struct gw_gpu_view *gpu)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(pool);
    struct search search = {.pool = scratch};
    gw_layers layers = {0};

    list_ops(&search, gpu);
    while (layers.count < MAX_LAYER_KINDS) {
        struct match match = best_match(&search);

        if (match.length == 0 || 100 * match.places.count < MIN_SHARE_PERCENT * search.entries.count) {
            break;
        }
        struct gw_layer layer = {match.length, match.places.count / match.length,
                                 GW_NEW_ARRAY(pool, const struct gw_op *, match.places.count)};

        for (size_t i = 0; i < match.places.count; i++) {
            layer.ops[i] = search.entries.items[match.places.items[i]].op;
            search.names[match.places.items[i]] = TAKEN;
        }
        *GW_APPEND(pool, layers) = layer;
    }
    return layers;
}
