#include "fdctl/offline/causes.h"

#include "aggregator/diagnose/fault_events.h"
#include "aggregator/diagnose/job.h"
#include "aggregator/report/fault_json.h"
#include "common/each.h"
#include "fdctl/offline/run.h"

static cJSON *causes_of_device(cJSON *response, const char *device) {
    cJSON *result = cJSON_GetObjectItemCaseSensitive(response, device);
    if (result)
        return cJSON_GetObjectItemCaseSensitive(result, "root_causes");
    result = cJSON_AddObjectToObject(response, device);
    cJSON_AddTrueToObject(result, "analyze_success");
    cJSON_AddStringToObject(result, "error", "None");
    return cJSON_AddObjectToObject(result, "root_causes");
}

// `fault` is as in the report, and `events` is one member of its event_attr.
static void add_cause(cJSON *response, const cJSON *fault, const cJSON *events) {
    static const char *const described_by[] = {"class",    "component",      "module",
                                               "cause_en", "description_en", "suggestion_en"};
    const char *code = json_string(fault, "code", ""), *device = json_string(events->child, "source_device", "");
    const char *chain = json_string(cJSON_GetArrayItem(json_get(fault, "fault_chains"), 0), "chains", NULL);
    cJSON *cause = cJSON_AddObjectToObject(causes_of_device(response, device), code);
    cJSON_AddStringToObject(cause, "code", code);
    cJSON_AddItemToObject(cause, "events_attribute", cJSON_Duplicate(events, true));
    cJSON *chains = cJSON_AddObjectToObject(cause, "chains");
    if (chain)
        cJSON_AddStringToObject(chains, device, chain);
    cJSON *entity = cJSON_AddObjectToObject(cause, "entities_attribute");
    for (size_t i = 0; i < G_N_ELEMENTS(described_by); i++)
        cJSON_AddItemToObject(entity, described_by[i], cJSON_Duplicate(json_get(fault, described_by[i]), true));
}

static void add_causes(cJSON *json, const Report *report) {
    EACH_IN_ARRAY (const ReportVersion, version, report->versions)
        cJSON_AddStringToObject(json, version->key, version->value);
    cJSON *response = cJSON_AddObjectToObject(json, "response");
    g_autoptr(cJSON) graph = fault_events_to_json(report, false);
    const cJSON *fault = json_get(graph, "fault")->child, *events = NULL;
    EACH (const RankedFault, ranked, report->faults ? report->faults->faults : NULL) {
        const cJSON *places = ranked->is_effect ? NULL : json_get(fault, "event_attr");
        cJSON_ArrayForEach (events, places)
            add_cause(response, fault, events);
        fault = fault->next;
    }
}

bool causes_write(const char *folder, const GPtrArray *events, const Catalog *catalog, GError **error) {
    g_autoptr(Job) job = job_new(NULL);
    EACH (const Fd__Event, event, events)
        job_add(job, event);
    g_autoptr(Report) report = job_diagnose(job, &(DiagnoseOptions){.catalog = catalog});
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "parse_version", FAULTD_VERSION);
    if (report)
        add_causes(json, report);
    return run_write_json(folder, "ascend-kg-analyzer.json", json, error);
}
