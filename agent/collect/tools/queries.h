// Everything that the poller ever runs. All are queries: none sets or clears anything.
#pragma once

#include <stdbool.h>

typedef enum { TOOL_HCCN, TOOL_NPU_SMI, TOOL_MSNPUREPORT, TOOL_LSPCI, TOOL_COUNT } Tool;
typedef enum { PACE_LINK, PACE_METRICS, PACE_HEALTH, PACE_SETTINGS } Pace;

typedef enum {
    ASK_NODE,
    ASK_ANY_ID, // each id that a device could have: the answers tell which ports there are
    ASK_PORT,
    ASK_CARD,
    ASK_CHIP,
} Asked;

typedef struct {
    Tool tool;
    Asked asked;
    Pace pace;
    // "ID" stands for the device or card, and "CHIP" for the chip.
    const char *arguments;
    // Its answer can only be judged once the board's type is known, so its first turn is left out.
    bool starts_late;
} Query;

enum { QUERY_COUNT = 21 };
// Among queries that fall due together, the earlier goes first.
extern const Query queries[QUERY_COUNT];
