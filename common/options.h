// A daemon's settings. Each flag is also a key of the INI file that --config names, and flags win.
//
// The file holds `key = value` lines; `_` in a key reads as `-`, and section headers mean nothing. A switch takes true
// or false. A flag that may repeat takes a list, separated by `;` or given as repeated keys.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *summary;        // for --help
    const char *default_config; // read if --config is not given; it may be missing
    // NULL-terminated tables of settings, then NULL. Strings start as NULL: apply their defaults afterwards.
    const GOptionEntry *const *tables;
} OptionsSpec;

// Fills in the variables that the tables point to. Adds --config and --verbose, and --help and --version, which print
// and exit. An error is wrong usage; one in the file names its line.
bool options_parse(const OptionsSpec *spec, char **argv, GError **error);
