// What holds on a node until further notice: its settings, the state of its ports, and faults not yet cleared.
// Jobs that start later inherit it, and the verdict on idle devices is drawn from it.
#pragma once

#include "aggregator/live/fleet.h"

// A fault seen in a log has nothing to clear it, so it lapses.
#define STANDING_LOGGED_FAULT_US (US_PER_S * 3600)

// Restores the node's standing events from the archive.
void standing_load(const Archive *archive, FleetNode *node, int64_t now_us);
// Keeps a process-less event if it is of a standing kind and the latest on its subject.
void standing_note(const Archive *archive, FleetNode *node, Filed filed, int64_t now_us);
void standing_expire(const Archive *archive, FleetNode *node, int64_t now_us);
// The gap that a node has for as long as its devices cannot be read is visited as a Gap without a time.
void standing_each(const FleetNode *node, FiledFn visit, void *user);
// Why the node's devices, or some of them, cannot be read; NULL if they can. Free it with g_free.
char *standing_driver_gap(const FleetNode *node);
