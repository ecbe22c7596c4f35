// What the commands that edit the home folder share.
#pragma once

#include "common/json.h"

// Asks on standard error and reads "y" from standard input, unless forced.
bool settings_confirm(const char *question, bool force, GError **error);

void settings_print(const cJSON *document);
