// The kernel's process connector: news of every fork, exec and exit on the node. Threads are left out.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    enum {
        NEWS_FORK,
        NEWS_CHANGE, // exec, or another user
        NEWS_EXIT,
        NEWS_LOST, // the kernel dropped some
    } kind;
    int host_pid;
    int parent_pid;  // of a fork
    int wait_status; // of an exit
    int64_t time_us;
} ProcessNews;

// A subscribed socket, or -1. It takes the node's own pid and network namespaces, and root on most kernels.
int connector_open(GError **error);
// False when there is no more for now.
bool connector_read(int fd, ProcessNews *news);
