#include "fdctl/offline/super_pod.h"

#include "agent/parse/collected/hardware.h"
#include "common/each.h"
#include "fdctl/offline/worker.h"

static const char *setting_of(const Worker *worker, const char *name) {
    const char *value = g_hash_table_lookup(worker->settings, name);
    return value ? value : "";
}

static cJSON *add_group(cJSON *groups, const Worker *host) {
    cJSON *group = json_append_object(groups);
    if (host) {
        cJSON *json = cJSON_AddObjectToObject(group, "host");
        cJSON_AddStringToObject(json, "log_dir", host->folder);
        cJSON_AddStringToObject(json, "serial_number", setting_of(host, SETTING_SERIAL));
    } else {
        cJSON_AddNullToObject(group, "host");
    }
    cJSON_AddArrayToObject(group, "bmc");
    cJSON_AddArrayToObject(group, "lcne");
    return group;
}

static void add_member(cJSON *group, const Worker *worker) {
    bool is_bmc = worker->role == WORKER_BMC;
    cJSON *json = json_append_object(cJSON_GetObjectItem(group, is_bmc ? "bmc" : "lcne"));
    cJSON_AddStringToObject(json, "slot_id", setting_of(worker, is_bmc ? SETTING_SERVER_INDEX : SETTING_SWITCH_ID));
    cJSON_AddStringToObject(json, "log_dir", worker->folder);
    cJSON_AddStringToObject(json, "serial_number", setting_of(worker, SETTING_SERIAL));
    cJSON_AddStringToObject(json, "board_serial_number", setting_of(worker, SETTING_BOARD_SERIAL));
}

cJSON *super_pod_topology(const GPtrArray *workers) {
    cJSON *topology = cJSON_CreateObject();
    cJSON *groups = cJSON_AddArrayToObject(topology, "super_pod_topo_info");
    g_autoptr(GHashTable) by_serial = g_hash_table_new(g_str_hash, g_str_equal);
    // Hosts come first in `workers`, then BMCs, then switches.
    EACH (const Worker, worker, workers) {
        const char *serial = setting_of(worker, SETTING_SERIAL);
        const char *board = setting_of(worker, SETTING_BOARD_SERIAL);
        cJSON *group = g_hash_table_lookup(by_serial, serial) ?: g_hash_table_lookup(by_serial, board);
        if (!group || worker->role == WORKER_HOST)
            group = add_group(groups, worker->role == WORKER_HOST ? worker : NULL);
        if (worker->role != WORKER_HOST)
            add_member(group, worker);
        g_hash_table_insert(by_serial, (void *)serial, group);
        g_hash_table_insert(by_serial, (void *)board, group);
        g_hash_table_remove(by_serial, "");
    }
    return topology;
}
