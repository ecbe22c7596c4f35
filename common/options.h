// A daemon's settings. Each flag is also a key of the file that --config names, by the rules that --help gives.
// In that file `_` in a key reads as `-`, and section headers mean nothing.
#pragma once

#include "common/help.h"

typedef struct {
    Help help;                  // In its tables, strings start as NULL: apply their defaults afterwards.
    const char *default_config; // read if --config is not given; it may be missing
} OptionsSpec;

// Fills in the variables that the tables point to. Adds --config and --verbose, and --help and --version, which print
// and exit. An error is wrong usage; one in the file names its line.
bool options_parse(const OptionsSpec *spec, char **argv, GError **error);
