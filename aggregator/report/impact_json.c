#include "aggregator/report/impact_json.h"

#include "common/each.h"
#include "common/walltime.h"

static void add_seconds(cJSON *object, const char *key, int64_t length_us) {
    json_add_id(object, key, length_us > 0 ? (length_us + US_PER_S / 2) / US_PER_S : -1);
}

cJSON *impact_to_json(const JobImpact *impact) {
    unsigned waiting = impact->waiting ? impact->waiting->len : 0;
    if (!waiting && !impact->idle_npus)
        return cJSON_CreateNull();
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "waiting_ranks", waiting);
    add_seconds(json, "waited_s", impact->waited_us);
    json_add_id(json, "idle_npus", impact->idle_npus ? (int64_t)impact->idle_npus : -1);
    json_add_nullable(json, "idle_since",
                      impact->idle_since_us ? walltime_format(impact->idle_since_us, ' ').text : NULL);
    add_seconds(json, "idle_s", impact->idle_us);
    return json;
}

static const BlameHistory *history_of(const Report *report, const Place *place) {
    EACH_IN_ARRAY (const BlameHistory, history, report->history)
        if (g_str_equal(history->name, place->name))
            return history;
    return NULL;
}

cJSON *history_to_json(const Report *report, const Finding *finding) {
    g_autoptr(cJSON) array = cJSON_CreateArray();
    EACH_IN_ARRAY (const Place, place, report->history ? finding->places : NULL) {
        const BlameHistory *history = history_of(report, place);
        if (!history)
            continue;
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "name", history->name);
        cJSON_AddNumberToObject(json, "earlier_jobs", history->jobs);
        json_add_nullable(json, "latest_job", history->latest_job);
    }
    return array->child ? g_steal_pointer(&array) : cJSON_CreateNull();
}
