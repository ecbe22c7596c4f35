// Starting a program without a fork. uv_spawn and g_spawn fork, and copying the page tables would be most of the
// agent's idle cost, and would stall the aggregator's other threads.
#pragma once

#include <sys/types.h>

// Looks for `program` on PATH, and starts it in a process group of its own, with default signals and none blocked.
// `output_fd` also takes its errors; -1 stands for /dev/null. Returns 0 or an error number.
int spawn_program(pid_t *pid, const char *program, char **argv, char **environment, int input_fd, int output_fd);
