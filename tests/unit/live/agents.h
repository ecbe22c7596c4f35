// What agents send, straight to the fleet of a live rig.
#pragma once

#include <criterion/criterion.h>

#include "aggregator/live/jobs.h"
#include "aggregator/live/nodes.h"
#include "aggregator/live/route.h"
#include "tests/unit/live_rig.h"

#define FLEET (&rig_live->fleet)
#define STORE (FLEET->store)

void rig_open(void);
// Ticks every second. `heard` names the one node whose agent is alive, or is NULL.
void rig_pass(int seconds, const char *heard);

// `job` is empty where the environment gives no id.
void send_start(const char *node, const char *job, const char *process, int64_t uid);
void send_exit(const char *node, const char *job, const char *process);
void send_error(const char *node, const char *job, const char *process);
void send_old_error(const char *node, const char *job, const char *process, int64_t time_us);
void send_metrics(const char *node, const char *job, const char *process);
void send_identity(const char *node, const char *process, int device, const char *generated_id);
void send_port(const char *node, int device, bool up);
void send_setting(const char *node, int device, const char *name, const char *value);
// The link-down fault.
void send_fault(const char *node, int device, const char *source, bool cleared);

FleetJob *job_named(const char *id);
// How many events with that fact the store holds for the job.
int stored(const char *id, Fd__Event__FactCase fact);
