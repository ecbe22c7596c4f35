// Tells from its first bytes what a file is, where its name does not.
#pragma once

#include "common/span.h"

enum { CONTENT_SAMPLE_BYTES = 4096 };

// A stray byte does not make a log binary. Colour codes and progress bars are text.
bool content_is_binary(Span start);

// Each returns why the file is no console, as a phrase, or NULL if it may be one. `start` may be UTF-16.
// For a file with a console's name: only a saved report, which quotes faults, is turned down.
const char *content_against_named_console(Span start);
const char *content_against_console(Span start);
// Whether any line has the header of syslog or of the kernel.
bool content_is_system_log(Span start);
// Whether a text has the times, levels or counters that programs print as they run.
bool content_looks_logged(Span start);
