// What a process's start-up environment says about its job and its logs. Environments are lists of NAME=value.
#pragma once

#include <glib.h>

#include "common/span.h"

// Of the bytes of /proc/PID/environ, the variables that the agent has a use for.
GStrv environment_select(Span block);
// Whether a variable is on the fixed list of those that may leave the node.
bool environment_is_shared(const char *name);

// NULL if it is unset or empty.
const char *environment_get(GStrv environment, const char *name);
// -1 if it is unset or no number.
int environment_number(GStrv environment, const char *name);

// FD_JOB_ID, else the scheduler's id for the job, else its rendezvous, else "". `node` names one that is on loopback.
char *environment_job(GStrv environment, const char *node);
// Whether that is one of the first two, which no other job has.
bool environment_has_job_id(GStrv environment);
// Ray's number for the job, which is unique only in its cluster; NULL if there is none.
const char *environment_ray_job(GStrv environment);
// FD_JOB_NAME, else the scheduler's name for the job, else NULL.
const char *environment_job_name(GStrv environment);
// -1 unless a launcher of single ranks set it: elsewhere RANK counts pods.
int environment_world_rank(GStrv environment);
bool environment_logs_to_stdout(GStrv environment);

// Where CANN and MindIE write their logs; the path may be relative. NULL if unknown, or if the process is not MindIE's.
// `home` may be NULL.
char *environment_plog_root(GStrv environment, const char *home);
char *environment_mindie_root(GStrv environment, const char *home);
