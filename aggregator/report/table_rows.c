#include "aggregator/report/table_rows.h"

#include "aggregator/report/finding_text.h"

char *row_opening(const cJSON *verdict) {
    g_autofree char *state = g_ascii_strup(translate_word(language_get(), json_string(verdict, "state", "")), -1);
    const char *summary = json_string(verdict, "summary", "");
    if (cJSON_IsTrue(json_get(verdict, "provisional")))
        return g_strdup_printf(_("%s (provisional, the job still runs): %s"), state, summary);
    return g_strdup_printf(_("%s: %s"), state, summary);
}

Tone row_opening_tone(const cJSON *verdict) {
    const char *state = json_string(verdict, "state", "");
    return g_str_equal(state, "healthy") ? TONE_GOOD : g_str_equal(state, "confirmed") ? TONE_BAD : TONE_WARNING;
}

// A report of the first release has the names alone.
char *row_culprits(const cJSON *finding, int most) {
    const cJSON *places = json_get(finding, "places");
    return cJSON_GetArraySize(places) ? places_text(places, most, language_get())
                                      : listed_names_text(json_get(finding, "devices"), most, language_get());
}

char *row_action(const cJSON *finding) {
    const char *action = translate_word(language_get(), json_string(finding, "action", ""));
    const char *advice = json_string(finding, "advice", "");
    return *action && *advice ? g_strdup_printf("[%s] %s", action, advice) : g_strconcat(action, advice, NULL);
}

char *row_origin(const cJSON *evidence) {
    const char *device = json_string(evidence, "device", "");
    const char *time = json_string(evidence, "log_time", json_string(evidence, "time", ""));
    return g_strdup_printf("%s%s%.19s", device, *device && *time ? ", " : "", time);
}

char *row_gap(const cJSON *gap, const char *file) {
    const char *reason = json_string(gap, "reason", "");
    g_autofree char *where = g_strconcat(json_string(gap, "node", ""), *file ? " " : "", file, NULL);
    long long lost = json_int(gap, "lost", 0);
    return lost ? g_strdup_printf(_("%s: %s (%lld lost)"), where, reason, lost)
                : g_strdup_printf(_("%s: %s"), where, reason);
}

static int count_of(const cJSON *object, const char *key) {
    const cJSON *value = json_get(object, key);
    return cJSON_IsArray(value) ? cJSON_GetArraySize(value) : MAX(json_id(object, key), 0);
}

static char *size_text(int64_t bytes) {
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    enum { STEP = 1000 };
    if (bytes < STEP)
        return g_strdup_printf("%d B", (int)MAX(bytes, 0));
    size_t unit = 0;
    double size = (double)bytes / STEP;
    for (; size >= STEP && unit + 1 < G_N_ELEMENTS(units); unit++)
        size /= STEP;
    return g_strdup_printf("%.1f %s", size, units[unit]);
}

char *row_read(const cJSON *input) {
    if (!cJSON_IsObject(input))
        return g_strdup("");
    int files = count_of(input, "files"), servers = count_of(input, "servers");
    g_autofree char *size = size_text(json_int(input, "bytes", 0));
    g_autofree char *read =
        files == 1 ? g_strdup_printf(_("1 file (%s)"), size) : g_strdup_printf(_("%d files (%s)"), files, size);
    return servers == 1 ? g_strdup_printf(_("%s of 1 server"), read)
                        : g_strdup_printf(_("%s of %d servers"), read, servers);
}

char *row_left_out(const cJSON *item) {
    return g_strdup_printf(_("%s: %s"), json_string(item, "file", ""), json_string(item, "reason", ""));
}
