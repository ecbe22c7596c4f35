#include "fdctl/offline/extracts.h"

#include "agent/parse/collected/hardware.h"
#include "common/each.h"
#include "common/event.h"
#include "common/walltime.h"
#include "fdctl/offline/process_records.h"
#include "fdctl/offline/run.h"

typedef struct {
    cJSON *faults, *addresses, *server, *instances;
    GTree *records;
    unsigned fault_count;
} Extracts;

static void set_numbered(cJSON *parent, const char *key, int number, const char *value) {
    g_autofree char *name = g_strdup_printf("%d", number);
    if (number >= 0 && *value)
        record_set_string(cJSON_GetObjectItem(parent, key), name, value);
}

static void add_fault(Extracts *extracts, const Fd__Event *event) {
    const char *code = event->fault->code;
    cJSON *records = cJSON_GetObjectItemCaseSensitive(extracts->faults, code);
    cJSON *record = json_append_object(records ? records : cJSON_AddArrayToObject(extracts->faults, code));
    int device = process_records_device(extracts->records, event);
    g_autofree char *device_name = device >= 0 ? g_strdup_printf("%d", device) : g_strdup("Unknown");
    g_autofree char *file = g_path_get_basename(event->file);
    g_autofree char *id = g_strdup_printf("key%u", ++extracts->fault_count);
    cJSON_AddStringToObject(record, "event_code", code);
    cJSON_AddStringToObject(record, "key_info", event->text);
    cJSON_AddStringToObject(record, "occur_time", event->wall_us ? walltime_format(event->wall_us, ' ').text : "");
    cJSON_AddStringToObject(record, "source_device", device_name);
    cJSON_AddStringToObject(record, "source_file", file);
    cJSON_AddStringToObject(record, "event_id", id);
    cJSON_AddStringToObject(record, "type", event->source);
}

static void add_setting(Extracts *extracts, const Fd__Event *event) {
    const char *name = event->setting->name, *value = event->setting->value;
    if (g_str_has_suffix(name, "_version"))
        record_set_string(extracts->faults, name, value);
    else if (g_str_equal(name, "device_ip"))
        set_numbered(extracts->addresses, "device_ip", process_records_device(extracts->records, event), value);
    else if (g_str_equal(name, "tls"))
        set_numbered(extracts->addresses, "device_tls", event->pid, value);
    else if (g_str_equal(name, "container_ip"))
        record_set_string(extracts->server, name, value);
    for (const HardwareKey *key = hardware_keys; key->label; key++) {
        if (g_str_equal(name, key->setting))
            record_set_string(extracts->server, key->label, value);
    }
}

static void add_instance(Extracts *extracts, const Fd__Instance *instance) {
    cJSON_DeleteItemFromObjectCaseSensitive(extracts->instances, instance->name);
    cJSON *addresses = cJSON_AddArrayToObject(extracts->instances, instance->name);
    for (size_t i = 0; i < instance->n_container_ips; i++)
        cJSON_AddItemToArray(addresses, cJSON_CreateString(instance->container_ips[i]));
}

static void add_event(Extracts *extracts, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_FAULT && !event->fault->cleared)
        add_fault(extracts, event);
    else if (event->fact_case == FD__EVENT__FACT_SETTING)
        add_setting(extracts, event);
    else if (event->fact_case == FD__EVENT__FACT_INSTANCE)
        add_instance(extracts, event->instance);
    else if (event->fact_case == FD__EVENT__FACT_IDENTITY)
        set_numbered(extracts->addresses, "device_ip", process_records_device(extracts->records, event),
                     event->identity->address);
}

static bool write_processes(const char *folder, GTree *records, GError **error) {
    g_autoptr(cJSON) all = cJSON_CreateObject();
    for (GTreeNode *node = g_tree_node_first(records); node; node = g_tree_node_next(node)) {
        const ProcessRecord *record = g_tree_node_value(node);
        cJSON_AddItemReferenceToObject(all, json_string(record->json, "pid", ""), record->json);
        if (!run_write(folder, json_string(record->json, "plog_parsed_name", ""), record->lines, error))
            return false;
    }
    return !all->child || run_write_json(folder, "ascend-rc-parser.json", all, error);
}

bool extracts_write(const char *folder, const GPtrArray *events, GError **error) {
    g_autoptr(cJSON) faults = cJSON_CreateObject();
    g_autoptr(cJSON) addresses = cJSON_CreateObject();
    g_autoptr(cJSON) server = cJSON_CreateObject();
    g_autoptr(cJSON) instances = cJSON_CreateObject();
    g_autoptr(GTree) records = process_records_new(events);
    cJSON_AddStringToObject(faults, "parse_version", FAULTD_VERSION);
    cJSON_AddObjectToObject(addresses, "device_ip");
    cJSON_AddObjectToObject(addresses, "device_tls");

    Extracts extracts = {faults, addresses, server, instances, records, 0};
    EACH (const Fd__Event, event, events)
        add_event(&extracts, event);
    return run_write_json(folder, "ascend-kg-parser.json", faults, error) &&
           run_write_json(folder, "device_ip_info.json", addresses, error) &&
           run_write_json(folder, "server-info.json", server, error) &&
           (!instances->child || run_write_json(folder, "mindie-cluster-info.json", instances, error)) &&
           write_processes(folder, records, error);
}
