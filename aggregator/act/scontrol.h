// Runs Slurm's scontrol, with no shell and for a limited time.
#pragma once

#include <glib.h>
#include <stdbool.h>

// `program` is scontrol, or the socket of fd-scontrol.socket, which runs it as Slurm's own user. No argument may hold a
// newline. Returns whether it succeeded; `output` gets what it printed, or why it could not run.
bool scontrol_run(const char *program, const char *const *arguments, int timeout_ms, GString *output);
