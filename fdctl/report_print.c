#include "fdctl/report_print.h"

#include <stdio.h>
#include <unistd.h>

#include "common/language.h"
#include "common/text.h"

enum { COLUMNS = 80 };

static bool wants_colour(void) {
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void report_print(const cJSON *report, TableForm form) {
    const char *instance = json_string(json_get(report, "Verdict"), "instance", NULL);
    if (instance && form == TABLE_FULL) {
        g_autofree char *name = text_one_line(instance);
        printf(_("\n=== Instance %s ===\n\n"), name);
    }
    g_autofree char *table = report_to_text(report, (TableStyle){form, COLUMNS, wants_colour()});
    fputs(table, stdout);
}
