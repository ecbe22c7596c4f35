// Diagnostics for the operator: to the journal when standard error is connected to it, else to standard error.
// Messages may quote untrusted text; each is written as one printable line.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <syslog.h>

// Debug messages are dropped unless this is on.
void log_set_verbose(bool verbose);

void log_at(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define log_error(...) log_at(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
