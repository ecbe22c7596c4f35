// One node for a terminal: its service, its devices, their failures and the times that it was not in service.
#pragma once

#include <stdbool.h>

#include "common/json.h"

// Returns the exit status.
int node_show_command(const char *name, bool json);
// The first lines alone. `node` is in the language of this process.
void node_print_service(const cJSON *node);
