#include "fdctl/report_print.h"

#include <stdio.h>
#include <unistd.h>

#include "aggregator/report/screen.h"
#include "common/each.h"
#include "common/language.h"
#include "common/text.h"

enum { COLUMNS = 80, MOST_TABLES = 5 };

static bool wants_colour(void) {
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

Sheet terminal_sheet(GString *text) {
    return (Sheet){text, COLUMNS, .has_colour = wants_colour()};
}

static const char *instance_of(const cJSON *report) {
    return json_string(json_get(report, "Verdict"), "instance", NULL);
}

static VerdictState state_of(const cJSON *report) {
    return verdict_state_from_name(json_string(json_get(report, "Verdict"), "state", ""));
}

// The whole job comes first, and then the surest verdicts.
static int compare_reports(const void *a, const void *b) {
    const cJSON *first = *(const cJSON *const *)a, *second = *(const cJSON *const *)b;
    return !instance_of(second) - !instance_of(first) ?: (int)state_of(second) - (int)state_of(first);
}

// Whether a finding blames a device that is not yet in `told`, or is about a fault of its own without blaming one.
static bool tells_more(const cJSON *report, GHashTable *told) {
    const cJSON *findings = json_get(json_get(report, "Verdict"), "findings"), *finding;
    bool is_new = false;
    cJSON_ArrayForEach (finding, findings) {
        const cJSON *devices = json_get(finding, "devices"), *device;
        cJSON_ArrayForEach (device, devices)
            is_new |= cJSON_IsString(device) && g_hash_table_add(told, device->valuestring);
        if (!cJSON_GetArraySize(devices) && state_of(report) > VERDICT_UNDETERMINED)
            is_new |= g_hash_table_add(told, (void *)json_string(finding, "code", json_string(finding, "reason", "")));
    }
    return is_new;
}

static GPtrArray *reports_to_show(const cJSON *reports, TableForm form) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    const cJSON *each;
    cJSON_ArrayForEach (each, reports)
        g_ptr_array_add(all, (void *)each);
    g_ptr_array_sort(all, compare_reports);
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *shown = g_ptr_array_new();
    EACH (cJSON, report, all)
        if (tells_more(report, told) || form == TABLE_FULL || !shown->len ||
            (instance_of(shown->pdata[0]) && screen_has_slowness(report)))
            g_ptr_array_add(shown, report);
    return shown;
}

void reports_print(const cJSON *reports, TableForm form) {
    g_autoptr(GPtrArray) shown = reports_to_show(reports, form);
    for (unsigned i = 0; i < MIN(shown->len, MOST_TABLES); i++) {
        const cJSON *report = shown->pdata[i];
        if (instance_of(report) && form == TABLE_FULL) {
            g_autofree char *name = text_one_line(instance_of(report));
            printf(_("\n=== Instance %s ===\n\n"), name);
        } else if (i) {
            putchar('\n');
        }
        g_autofree char *table =
            report_to_text(report, (TableStyle){form, COLUMNS, wants_colour(), i ? NULL : reports});
        fputs(table, stdout);
    }
    if (shown->len > MOST_TABLES)
        puts(_("There are more instances: --html has them all."));
}
