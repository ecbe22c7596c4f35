// The command line of fdctl comm.
#pragma once

#include "fdctl/comm/modes.h"
#include "fdctl/comm/read/load.h"

typedef struct {
    char *folder, *mode_name, *output, *export_type, *rank_list, *config, *chip, *bandwidths, *html;
    int rank_id, step, top; // NO_RANK and EVERY_STEP if not given
    gboolean json, critical_path, fail_on_fault, force;
    const Mode *mode;  // NULL if no tables are to be written
    GHashTable *ranks; // from rank_list
} Request;

// After wrong usage it prints one line and returns false.
bool request_parse(Request *request, int argc, char **argv);
void request_clear(Request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)
