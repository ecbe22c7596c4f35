#include "common/blame.h"

#include <glib.h>

static const char *const names[] = {
    [BLAME_UNKNOWN] = "unknown", [BLAME_DEVICE] = "device", [BLAME_NETWORK] = "network",
    [BLAME_NODE] = "node",       [BLAME_JOB] = "job",
};

const char *blame_name(Blame blame) {
    return names[blame];
}

Blame blame_from_name(const char *name) {
    for (Blame blame = 0; blame < G_N_ELEMENTS(names); blame++)
        if (g_str_equal(names[blame], name))
            return blame;
    return BLAME_UNKNOWN;
}
