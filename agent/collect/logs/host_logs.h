// Logs of the node itself: the messages file, sysmonitor, MindCluster's components, crash dumps, exported device logs.
// What a log held when the agent first saw its folder is skipped. A file that appears later is read whole.
#pragma once

#include "agent/collect/logs/tails.h"

typedef struct HostLogs HostLogs;

// Borrows its arguments. NULL switches a path off.
HostLogs *host_logs_new(Tails *tails, Spool *spool, const char *messages_file, const char *host_log_dir,
                        const char *device_log_dir);
void host_logs_free(HostLogs *logs);

// Looks for new files, if it has not just done so.
void host_logs_poll(HostLogs *logs);

// The node's local time minus UTC, now.
int64_t host_zone_offset_us(void);
