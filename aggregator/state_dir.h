// The folder that holds the aggregator's databases.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Creates it if missing, and keeps any other aggregator out of it for as long as this process lives.
bool state_dir_claim(const char *path, GError **error);
