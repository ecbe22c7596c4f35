// Files that `parse` writes beside its events, under ascend-fd's names, for people and scripts that look into the
// folder. `diag` does not read them back.
#pragma once

#include "common/catalog/catalog.h"

// From all events (Fd__Event) of the server. plog-parser-PID-N.log has the lines that a process's events quote; N is 1
// if it has errors, else 0. ascend-rc-parser.json has each process's identity, life span and first errors, but not its
// waits. ascend-kg-parser.json, ascend-kg-analyzer.json, device_ip_info.json, server-info.json and
// mindie-cluster-info.json have ascend-fd's keys.
bool extracts_write(const char *folder, const GPtrArray *events, const Catalog *catalog, GError **error);
