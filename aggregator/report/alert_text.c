#include "aggregator/report/alert_text.h"

#include "aggregator/report/render.h"
#include "common/blame.h"

enum { LISTED_CULPRITS = 16 };

const char *alert_state(const cJSON *alert) {
    if (json_string(alert, "resolution", NULL))
        return "RESOLVED";
    if (json_string(alert, "acknowledged", NULL))
        return "ACKNOWLEDGED";
    if (json_int(alert, "revision", 1) > 1)
        return "UPDATED";
    return g_str_equal(json_string(alert, "severity", ""), "warning") ? "WARNING" : "FIRING";
}

char *alert_headline(const cJSON *alert) {
    const char *id = json_string(alert, "id", ""), *resolution = json_string(alert, "resolution", NULL);
    if (resolution)
        return g_strdup_printf("%s %s: %s", alert_state(alert), id, resolution);
    return g_strdup_printf("%s %s: %s, %s%s", alert_state(alert), id, json_string(alert, "verdict", ""),
                           json_string(alert, "action", ""),
                           json_string(alert, "job_ended", NULL) ? "; the report is final" : "");
}

char *alert_devices(const cJSON *alert) {
    GString *text = g_string_new(NULL);
    const cJSON *devices = json_get(alert, "devices"), *device;
    cJSON_ArrayForEach (device, devices)
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", cJSON_GetStringValue(device));
    return g_string_free(text, FALSE);
}

char *alert_culprits(const cJSON *alert, int most) {
    GString *text = g_string_new(NULL);
    const cJSON *places = json_get(alert, "places");
    int count = cJSON_GetArraySize(places);
    for (int i = 0; i < MIN(count, most); i++) {
        const cJSON *place = cJSON_GetArrayItem(places, i);
        g_autofree char *culprit = culprit_text(json_string(place, "name", ""), place);
        g_string_append_printf(text, "%s%s", i ? ", " : "", culprit);
    }
    if (count > most)
        g_string_append_printf(text, " and %d more", count - most);
    return g_string_free(text, FALSE);
}

// Empty while the alert fires.
static const char *resolution_words(const cJSON *alert) {
    static const char *const words[][2] = {
        {"cleared", "The verdict no longer shows this fault."},
        {"recovered", "A later attempt of the job ran without a fault."},
        {"job-ended", "The attempt has ended; that does not say that its cause is mended."},
        {"merged", "The fault still stands, as part of another alert."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_equal(words[i][0], json_string(alert, "resolution", "")))
            return words[i][1];
    return "";
}

static void line_clear(void *line) {
    g_free(((AlertLine *)line)->value);
}

static void add_line(GArray *lines, const char *label, const char *value, bool is_link) {
    if (*value)
        g_array_append_vals(lines, (&(AlertLine){label, g_strdup(value), is_link}), 1);
}

GArray *alert_lines(const cJSON *alert) {
    static const char *const blames[] = {
        [BLAME_UNKNOWN] = "",
        [BLAME_DEVICE] = "the device",
        [BLAME_NETWORK] = "the network",
        [BLAME_NODE] = "the node",
        [BLAME_JOB] = "the job, not the hardware",
    };
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(AlertLine));
    g_array_set_clear_func(lines, line_clear);
    g_autofree char *culprits = alert_culprits(alert, LISTED_CULPRITS);
    int rank = (int)json_int(alert, "rank", -1);
    bool is_rank_placed = json_int(cJSON_GetArrayItem(json_get(alert, "places"), 0), "rank", -1) >= 0;
    g_autofree char *unplaced_rank = rank < 0 || is_rank_placed ? g_strdup("") : g_strdup_printf("%d", rank);
    bool fires = !json_string(alert, "resolution", NULL);
    add_line(lines, "", resolution_words(alert), false);
    add_line(lines, fires ? "" : "It was: ", json_string(alert, "summary", ""), false);
    add_line(lines, "Job: ", json_string(alert, "job", ""), false);
    add_line(lines, "Job name: ", json_string(alert, "job_name", ""), false);
    add_line(lines, "Owner: ", json_string(alert, "owner", ""), false);
    add_line(lines, "Devices: ", culprits, false);
    add_line(lines, "Rank: ", unplaced_rank, false);
    add_line(lines, "At fault: ", blames[blame_from_name(json_string(alert, "blame", ""))], false);
    add_line(lines, "Acknowledged by: ", json_string(alert, "acknowledged_by", ""), false);
    add_line(lines, "", json_string(alert, "url", ""), true);
    add_line(lines, "Next: ", fires ? json_string(alert, "advice", "") : "", false);
    add_line(lines, "Evidence: ", fires ? json_string(alert, "evidence", "") : "", false);
    add_line(lines, "File: ", json_string(alert, "evidence_file", ""), false);
    return lines;
}
