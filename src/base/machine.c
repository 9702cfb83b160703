#include "base/machine.h"

#include <sched.h>
#include <stdio.h>

#include "base/text.h"

unsigned gw_usable_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

// The number on the first line of a system file that starts with `label`.
static int64_t read_number(const char *folder, const char *name, const char *label)
{
    char line[1024];
    int64_t number = GW_NULL;

    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");

    if (!file) {
        return GW_NULL;
    }
    while (number == GW_NULL && fgets(line, sizeof line, file)) {
        if (gw_starts_with(line, label)) {
            number = gw_leading_number(line + strlen(label) + strspn(line + strlen(label), " "));
        }
    }
    fclose(file);
    return number;
}

struct cgroup_layout {
    const char *marker, *root, *limit, *usage_label;
};

// Page cache counts as free, since the kernel gives it up on demand. Each enclosing group may have a limit.
static int64_t cgroup_free_bytes(const struct cgroup_layout *layout, const char *group)
{
    char folder[768];
    int64_t free_bytes = INT64_MAX;

    snprintf(folder, sizeof folder, "%s%s", layout->root, group);
    for (; strlen(folder) >= strlen(layout->root); *strrchr(folder, '/') = '\0') {
        int64_t limit_bytes = read_number(folder, layout->limit, "");

        if (limit_bytes != GW_NULL) {
            int64_t used_bytes = gw_or(read_number(folder, "memory.stat", layout->usage_label), 0);

            free_bytes = gw_min(free_bytes, gw_max(0, limit_bytes - used_bytes));
        }
    }
    return free_bytes;
}

size_t gw_free_memory_bytes(void)
{
    static const struct cgroup_layout layouts[] = {
        {"0::", "/sys/fs/cgroup", "memory.max", "anon "},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "},
    };
    int64_t free_bytes = gw_or(gw_multiply(read_number("/proc", "meminfo", "MemAvailable:"), 1024), INT64_MAX);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[512];

    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t i = 0; i < GW_COUNT_OF(layouts); i++) {
            const char *marker = strstr(line, layouts[i].marker);

            if (marker) {
                free_bytes = gw_min(free_bytes, cgroup_free_bytes(&layouts[i], marker + strlen(layouts[i].marker)));
            }
        }
    }
    if (groups) {
        fclose(groups);
    }
    return free_bytes == INT64_MAX ? SIZE_MAX : (size_t)free_bytes;
}
