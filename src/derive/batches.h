// The wait for a batch, where no range names the data loader.
#pragma once

#include "derive/steps.h"

// Whether the op is the copy that brings a model's next batch to the GPU. A long stretch of untraced or Python time
// before its launch is then the loader's.
bool gw_brings_batch(struct gw_facts *facts, const struct gw_device *device, const struct gw_op *op);
