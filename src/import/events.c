#include "import/events.h"

#include "base/hash.h"
#include "base/sort.h"

void gw_join_events(struct gw_pool *pool, struct gw_trace *trace, gw_event_uses *uses)
{
    GW_SCRATCH struct gw_pool *scratch = gw_pool_new(pool);
    struct gw_map latest_record = {0};

    GW_SORT_BY_KEY(scratch, *uses, NULL);
    GW_EACH (use, *uses) {
        uint64_t key = gw_hash_pair(use->process, use->event);

        if (use->records) {
            *gw_map_at(scratch, &latest_record, key) = GW_INDEX_OF(*uses, use);
            continue;
        }
        uint32_t found = use->event == GW_NULL ? GW_NONE : gw_map_get(&latest_record, key);
        const struct gw_event_use *record = found == GW_NONE ? NULL : &uses->items[found];

        gw_add_wait(trace, use->process,
                    (struct gw_wait){use->correlation, use->stream, record ? record->correlation : GW_NULL,
                                     record ? record->stream : GW_NULL});
    }
}
