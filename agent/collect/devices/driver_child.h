// A child process that runs the driver's code, and so may hang or crash: a tool, or the one that loads libdcmi.so.
#pragma once

#include <uv.h>

typedef struct {
    // Set by the caller. For a child that is stuck in the driver, the call can come long after it was killed.
    void (*exited)(int wait_status, void *user);
    void *user;
    pid_t pid;
    uv_signal_t *exit_signal; // NULL once it has exited; close it to stop waiting
} DriverChild;

// Runs a program with no shell, in UTC, and with none of the agent's environment but what it needs to load. Standard
// output and error both go to `output_fd`; -1 stands for /dev/null. Returns 0, or libuv's error.
int driver_child_start(DriverChild *child, uv_loop_t *loop, const char *program, char **argv, int input_fd,
                       int output_fd);
// The child leads a process group of its own, so what it started dies with it.
void driver_child_kill(const DriverChild *child);
