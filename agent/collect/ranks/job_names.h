// What people call a process's job, and whose it is.
#pragma once

#include "agent/collect/process/process.h"

// Valid UTF-8; empty if unknown.
typedef struct {
    char *name;
    char *owner; // its Kubernetes namespace, else its user
} JobNames;

// `host_log_dir` is where the kubelet keeps containers/, or NULL.
JobNames job_names_of(const Process *process, const char *host_log_dir);
void job_names_clear(JobNames *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobNames, job_names_clear)
