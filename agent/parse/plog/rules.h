// The lines in which HCCL and the runtime state a fact: identities, waits, heartbeat events, error CQEs and so on.
// Ascend 950's lines are read as its source prints them; no real log has confirmed them.
#pragma once

#include "agent/parse/plog/record.h"

typedef struct PlogRule PlogRule;

typedef enum {
    RULE_ANY_LEVEL,
    RULE_ERROR_ONLY, // HCCL also prints the line as a warning while it retries
    RULE_BLOCK_LINE, // the same, and one line of a wait block, which is never folded
    RULE_HARMLESS,   // no error, whatever its level
} RuleLevel;

// A rule runs on every record that holds its keyword.
struct PlogRule {
    const char *keyword;
    void (*parse)(PlogRecord *record, const PlogRule *rule);
    int kind; // the step, kind or status of the fact
    RuleLevel level;
    const char *name; // of a setting
};

// Each table ends with a NULL keyword.
extern const PlogRule plog_identity_rules[], plog_setup_rules[], plog_mismatch_rules[], plog_task_rules[],
    plog_heartbeat_rules[], plog_lifecycle_rules[];
