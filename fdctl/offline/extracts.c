#include "fdctl/offline/extracts.h"

#include <string.h>

#include "agent/parse/collected/cleaned_ranks.h"
#include "agent/parse/collected/hardware.h"
#include "aggregator/diagnose/job.h"
#include "aggregator/report/render.h"
#include "common/each.h"
#include "common/event.h"
#include "common/json.h"
#include "common/order.h"
#include "common/walltime.h"
#include "fdctl/offline/run.h"

enum { SHOWN_ERRORS = 10 };

#define EARLIEST "0000-01-01-00:00:00.000000"
#define LATEST "9999-12-31-23:59:59.999999"

static const char blank_record[] =
    "{\"pid\": \"\", \"tls_status\": \"\", \"plog_parsed_name\": \"\","
    " \"start_train_time\": \"" LATEST "\", \"end_train_time\": \"" EARLIEST "\", \"show_logs\": {\"error\": []},"
    " \"base\": {\"logic_device_id\": \"\", \"phy_device_id\": \"\", \"device_ip\": \"\", \"vNic_ip\": \"\","
    " \"server_id\": \"\", \"rank_map\": {}},"
    " \"error\": {\"first_error_module\": \"\", \"first_error_time\": \"" LATEST "\"}}";

// What a server's events say about one pid, in the shape of ascend-fd's rc-parser.json.
typedef struct {
    cJSON *json;    // identity, first error and life span
    GString *lines; // the lines that the events quote
    const char *last_line;
} ProcessExtract;

static void record_free(void *data) {
    ProcessExtract *record = data;
    cJSON_Delete(record->json);
    g_string_free(record->lines, TRUE);
    g_free(record);
}

// Adds or replaces a member, unless `value` is empty.
static void set_string(cJSON *object, const char *key, const char *value) {
    if (!*value)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddStringToObject(object, key, value);
}

static void set_id(cJSON *object, const char *key, int id) {
    g_autofree char *text = g_strdup_printf("%d", id);
    set_string(object, key, id >= 0 ? text : "");
}

// Keeps the earlier time if `direction` is negative, else the later. Returns whether that is the new one.
static bool keep_outer_time(cJSON *object, const char *key, int64_t wall_us, int direction) {
    WallText time = walltime_format(wall_us, '-');
    int order = strcmp(time.text, json_string(object, key, ""));
    bool is_further = wall_us && (direction < 0 ? order < 0 : order > 0);
    if (is_further)
        set_string(object, key, time.text);
    return is_further;
}

static void add_identity(cJSON *base, const Fd__Event *event) {
    const Fd__Identity *identity = event->identity;
    set_id(base, "phy_device_id", event->device);
    set_id(base, "logic_device_id", identity->logical_device);
    set_string(base, "device_ip", identity->address);
    set_string(base, "vNic_ip", identity->vnic_address);
    set_string(base, "server_id", identity->server);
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
    if (keep_outer_time(error, "first_error_time", event->wall_us, -1))
        set_string(error, "first_error_module", event->error->module);
    cJSON *shown = cJSON_GetObjectItem(cJSON_GetObjectItem(json, "show_logs"), "error");
    if (cJSON_GetArraySize(shown) < SHOWN_ERRORS)
        cJSON_AddItemToArray(shown, cJSON_CreateString(event->text));
}

static void add_to_process(ProcessExtract *record, const Fd__Event *event) {
    keep_outer_time(record->json, "start_train_time", event->wall_us, -1);
    keep_outer_time(record->json, "end_train_time", event->wall_us, +1);
    if (event->fact_case == FD__EVENT__FACT_IDENTITY)
        add_identity(cJSON_GetObjectItem(record->json, "base"), event);
    else if (event->fact_case == FD__EVENT__FACT_ERROR)
        add_error(record->json, event);
    else if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "tls"))
        set_string(record->json, "tls_status", event->setting->value);
    // One line can give several events, and is sent again with its count.
    if (*event->text && event->count <= 1 && g_strcmp0(record->last_line, event->text) != 0) {
        g_string_append_printf(record->lines, "%s\n", event->text);
        record->last_line = event->text;
    }
}

static int compare_pids(const void *a, const void *b, G_GNUC_UNUSED void *unused) {
    return ORDER(GPOINTER_TO_INT(a), GPOINTER_TO_INT(b));
}

// pid -> ProcessExtract, in order of pid. It borrows from the events.
static GTree *extract_processes(const GPtrArray *events) {
    GTree *records = g_tree_new_full(compare_pids, NULL, NULL, record_free);
    EACH (const Fd__Event, event, events) {
        if (!*event->process || event->pid < 0)
            continue;
        ProcessExtract *record = g_tree_lookup(records, GINT_TO_POINTER(event->pid));
        if (!record) {
            record = g_new(ProcessExtract, 1);
            *record = (ProcessExtract){.json = cJSON_Parse(blank_record), .lines = g_string_new(NULL)};
            g_tree_insert(records, GINT_TO_POINTER(event->pid), record);
        }
        add_to_process(record, event);
    }
    return records;
}

// The device that the event names, else that of its process; -1 if unknown.
static int device_of(GTree *records, const Fd__Event *event) {
    const ProcessExtract *record = g_tree_lookup(records, GINT_TO_POINTER(event->pid));
    if (event->device >= 0 || !record)
        return event->device;
    const cJSON *base = json_get(record->json, "base");
    return (int)json_int(base, "phy_device_id", json_int(base, "logic_device_id", -1));
}

typedef struct {
    cJSON *faults, *addresses, *server, *instances;
    GTree *records;
    unsigned fault_count;
} Extracts;

static void set_numbered(cJSON *parent, const char *key, int number, const char *value) {
    g_autofree char *name = g_strdup_printf("%d", number);
    if (number >= 0 && *value)
        set_string(cJSON_GetObjectItem(parent, key), name, value);
}

static void add_fault(Extracts *extracts, const Fd__Event *event) {
    const char *code = event->fault->code;
    cJSON *records = cJSON_GetObjectItemCaseSensitive(extracts->faults, code);
    cJSON *record = json_append_object(records ? records : cJSON_AddArrayToObject(extracts->faults, code));
    int device = device_of(extracts->records, event);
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
        set_string(extracts->faults, name, value);
    else if (g_str_equal(name, "device_ip"))
        set_numbered(extracts->addresses, "device_ip", device_of(extracts->records, event), value);
    else if (g_str_equal(name, "tls"))
        set_numbered(extracts->addresses, "device_tls", event->pid, value);
    else if (g_str_equal(name, "container_ip"))
        set_string(extracts->server, name, value);
    for (const HardwareKey *key = hardware_keys; key->label; key++) {
        if (g_str_equal(name, key->setting))
            set_string(extracts->server, key->label, value);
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
        set_numbered(extracts->addresses, "device_ip", device_of(extracts->records, event), event->identity->address);
}

static bool write_processes(const char *folder, GTree *records, GError **error) {
    g_autoptr(cJSON) all = cJSON_CreateObject();
    for (GTreeNode *node = g_tree_node_first(records); node; node = g_tree_node_next(node)) {
        const ProcessExtract *record = g_tree_node_value(node);
        int pid = GPOINTER_TO_INT(g_tree_node_key(node));
        bool has_errors = cJSON_GetArraySize(json_get(json_get(record->json, "show_logs"), "error")) > 0;
        g_autofree char *name = g_strdup_printf("plog-parser-%d-%d.log", pid, has_errors);
        set_id(record->json, "pid", pid);
        set_string(record->json, "plog_parsed_name", name);
        cJSON_AddItemReferenceToObject(all, json_string(record->json, "pid", ""), record->json);
        if (!run_write(folder, name, record->lines, error))
            return false;
    }
    return !all->child || run_write_json(folder, "ascend-rc-parser.json", all, error);
}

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
    EACH (const RankedFault, ranked, report->faults) {
        const cJSON *places = ranked->is_effect ? NULL : json_get(fault, "event_attr");
        cJSON_ArrayForEach (events, places)
            add_cause(response, fault, events);
        fault = fault->next;
    }
}

// The server's faults by device, without those that follow from another.
static bool write_causes(const char *folder, const GPtrArray *events, const Catalog *catalog, GError **error) {
    g_autoptr(Job) job = job_new(NULL);
    EACH (const Fd__Event, event, events)
        job_add(job, event);
    g_autoptr(Report) report = job_diagnose(job, &(Question){.catalog = catalog});
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "parse_version", FAULTD_VERSION);
    if (report)
        add_causes(json, report);
    return run_write_json(folder, "ascend-kg-analyzer.json", json, error);
}

bool extracts_write(const char *folder, const GPtrArray *events, const Catalog *catalog, GError **error) {
    g_autoptr(cJSON) faults = cJSON_CreateObject();
    g_autoptr(cJSON) addresses = cJSON_CreateObject();
    g_autoptr(cJSON) server = cJSON_CreateObject();
    g_autoptr(cJSON) instances = cJSON_CreateObject();
    g_autoptr(GTree) records = extract_processes(events);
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
           write_processes(folder, records, error) && write_causes(folder, events, catalog, error);
}
