// Everything that the poller ever runs. All are queries: none sets or clears anything.
#pragma once

#include "agent/collect/devices/poll_config.h"
#include "agent/parse/tools/dcmi_answer.h"

typedef enum { TOOL_HCCN, TOOL_NPU_SMI, TOOL_MSNPUREPORT, TOOL_LSPCI, TOOL_COUNT } Tool;

typedef enum {
    ASK_NODE,
    ASK_ANY_ID, // each id that a device could have: the answers tell which ports there are
    ASK_PORT,
    ASK_CARD,
    ASK_CHIP,
} Asked;

typedef enum {
    FIRST_TURN_USUAL,
    FIRST_TURN_LEFT_OUT, // the answer can only be judged once the board's type is known
    FIRST_TURN_ALWAYS,   // the library's answer is compared with it
} FirstTurn;

typedef struct {
    Tool tool;
    Asked asked;
    Pace pace;
    // "ID" stands for the device or card, and "CHIP" for the chip.
    const char *arguments;
    // It is not run while the library answers this.
    DcmiTopic replaced_by;
    FirstTurn first_turn;
} Query;

enum { QUERY_COUNT = 21 };
// Among queries that fall due together, the earlier goes first.
extern const Query queries[QUERY_COUNT];
