// A child process that may hang or crash: a tool, py-spy, or the one that loads libdcmi.so.
#pragma once

#include <stdbool.h>
#include <uv.h>

typedef struct {
    // Set by the caller. For a child that is stuck in the driver, the call can come long after it was killed.
    void (*exited)(int wait_status, void *user);
    void *user;
    // May be NULL. Runs in the child before its program, which is then a path, and which does not run if this fails.
    bool (*confine)(void);
    pid_t pid;
    uv_signal_t *exit_signal; // NULL once it has exited; close it to stop waiting
} ChildProcess;

// Runs a program with no shell, in UTC, and with none of the agent's environment but what it needs to load. Standard
// output and error both go to `output_fd`; -1 stands for /dev/null. Returns 0, or libuv's error.
int child_start(ChildProcess *child, uv_loop_t *loop, const char *program, char **argv, int input_fd, int output_fd);
// The child leads a process group of its own, so what it started dies with it.
void child_kill(const ChildProcess *child);
