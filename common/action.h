// What an operator should do about a finding.
#pragma once

#include <stdbool.h>

typedef enum {
    ACTION_INVESTIGATE,
    ACTION_DRAIN_NODE,
    ACTION_CHECK_NETWORK,
    ACTION_RESTART_JOB,
    ACTION_FIX_JOB,
} Action;

// The name in reports and alerts, such as "drain-node".
const char *action_name(Action action);
bool action_from_name(const char *name, Action *action);
