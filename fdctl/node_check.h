// fdctl node check
#pragma once

#include <stdbool.h>

// Returns the exit status: EXIT_DONE for a pass, EXIT_FAULT_FOUND, or EXIT_FAILED if the node could not be checked.
int node_check_command(const char *node, bool json);
