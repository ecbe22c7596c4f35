// setproctitle overwrites /proc/PID/environ with zeros. What a process's relatives show is then the best guess.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/span.h"

// Takes the bytes of /proc/PID/environ.
bool environment_is_wiped(Span block);
// The environment that a child got, as far as its parent's environment and /proc/PID/cmdline tell.
GStrv environment_guess(GStrv parents, Span parents_arguments);
