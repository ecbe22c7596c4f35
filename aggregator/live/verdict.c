#include "aggregator/live/verdict.h"

#include "aggregator/report/progress_json.h"
#include "aggregator/report/render.h"
#include "common/each.h"

enum { OUTLINED_DEVICES = 16, OUTLINED_ATTEMPTS = 16 };

Verdict *verdict_new(Verdict members) {
    return g_atomic_rc_box_dup(sizeof members, &members);
}

Verdict *verdict_ref(Verdict *verdict) {
    return g_atomic_rc_box_acquire(verdict);
}

static void verdict_clear(void *data) {
    Verdict *verdict = data;
    report_unref(verdict->report);
    g_ptr_array_unref(verdict->replaced);
    g_ptr_array_unref(verdict->instances);
    g_clear_pointer(&verdict->slow, slow_findings_free);
    catalog_unref(verdict->catalog);
    g_free(verdict->json[false]);
    g_free(verdict->json[true]);
}

void verdict_unref(Verdict *verdict) {
    g_atomic_rc_box_release_full(verdict, verdict_clear);
}

char *verdict_render(const Verdict *verdict, int64_t revision, bool brief) {
    g_autoptr(cJSON) json = (brief ? report_to_brief_json : report_to_json)(verdict->report, verdict->report->job);
    cJSON *section = cJSON_GetObjectItemCaseSensitive(json, "Verdict");
    json_add_strings(section, "instances", verdict->instances);
    cJSON_AddItemToObject(section, "revision", revision ? cJSON_CreateNumber((double)revision) : cJSON_CreateNull());
    return cJSON_PrintUnformatted(json);
}

const char *verdict_json(Verdict *verdict, bool brief) {
    if (g_once_init_enter(&verdict->json[brief]))
        g_once_init_leave(&verdict->json[brief], verdict_render(verdict, 0, brief));
    return verdict->json[brief];
}

// The latest few of those before the report's own.
static void add_failed_attempts(cJSON *outline, const Report *report) {
    cJSON *failed = cJSON_AddArrayToObject(outline, "failed_attempts");
    EACH_IN_ARRAY (const AttemptSummary, attempt, report->attempts) {
        if (attempt->number >= report->attempt || attempt->state < VERDICT_UNDETERMINED)
            continue;
        cJSON *json = json_append_object(failed);
        cJSON_AddNumberToObject(json, "attempt", attempt->number);
        cJSON_AddStringToObject(json, "verdict", verdict_state_name(attempt->state));
        json_add_phrase(json, "summary", report->pool, attempt->summary);
        cJSON *devices = cJSON_AddArrayToObject(json, "devices");
        for (unsigned i = 0; i < MIN(attempt->devices->len, OUTLINED_DEVICES); i++)
            cJSON_AddItemToArray(devices, cJSON_CreateString(attempt->devices->pdata[i]));
        if (cJSON_GetArraySize(failed) > OUTLINED_ATTEMPTS)
            cJSON_DeleteItemFromArray(failed, 0);
    }
}

char *verdict_outline(const Verdict *verdict) {
    const Report *report = verdict->report;
    const Finding *strongest = report->findings->len ? report->findings->pdata[0] : NULL;
    g_autoptr(cJSON) outline = cJSON_CreateObject();
    cJSON_AddStringToObject(outline, "verdict", verdict_state_name(report->state));
    cJSON_AddBoolToObject(outline, "tentative", strongest && strongest->tentative);
    json_add_phrase(outline, "summary", report->pool, report->summary);
    json_add_nullable(outline, "action", strongest ? action_name(strongest->action) : NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH (const Finding, finding, report->findings)
        EACH_IN_ARRAY (const Place, place, finding->places)
            if (devices->len < OUTLINED_DEVICES)
                g_ptr_array_add(devices, (void *)place->name);
    json_add_strings(outline, "devices", devices);
    cJSON_AddNumberToObject(outline, "attempt", report->attempt);
    add_failed_attempts(outline, report);
    cJSON_AddNumberToObject(outline, "nodes", report->nodes->len);
    cJSON_AddNumberToObject(outline, "ranks", report->ranks);
    // A running job's would have to be written anew with every step.
    if (!report->provisional)
        cJSON_AddItemToObject(outline, "progress", progress_to_json(&report->progress));
    return cJSON_PrintUnformatted(outline);
}
