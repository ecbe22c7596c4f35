// Command lines: which programs only start workers, and what torchrun's flags say about its workers' environment.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef enum { LAUNCHER_NONE, LAUNCHER_TORCHRUN, LAUNCHER_DEEPSPEED, LAUNCHER_MSRUN } Launcher;

// Takes the bytes of /proc/PID/cmdline. For a launcher, `flags` gets the arguments after its name; it may be NULL.
Launcher launcher_of_command(Span command, Span *flags);
// The arguments in such bytes.
GStrv command_split(Span arguments);
// setproctitle overwrites /proc/PID/environ with zeros. This is the environment that such a process got, as far as its
// parent's environment and command line tell.
GStrv launcher_guess_environment(GStrv parents, Span parents_arguments);
