// A kernel was renamed if a new one of its category, with a like name, has nearly its place in the sequence.
#include <math.h>

#include "compare/diff.h"
#include "derive/names.h"

#define MAX_POSITION_SHIFT 0.25
#define MIN_LIKENESS 0.5

// Each kernel that is gone is held against the new ones nearest to its place: all of them if they are few, and else
// enough to keep the work linear.
#define TRIALS_FOR_ALL 1000000
#define MIN_NEIGHBOURS 8 // on each side

struct candidate {
    int64_t key; // by category, then position
    struct gw_pairing *pairing;
    const struct gw_profile_item *item;
    gw_numbers triples;
};

typedef GW_VECTOR(struct candidate) candidates;

struct rename {
    int64_t order; // the best first
    struct gw_pairing *gone, *added;
};

typedef GW_VECTOR(struct rename) renames;

static double shift_of(const struct candidate *gone, const struct candidate *added)
{
    double shift = fabs(gone->item->position - added->item->position);

    return isnan(shift) ? 0 : shift;
}

static const gw_numbers *triples_of(struct gw_pool *pool, struct candidate *candidate)
{
    if (!candidate->triples.items) {
        candidate->triples = gw_name_triples(pool, candidate->item->name);
    }
    return &candidate->triples;
}

static void try_pair(struct gw_pool *pool, struct candidate *gone, struct candidate *added, renames *found)
{
    if (gone->key >> 32 != added->key >> 32 || shift_of(gone, added) > MAX_POSITION_SHIFT) {
        return;
    }
    double likeness = gw_name_likeness(triples_of(pool, gone), triples_of(pool, added));

    if (likeness >= MIN_LIKENESS) {
        *GW_APPEND(pool, *found) =
            (struct rename){(int64_t)(1e9 * (shift_of(gone, added) - likeness)), gone->pairing, added->pairing};
    }
}

static void list_candidates(struct gw_pool *pool, const gw_pairings *pairings, candidates only[2])
{
    struct gw_intern categories = {0};

    GW_EACH (pairing, *pairings) {
        if (pairing->match && (!pairing->sides[GW_BEFORE].first || !pairing->sides[GW_AFTER].first)) {
            const struct gw_profile_item *item = gw_item_of(pairing);
            uint32_t category = gw_intern_text(pool, &categories, item->category ? item->category : "");
            uint32_t place = item->position >= 0 && item->position <= 1 ? (uint32_t)(item->position * UINT32_MAX) : 0;

            *GW_APPEND(pool, only[pairing->sides[GW_AFTER].first != NULL]) =
                (struct candidate){(int64_t)gw_pair(category, place), pairing, .item = item};
        }
    }
    GW_SORT_BY_KEY(pool, only[GW_AFTER], NULL);
}

void gw_pair_renamed(struct gw_pool *pool, const gw_pairings *pairings)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(pool);
    candidates only[2] = {0};
    renames found = {0};

    list_candidates(scratch, pairings, only);
    GW_EACH (gone, only[GW_BEFORE]) {
        size_t reach = gw_max_size(MIN_NEIGHBOURS, TRIALS_FOR_ALL / 2 / only[GW_BEFORE].count);
        size_t place = GW_COUNT_UP_TO(only[GW_AFTER], gone->key);

        for (size_t i = place - gw_min_size(place, reach); i < gw_min_size(place + reach, only[GW_AFTER].count); i++) {
            try_pair(scratch, gone, &only[GW_AFTER].items[i], &found);
        }
    }
    GW_SORT_BY_KEY(scratch, found, NULL);
    GW_EACH (rename, found) {
        if (rename->gone->sides[GW_BEFORE].first && !rename->added->sides[GW_BEFORE].first) {
            rename->added->sides[GW_BEFORE] = rename->gone->sides[GW_BEFORE];
            rename->added->match = "renamed";
            rename->gone->sides[GW_BEFORE] = (struct gw_tally){0};
        }
    }
}
