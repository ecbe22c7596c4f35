// What holds on a node until further notice: its settings, the state of its ports, and faults not yet cleared. The
// table of facts says which events stand, and for how long. Jobs that start later inherit them, and the verdict on idle
// devices is drawn from them.
#pragma once

#include "aggregator/live/fleet.h"

void node_state_load(Store *store, FleetNode *node, int64_t now_us);
// Whether it is a setting with the value that stands already. Agents send each again every hour.
bool node_state_is_restated(const FleetNode *node, const Fd__Event *event);
// Keeps a process-less event if it is of a kind that stands, and the latest on its subject.
void node_state_note(Store *store, FleetNode *node, StoredEvent stored, int64_t now_us);
// Forgets the faults of a device (-1: all) that came from logs, and so have nothing to clear them.
void node_state_drop_logged_faults(Store *store, FleetNode *node, int device, int64_t now_us);
void node_state_expire(Store *store, FleetNode *node, int64_t now_us);

// The gap that a node has for as long as its devices cannot be read is visited as a Gap without a time.
void node_state_each(const FleetNode *node, StoredEventFn visit, void *user);
// Why the node's devices, or some of them, cannot be read; NULL if they can. Free it with g_free.
char *node_state_driver_gap(const FleetNode *node);
// Whether the driver has reported this fault of the device, and has not cleared it.
bool node_state_has_driver_fault(const FleetNode *node, int device, const char *code);
// One bit for each device that something stands on.
uint64_t node_state_devices(const FleetNode *node);
// Whether something is wrong with a device that no job uses.
bool node_state_has_idle_trouble(const FleetNode *node);
