// The GPU waits while kernels are compiled or loaded.
#include "findings/rule.h"

static bool describe(const struct gw_account *account, struct gw_finding *finding)
{
    finding->title = "The GPU waits for kernels to be compiled or loaded";
    finding->evidence = GW_SAY("That happened %s.", gw_how_often(account));
    finding->fix = account->inquiry->steps == 0
                       ? "This is paid once for each kernel: warm up before you record or measure."
                   : !gw_uses_pytorch(account)
                       ? "It goes on after warm-up: keep modules loaded, and warm up every kernel variant."
                       : "It goes on after warm-up: keep shapes fixed, and find recompiles with TORCH_LOGS=recompiles.";
    return true;
}

const struct gw_rule gw_compile_rule = {
    .id = "compile",
    .min_percent = 2,
    .reasons = GW_REASON(GW_COMPILE) | GW_REASON(GW_LOADING),
    .waiting = "waiting for kernels to be compiled or loaded",
    .describe = describe,
};
