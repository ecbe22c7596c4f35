// What fd-sim does with a scenario that it has played.
#pragma once

#include "tests/sim/logger.h"

// One folder for each server, as an operator would collect them.
bool write_folders(const Sim *sim, const char *folder, const SimFileOptions *options, GError **error);
// The planted answers, as JSON on standard output.
void print_answers(const Sim *sim, const SimScenario *scenario);

typedef struct {
    const char *folder;
    const char *tools; // holds the stand-in tools' state folder of each server; may be NULL
    size_t rotate_bytes;
    char **argv; // each rank process runs the same command line
} LiveOptions;

// Sets the start and the zone from the real clock, or in a rank process from its launcher.
void live_set_clock(SimOptions *options);
// Plays the timeline in real time, and returns when every process has ended. A rank process never returns on success.
bool live_run(const Sim *sim, const LiveOptions *options, GError **error);
