// fdctl node check
#pragma once

#include "common/json.h"

// Returns the exit status: EXIT_DONE for a pass, EXIT_FAULT_FOUND, or EXIT_FAILED if the node could not be checked.
int node_check_command(const char *node, bool json);
// The result in a line, and then one for each topic, in the language of this process.
void node_check_print(const cJSON *result);
