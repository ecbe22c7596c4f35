// A fleet on a store in memory, with a clock that the test moves.
#pragma once

#include <criterion/criterion.h>

#include "aggregator/live/fleet.h"
#include "aggregator/store/history.h"

extern Store *store;
extern Fleet *fleet;
extern int64_t now_us;

void rig_open(void);
void rig_close(void);
// As a new aggregator process would find it.
void rig_restart(void);
// Ticks every second, and files the reports of ended jobs. `heard` names the one node whose agent is alive, or is NULL.
void rig_pass(int seconds, const char *heard);

// `job` is empty where the environment gives no id.
void send_start(const char *node, const char *job, const char *process, int64_t uid);
void send_exit(const char *node, const char *job, const char *process);
void send_error(const char *node, const char *job, const char *process);
void send_metrics(const char *node, const char *job, const char *process);
void send_identity(const char *node, const char *process, int device, const char *generated_id);
void send_port(const char *node, int device, bool up);
// The link-down fault.
void send_fault(const char *node, int device, const char *source, bool cleared);

FleetJob *job_named(const char *id);
// How many events with that fact the store holds for the job.
int stored(const char *id, Fd__Event__FactCase fact);
