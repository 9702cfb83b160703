// What this process may use of the machine.
#pragma once

#include "base/common.h"

unsigned gw_usable_cores(void);

// The least that the machine and the process's control groups have free; SIZE_MAX if none of them says.
size_t gw_free_memory_bytes(void);
