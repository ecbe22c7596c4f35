#include "fdctl/offline/process_records.h"

#include <string.h>

#include "agent/parse/collected/cleaned_ranks.h"
#include "common/each.h"
#include "common/order.h"
#include "common/walltime.h"

enum { SHOWN_ERRORS = 10 };

#define EARLIEST "0000-01-01-00:00:00.000000"
#define LATEST "9999-12-31-23:59:59.999999"

static const char blank_record[] =
    "{\"pid\": \"\", \"tls_status\": \"\", \"plog_parsed_name\": \"\","
    " \"start_train_time\": \"" LATEST "\", \"end_train_time\": \"" EARLIEST "\", \"show_logs\": {\"error\": []},"
    " \"base\": {\"logic_device_id\": \"\", \"phy_device_id\": \"\", \"device_ip\": \"\", \"vNic_ip\": \"\","
    " \"server_id\": \"\", \"rank_map\": {}},"
    " \"error\": {\"first_error_module\": \"\", \"first_error_time\": \"" LATEST "\"}}";

static void record_free(void *data) {
    ProcessRecord *record = data;
    cJSON_Delete(record->json);
    g_string_free(record->lines, TRUE);
    g_free(record);
}

void record_set_string(cJSON *object, const char *key, const char *value) {
    if (!*value)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddStringToObject(object, key, value);
}

static void set_id(cJSON *object, const char *key, int id) {
    g_autofree char *text = g_strdup_printf("%d", id);
    record_set_string(object, key, id >= 0 ? text : "");
}

// Keeps the earlier time if `direction` is negative, else the later. Returns whether that is the new one.
static bool stretch_time(cJSON *object, const char *key, int64_t wall_us, int direction) {
    WallText time = walltime_format(wall_us, '-');
    int order = strcmp(time.text, json_string(object, key, ""));
    bool is_further = wall_us && (direction < 0 ? order < 0 : order > 0);
    if (is_further)
        record_set_string(object, key, time.text);
    return is_further;
}

static void add_identity(cJSON *base, const Fd__Event *event) {
    const Fd__Identity *identity = event->identity;
    set_id(base, "phy_device_id", event->device);
    set_id(base, "logic_device_id", identity->logical_device);
    record_set_string(base, "device_ip", identity->address);
    record_set_string(base, "vNic_ip", identity->vnic_address);
    record_set_string(base, "server_id", identity->server);
    const char *name = *identity->comm           ? identity->comm
                       : *identity->generated_id ? identity->generated_id
                                                 : CLEANED_UNNAMED;
    cJSON *ranks = cJSON_GetObjectItem(base, "rank_map");
    if (identity->rank < 0 || json_get(ranks, name))
        return;
    cJSON *membership = cJSON_AddObjectToObject(ranks, name);
    set_id(membership, "rank_id", identity->rank);
    cJSON_AddNumberToObject(membership, "rank_num", MAX(identity->size, 0));
}

static void add_error(cJSON *json, const Fd__Event *event) {
    cJSON *error = cJSON_GetObjectItem(json, "error");
    if (stretch_time(error, "first_error_time", event->wall_us, -1))
        record_set_string(error, "first_error_module", event->error->module);
    cJSON *shown = cJSON_GetObjectItem(cJSON_GetObjectItem(json, "show_logs"), "error");
    if (cJSON_GetArraySize(shown) < SHOWN_ERRORS)
        cJSON_AddItemToArray(shown, cJSON_CreateString(event->text));
}

static void add_event(ProcessRecord *record, const Fd__Event *event) {
    stretch_time(record->json, "start_train_time", event->wall_us, -1);
    stretch_time(record->json, "end_train_time", event->wall_us, +1);
    if (event->fact_case == FD__EVENT__FACT_IDENTITY)
        add_identity(cJSON_GetObjectItem(record->json, "base"), event);
    else if (event->fact_case == FD__EVENT__FACT_ERROR)
        add_error(record->json, event);
    else if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "tls"))
        record_set_string(record->json, "tls_status", event->setting->value);
    // One line can give several events.
    if (*event->text && g_strcmp0(record->last_line, event->text) != 0) {
        g_string_append_printf(record->lines, "%s\n", event->text);
        record->last_line = event->text;
    }
}

static int compare_pids(const void *a, const void *b, G_GNUC_UNUSED void *unused) {
    return ORDER(GPOINTER_TO_INT(a), GPOINTER_TO_INT(b));
}

static gboolean name_record(void *pid, void *value, G_GNUC_UNUSED void *unused) {
    const ProcessRecord *record = value;
    bool has_errors = cJSON_GetArraySize(json_get(json_get(record->json, "show_logs"), "error")) > 0;
    g_autofree char *name = g_strdup_printf("plog-parser-%d-%d.log", GPOINTER_TO_INT(pid), has_errors);
    set_id(record->json, "pid", GPOINTER_TO_INT(pid));
    record_set_string(record->json, "plog_parsed_name", name);
    return FALSE;
}

GTree *process_records_new(const GPtrArray *events) {
    GTree *records = g_tree_new_full(compare_pids, NULL, NULL, record_free);
    EACH (const Fd__Event, event, events) {
        if (!*event->process || event->pid < 0)
            continue;
        ProcessRecord *record = g_tree_lookup(records, GINT_TO_POINTER(event->pid));
        if (!record) {
            record = g_new(ProcessRecord, 1);
            *record = (ProcessRecord){.json = cJSON_Parse(blank_record), .lines = g_string_new(NULL)};
            g_tree_insert(records, GINT_TO_POINTER(event->pid), record);
        }
        add_event(record, event);
    }
    g_tree_foreach(records, name_record, NULL);
    return records;
}

int process_records_device(GTree *records, const Fd__Event *event) {
    const ProcessRecord *record = g_tree_lookup(records, GINT_TO_POINTER(event->pid));
    if (event->device >= 0 || !record)
        return event->device;
    const cJSON *base = json_get(record->json, "base");
    return (int)json_int(base, "phy_device_id", json_int(base, "logic_device_id", -1));
}
