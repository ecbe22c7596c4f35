// What a command line of the node tools asks for.
#pragma once

#include "common/span.h"

// The most devices that one server holds.
enum { NODE_DEVICES = 16 };

typedef struct {
    // The tool and its topic, such as "hccn_tool link_stat" or "npu-smi health". For other programs, the line itself.
    char topic[160];
    int id;   // the device or card after -i or -d; -1 if there is none
    int chip; // after -c; -1 if there is none
} ToolCommand;

// Returns false for a line that is no command of a collection script, and so is output.
bool tool_command_parse(Span line, ToolCommand *command);
