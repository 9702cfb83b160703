// What other answers share with the summary.
#pragma once

#include "reports/report.h"

// "PyTorch profiler · NVIDIA B200 · 1 step". It counts steps only if they have been worked out.
const char *gw_headline(struct gw_pool *pool, struct gw_view *view);
