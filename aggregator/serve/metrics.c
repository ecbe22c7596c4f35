#include "aggregator/serve/metrics.h"

#include "common/text.h"

void metric_describe(GString *text, const char *name, const char *help) {
    g_string_append_printf(text, "# HELP faultd_%s %s\n# TYPE faultd_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

void metric_write(GString *text, const char *name, const char *help, double value) {
    metric_describe(text, name, help);
    g_string_append_printf(text, "faultd_%s %.15g\n", name, value);
}

char *metric_label(const char *value) {
    g_autofree char *line = text_one_line(value);
    GString *label = g_string_new(line);
    g_string_replace(label, "\\", "\\\\", 0);
    g_string_replace(label, "\"", "\\\"", 0);
    return g_string_free(label, FALSE);
}
