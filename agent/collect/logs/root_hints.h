// What /proc tells about a running process whose log root is unknown.
#pragma once

#include "agent/collect/process/process.h"

// Adds absolute paths, in its rootfs, that the root may lie under: from its arguments, its variables and its open
// files. `hints` is a set that owns its strings.
void root_hints_add(const HostProcess *process, GHashTable *hints);
// Whether it has opened an NPU through CANN, and not merely through the driver as monitors do.
bool root_hints_uses_npu(const HostProcess *process);
