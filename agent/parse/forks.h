// Tells whose lines a device log holds when several processes write under one pid.
//
// Before CANN 9.0 a forked worker's device log is device-N/device-PARENT_*.log, and the pid in its headers is that of
// a process on the device. Only N tells the worker: it is the one whose own plog lines name that device.
// This follows CANN's source, and is unconfirmed by real logs.
#pragma once

#include "common/event.h"

// The process that a set of log files is named after, and those forked from it.
typedef struct Forks Forks;

Forks *forks_new(int parent_pid);
void forks_free(Forks *forks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Forks, forks_free)

// Takes an event from one of the parent's plog files.
void forks_add_event(Forks *forks, const Fd__Event *event);
// Takes the path of one of its device logs. The more are known, the surer it is how their folders are numbered.
void forks_add_device_log(Forks *forks, const char *path);

// Whether the plog lines with this pid were put into the parent's files by hand, as in an excerpt for a ticket. That
// is so if they tell of a rank's failure, name no other device, and only the parent ever joined a communicator: a fork
// cannot use its parent's. Ask when all plog files are read.
bool forks_is_parents_line(const Forks *forks, int pid);

// The pid of the process that an event from one of the device logs is about. It is the parent's unless a fork has
// named a device, and -1 if it cannot be told.
int forks_device_log_pid(const Forks *forks, const Fd__Event *event);
