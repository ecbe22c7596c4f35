#include "aggregator/report/alert_text.h"

#include "aggregator/report/finding_text.h"
#include "common/phrase.h"

enum { LISTED_RANGES = 8 };

void alert_localize(cJSON *alert, Language language) {
    json_localize(alert, language);
    cJSON_DeleteItemFromObjectCaseSensitive(alert, "language");
    cJSON_AddStringToObject(alert, "language", language == LANGUAGE_CHINESE ? "zh" : "en");
}

Language alert_language(const cJSON *alert) {
    Language language;
    return language_from_name(json_string(alert, "language", ""), &language) ? language : LANGUAGE_ENGLISH;
}

static const char *state_message(const cJSON *alert) {
    if (json_string(alert, "resolution", NULL))
        return N_("RESOLVED");
    if (json_string(alert, "acknowledged", NULL))
        return N_("ACKNOWLEDGED");
    if (json_int(alert, "revision", 1) > 1)
        return N_("UPDATED");
    return g_str_equal(json_string(alert, "severity", ""), "warning") ? N_("WARNING") : N_("FIRING");
}

const char *alert_state(const cJSON *alert) {
    return translate(alert_language(alert), state_message(alert));
}

char *alert_headline(const cJSON *alert) {
    Language language = alert_language(alert);
    const char *id = json_string(alert, "id", ""), *resolution = json_string(alert, "resolution", NULL);
    if (resolution)
        return g_strdup_printf(translate(language, N_("%s %s: %s")), alert_state(alert), id,
                               translate_word(language, resolution));
    const char *verdict = translate_word(language, json_string(alert, "verdict", ""));
    const char *action = translate_word(language, json_string(alert, "action", ""));
    return g_strdup_printf(json_string(alert, "job_ended", NULL)
                               ? translate(language, N_("%s %s: %s, %s; the report is final"))
                               : translate(language, N_("%s %s: %s, %s")),
                           alert_state(alert), id, verdict, action);
}

char *alert_devices(const cJSON *alert) {
    GString *text = g_string_new(NULL);
    const cJSON *devices = json_get(alert, "devices"), *device;
    cJSON_ArrayForEach (device, devices)
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", cJSON_GetStringValue(device));
    return g_string_free(text, FALSE);
}

char *alert_culprits(const cJSON *alert, int most) {
    return places_text(json_get(alert, "places"), most, alert_language(alert));
}

char *alert_evidence(const cJSON *alert) {
    return decisive_line(json_string(alert, "evidence", ""), json_string(alert, "summary", ""));
}

// Empty while the alert fires.
static const char *resolution_words(const cJSON *alert) {
    static const char *const words[][2] = {
        {"cleared", N_("The verdict no longer shows this fault.")},
        {"recovered", N_("A later attempt of the job ran without a fault.")},
        {"job-ended", N_("The attempt has ended; that does not say that its cause is mended.")},
        {"merged", N_("The fault still stands, as part of another alert.")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_equal(words[i][0], json_string(alert, "resolution", "")))
            return translate(alert_language(alert), words[i][1]);
    return "";
}

static void line_clear(void *line) {
    g_free(((AlertLine *)line)->value);
}

GArray *alert_lines(const cJSON *alert) {
    Language language = alert_language(alert);
    g_autofree char *culprits = alert_culprits(alert, LISTED_RANGES), *evidence = alert_evidence(alert);
    g_autofree char *impact = impact_text(json_get(alert, "impact"), language);
    g_autofree char *history = history_text(json_get(alert, "history"), language);
    int rank = json_id(alert, "rank");
    bool is_rank_placed = json_id(cJSON_GetArrayItem(json_get(alert, "places"), 0), "rank") >= 0;
    g_autofree char *unplaced_rank = rank < 0 || is_rank_placed ? g_strdup("") : g_strdup_printf("%d", rank);
    bool fires = !json_string(alert, "resolution", NULL);
    const char *url = json_string(alert, "url", NULL);
    const struct {
        const char *label, *value;
    } rows[] = {
        {NULL, resolution_words(alert)},
        {fires ? NULL : N_("It was: "), json_string(alert, "summary", "")},
        {N_("Job: "), json_string(alert, "job", "")},
        {N_("Job name: "), json_string(alert, "job_name", "")},
        {N_("Owner: "), json_string(alert, "owner", "")},
        {N_("Devices: "), culprits},
        {N_("Rank: "), unplaced_rank},
        {N_("At fault: "), blame_text(json_string(alert, "blame", ""), language)},
        {N_("Acknowledged by: "), json_string(alert, "acknowledged_by", "")},
        {NULL, url},
        {N_("Next: "), fires ? json_string(alert, "advice", "") : ""},
        {N_("Evidence: "), fires ? evidence : ""},
        {N_("File: "), json_string(alert, "evidence_file", "")},
        {N_("Impact: "), fires ? impact : ""},
        {N_("History: "), fires ? history : ""},
    };
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(AlertLine));
    g_array_set_clear_func(lines, line_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (!rows[i].value || !*rows[i].value)
            continue;
        AlertLine line = {rows[i].label ? translate(language, rows[i].label) : "", g_strdup(rows[i].value),
                          rows[i].value == url};
        g_array_append_val(lines, line);
    }
    return lines;
}
