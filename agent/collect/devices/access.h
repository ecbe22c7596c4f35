// Whether this process may use the NPU driver.
//
// The driver takes a process for a plain container unless it is in the host's mount namespace or is an administrator.
// In a plain container the driver's library opens every NPU as it starts. That gives them to the mount namespace for
// as long as it lives, and no other container can open one.
// This is the rule in the driver's source of July 2026. Whether older drivers have the same is unconfirmed.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// What cannot be found out counts as false.
typedef struct {
    bool sees_host_pids;     // pid 1 is the host's, and not a container's
    bool shares_init_mounts; // in pid 1's mount namespace
    bool in_first_user_namespace;
    bool memory_cgroup_writable; // /sys/fs/cgroup/memory is missing, or is not mounted read-only
    uint64_t capabilities;       // those that a program started from here keeps
} Confinement;

Confinement confinement_of_self(void);

// False in a plain container, with an error that gives the causes and the remedy.
bool driver_access_allowed(Confinement confinement, GError **error);

// The same in a few words, for reports.
#define DRIVER_ACCESS_GAP "the agent runs in a plain container, so it does not touch the NPU driver"
