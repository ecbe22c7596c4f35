// A result, as `fdctl comm --json` prints it, for a terminal.
#pragma once

#include "common/json.h"

char *result_text(const cJSON *result);
