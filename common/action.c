#include "common/action.h"

#include <glib.h>

static const char *const names[] = {
    [ACTION_INVESTIGATE] = "investigate", [ACTION_DRAIN_NODE] = "drain-node", [ACTION_CHECK_NETWORK] = "check-network",
    [ACTION_RESTART_JOB] = "restart-job", [ACTION_FIX_JOB] = "fix-job",
};

const char *action_name(Action action) {
    return names[action];
}

bool action_from_name(const char *name, Action *action) {
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_strcmp0(name, names[i]) == 0) {
            *action = (Action)i;
            return true;
        }
    }
    return false;
}
