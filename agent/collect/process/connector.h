// The kernel's process connector: a message for every fork, exec and exit on the node. Threads are left out.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    enum {
        CONNECTOR_FORK,
        CONNECTOR_CHANGE, // exec, or another user
        CONNECTOR_EXIT,
        CONNECTOR_LOST, // the kernel dropped some
    } kind;
    int host_pid;
    int parent_pid;  // of a fork
    int wait_status; // of an exit
    int64_t time_us;
} ConnectorMessage;

// A subscribed socket, or -1. It takes the node's own pid and network namespaces, and root on most kernels.
int connector_open(GError **error);
// False when there is no more for now.
bool connector_read(int fd, ConnectorMessage *message);
