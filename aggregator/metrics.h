// Prometheus' text format.
#pragma once

#include <glib.h>

// The lines that come before the samples of faultd_NAME. A name that ends in _total is a counter's.
static inline void metric_describe(GString *text, const char *name, const char *help) {
    g_string_append_printf(text, "# HELP faultd_%s %s\n# TYPE faultd_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}
