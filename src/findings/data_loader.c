// The GPU waits for the next batch.
#include "findings/rule.h"

static bool describe(const struct gw_account *account, struct gw_finding *finding)
{
    bool single = false;

    GW_EACH (text, account->inquiry->trace->texts.entries) {
        single |= gw_contains(text->bytes, "_SingleProcessDataLoaderIter");
    }
    finding->title = "The GPU waits for data";
    finding->evidence = GW_SAY("It sat idle while the host was in the data loader %s.%s", gw_how_often(account),
                               single ? " The loader runs in the main process (num_workers=0)." : "");
    finding->fix =
        single ? "Give the DataLoader num_workers > 0 and pin_memory=True, so that batches are made ahead."
        : gw_uses_pytorch(account)
            ? "Raise num_workers and prefetch_factor, set persistent_workers=True, or make each sample cheaper to load."
            : "Load the next batch on other threads while this one runs.";
    return true;
}

const struct gw_rule gw_data_loader_rule = {
    .id = "data-loader",
    .min_percent = 2,
    .reasons = GW_REASON(GW_DATA_LOADER),
    .waiting = "waiting for data",
    .describe = describe,
};
