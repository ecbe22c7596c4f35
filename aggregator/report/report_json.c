// The report's top level and ascend-fd's Root_Cluster.
#include "aggregator/report/fault_json.h"
#include "aggregator/report/render.h"
#include "aggregator/report/slow_json.h"
#include "aggregator/report/verdict_json.h"
#include "common/build_date.h"
#include "common/each.h"
#include "common/walltime.h"

static void add_chain(cJSON *cluster, const GPtrArray *names) {
    g_autoptr(GString) chain = g_string_new(NULL);
    EACH (const char, name, names)
        g_string_append_printf(chain, "%s%s", chain->len ? " -> " : "", name);
    cJSON_AddStringToObject(cluster, "remote_link", chain->str);
}

static void add_error_device(cJSON *cluster, const char *key, const Evidence *error) {
    if (!error->where) {
        cJSON_AddNullToObject(cluster, key);
        return;
    }
    g_autofree char *text = g_strdup_printf(
        "%s: %s", error->where, error->wall_us ? walltime_format(error->wall_us, '-').text : "time unknown");
    cJSON_AddStringToObject(cluster, key, text);
}

static void add_note(cJSON *cluster, const GPtrArray *notes) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < notes->len; i++) {
        if (notes->len > 1)
            g_string_append_printf(text, "%s%u. ", i ? "\n" : "", i + 1);
        g_string_append(text, notes->pdata[i]);
    }
    cJSON_AddStringToObject(cluster, "note", text->str);
}

static void add_error_lines(cJSON *cluster, const Report *report) {
    cJSON *info = cJSON_AddObjectToObject(cluster, "show_device_info");
    const Evidence *lines = &report->error_lines;
    if (!lines->where)
        return;
    bool blamed = g_ptr_array_find_with_equal_func(report->root_cause_devices, lines->where, g_str_equal, NULL);
    cJSON_AddStringToObject(info, "device_type", blamed ? "first_root_device" : "first_error_device");
    cJSON_AddStringToObject(info, "device", lines->where);
    cJSON_AddStringToObject(info, "plog_file_path", lines->file);
    cJSON_AddStringToObject(info, "error_log", lines->text);
}

// The blamed devices by worker, or every worker if none is blamed. An empty list stands for all of its devices.
static void add_examined_devices(cJSON *cluster, const Report *report) {
    cJSON *workers = cJSON_AddObjectToObject(cluster, "detect_workers_devices");
    g_autoptr(GHashTable) lists = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Finding, finding, report->findings) {
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (!place->node)
                continue;
            if (!g_hash_table_contains(lists, place->node))
                g_hash_table_insert(lists, (void *)place->node, cJSON_AddArrayToObject(workers, place->node));
            g_autofree char *id = g_strdup_printf("%d", place->device);
            if (place->device >= 0)
                cJSON_AddItemToArray(g_hash_table_lookup(lists, place->node), cJSON_CreateString(id));
        }
    }
    if (g_hash_table_size(lists) == 0)
        EACH (const char, node, report->nodes)
            cJSON_AddArrayToObject(workers, node);
}

static void add_root_cluster(cJSON *json, const Report *report) {
    cJSON *cluster = cJSON_AddObjectToObject(json, "Root_Cluster");
    cJSON_AddTrueToObject(cluster, "analyze_success");
    cJSON *symptom = cJSON_AddObjectToObject(cluster, "fault_description");
    cJSON_AddNumberToObject(symptom, "code", report->symptom_code);
    cJSON_AddStringToObject(symptom, "string", report->symptom);
    json_add_strings(cluster, "root_cause_device", report->root_cause_devices);
    json_add_strings(cluster, "device_link", report->retransmissions);
    add_chain(cluster, report->waiting_chain);
    add_error_device(cluster, "first_error_device", &report->first_error);
    add_error_device(cluster, "last_error_device", &report->last_error);
    add_note(cluster, report->notes);
    cJSON_AddArrayToObject(cluster, "fault_description_list");
    json_add_strings(cluster, "mindie_error_device", report->inference_devices);
    add_error_lines(cluster, report);
    add_examined_devices(cluster, report);
}

static cJSON *to_json(const Report *report, const char *task_id, bool brief) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "Version", FAULTD_VERSION);
    cJSON_AddStringToObject(json, "Build_Time", build_date);
    cJSON_AddStringToObject(json, "Task_id", task_id);
    add_root_cluster(json, report);
    cJSON_AddItemToObject(json, "Knowledge_Graph", fault_events_to_json(report, brief));
    if (report->slow)
        slow_json_add(json, report->slow);
    cJSON_AddItemToObject(json, "Verdict", verdict_to_json(report, brief));
    return json;
}

cJSON *report_to_json(const Report *report, const char *task_id) {
    return to_json(report, task_id, false);
}

cJSON *report_to_brief_json(const Report *report, const char *task_id) {
    return to_json(report, task_id, true);
}

bool report_shows_fault(const cJSON *report) {
    const cJSON *verdict = json_get(report, "Verdict");
    const char *state = json_string(verdict, "state", "");
    if (!g_str_equal(state, verdict_state_name(VERDICT_UNDETERMINED)))
        return g_str_equal(state, verdict_state_name(VERDICT_SUSPECTED)) ||
               g_str_equal(state, verdict_state_name(VERDICT_CONFIRMED));
    const cJSON *first_fault = cJSON_GetArrayItem(json_get(json_get(report, "Knowledge_Graph"), "fault"), 0);
    return cJSON_GetArraySize(json_get(first_fault, "fault_source")) > 0 ||
           json_string(json_get(report, "Root_Cluster"), "first_error_device", NULL);
}
