// Recognises the programs that only start workers, by their command line.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef enum { LAUNCHER_NONE, LAUNCHER_TORCHRUN, LAUNCHER_DEEPSPEED, LAUNCHER_MSRUN } Launcher;

// Takes the bytes of /proc/PID/cmdline. For a launcher, `flags` gets the arguments after its name; it may be NULL.
Launcher launcher_of_command(Span command, Span *flags);
