// Prometheus' text format. Every name gets the prefix faultd_.
#pragma once

#include <glib.h>

// The lines that come before a metric's samples. A name that ends in _total is a counter's.
void metric_describe(GString *text, const char *name, const char *help);
// Both, for a metric without labels.
void metric_write(GString *text, const char *name, const char *help, double value);
// Untrusted text as it may stand between a label's quotes. Free it with g_free.
char *metric_label(const char *value);
