#include "aggregator/serve/node_json.h"

#include "aggregator/live/devices.h"
#include "aggregator/live/node_state.h"
#include "aggregator/serve/api.h"
#include "aggregator/store/failures.h"
#include "common/each.h"
#include "common/event_json.h"

enum { LISTED_FAILURES = 100, LISTED_PERIODS = 200 };

// Ids of the jobs that blamed each part of a node; NULL where none did.
typedef struct {
    cJSON *server, *devices[MOST_NODE_DEVICES];
} Blames;

static void add_blame(int device, const char *job_id, void *user) {
    Blames *blames = user;
    cJSON **list = device >= 0 && device < MOST_NODE_DEVICES ? &blames->devices[device] : &blames->server;
    if (!*list)
        *list = cJSON_CreateArray();
    cJSON_AddItemToArray(*list, cJSON_CreateString(job_id));
}

// What is wrong with a device or the server: a finding that stands, else what keeps it from service.
typedef struct {
    const Finding *finding;
    const DeviceRecord *record;
} ShownFault;

static ShownFault fault_of(const FleetNode *node, int device, const Finding *finding) {
    const DeviceRecord *record = service_record(node, device);
    return (ShownFault){finding, record_shows_fault(record) && !node->maintenance.is_on ? record : NULL};
}

static void add_fault(cJSON *json, ShownFault fault) {
    if (fault.finding)
        json_add_phrase(json, "fault", fault.finding->phrases, fault.finding->summary);
    else
        api_add_recorded(json, "fault", fault.record ? fault.record->reason : NULL,
                         fault.record ? fault.record->reason_zh : NULL);
}

static const char *action_of(ShownFault fault) {
    if (fault.finding || !fault.record)
        return fault.finding ? action_name(fault.finding->action) : NULL;
    return action_name(fault.record->service == SERVICE_OUT ? ACTION_DRAIN_NODE : ACTION_INVESTIGATE);
}

static void add_finding(cJSON *json, ShownFault fault, cJSON *blamed_in) {
    add_fault(json, fault);
    json_add_nullable(json, "action", action_of(fault));
    cJSON_AddItemToObject(json, "blamed_in", blamed_in ? blamed_in : cJSON_CreateArray());
}

static void add_service(cJSON *json, ServiceState state, const DeviceRecord *own) {
    cJSON_AddStringToObject(json, "service", service_name(state.service));
    json_add_utc(json, "service_since", state.since_us);
    api_add_recorded(json, "service_reason", state.record ? state.record->reason : NULL,
                     state.record ? state.record->reason_zh : NULL);
    cJSON_AddBoolToObject(json, "repeat_offender", own && own->is_repeat_offender);
}

static cJSON *device_json(const FleetNode *node, int number, const DeviceStatus *device, cJSON *blamed_in) {
    const DeviceRecord *record = service_record(node, number);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "device", number);
    cJSON_AddStringToObject(json, "state", device_state_name(device));
    add_service(json, device->service, record);
    json_add_text(json, "serial", record ? record->serial : NULL);
    json_add_nullable(json, "job", device->job ? device->job->record.id : NULL);
    json_add_nullable(json, "port", !device->has_port ? NULL : device->port_up ? "up" : "down");
    json_add_utc(json, "port_since", device->port_since_us);
    add_finding(json, fault_of(node, number, device->finding), blamed_in);
    return json;
}

cJSON *node_json(Store *store, const FleetNode *node) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", node->record.name);
    cJSON_AddStringToObject(json, "state", fleet_node_status(node));
    add_service(json, service_of_node(node), service_record(node, -1));
    json_add_utc(json, "maintenance_until", node->maintenance.is_on ? node->maintenance.until_us : 0);
    json_add_text(json, "maintenance_note", node->maintenance.is_on ? node->maintenance.note : NULL);
    json_add_utc(json, "last_heard", node->heard || node->record.silent ? node->record.heard_us : 0);
    cJSON_AddStringToObject(json, "agent_version", node->record.agent_version);
    cJSON_AddNumberToObject(json, "clock_offset_s", (double)node->record.clock_offset_us / US_PER_S);
    g_autofree char *driver_gap = node_state_driver_gap(node);
    json_add_nullable(json, "driver_gap", driver_gap);
    cJSON *jobs = cJSON_AddArrayToObject(json, "jobs");
    EACH (const JobPart, part, node->parts)
        if (part->open && part->job->record.end == JOB_RUNNING)
            cJSON_AddItemToArray(jobs, cJSON_CreateString(part->job->record.id));

    NodeStatus status = node_status(node);
    Blames blames = {0};
    store_list_blames(store, node->record.name, add_blame, &blames);
    add_finding(json, fault_of(node, -1, status.finding), blames.server);
    cJSON *devices = cJSON_AddArrayToObject(json, "devices");
    for (int i = 0; i < MOST_NODE_DEVICES; i++)
        if (status.devices[i].known || blames.devices[i])
            cJSON_AddItemToArray(devices, device_json(node, i, &status.devices[i], blames.devices[i]));
    return json;
}

cJSON *brief_node_json(const FleetNode *node) {
    NodeStatus status = node_status(node);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", node->record.name);
    cJSON_AddStringToObject(json, "state", fleet_node_status(node));
    cJSON_AddStringToObject(json, "service", service_name(service_of_node(node).service));
    add_fault(json, fault_of(node, -1, status.finding));
    cJSON *devices = cJSON_AddArrayToObject(json, "devices");
    for (int i = 0; i < MOST_NODE_DEVICES; i++) {
        if (!status.devices[i].known)
            continue;
        cJSON *device = json_append_object(devices);
        cJSON_AddNumberToObject(device, "device", i);
        cJSON_AddStringToObject(device, "state", device_state_name(&status.devices[i]));
        cJSON_AddStringToObject(device, "service", service_name(status.devices[i].service.service));
    }
    return json;
}

static void append_failure(const DeviceFailure *failure, void *failures) {
    cJSON *json = json_append_object(failures);
    json_add_utc(json, "time", failure->time_us);
    json_add_text(json, "job", failure->job_id);
    json_add_id(json, "attempt", failure->job ? failure->attempt : -1);
    json_add_text(json, "user", failure->user);
    cJSON_AddStringToObject(json, "verdict", verdict_state_name(failure->state));
    cJSON_AddStringToObject(json, "blame", blame_name(failure->blame));
    json_add_text(json, "reason", failure->reason);
    json_add_text(json, "code", failure->code);
    api_add_recorded(json, "summary", failure->summary, failure->summary_zh);
    json_add_text(json, "evidence", failure->evidence);
    cJSON_AddStringToObject(json, "source", failure->is_replayed ? "replay" : failure->alarm_us ? "driver" : "log");
    json_add_text(json, "excuse", failure->excuse);
    json_add_text(json, "note", failure->note);
}

static void append_record(cJSON *records, Store *store, const FleetNode *node, const DeviceRecord *record) {
    cJSON *json = json_append_object(records);
    json_add_id(json, "device", record->device);
    json_add_text(json, "serial", record->serial);
    json_add_utc(json, "since", record->since_us);
    json_add_utc(json, "retired", record->retired_us);
    Service service = record->retired_us ? record->service : service_of_device(node, record->device).service;
    cJSON_AddStringToObject(json, "service", service_name(service));
    cJSON_AddBoolToObject(json, "repeat_offender", record->is_repeat_offender);
    FailureQuery query = {node->record.name, record->device, record->since_us, record->retired_us ?: INT64_MAX};
    store_list_failures(store, &query, LISTED_FAILURES, append_failure, cJSON_AddArrayToObject(json, "failures"));
}

static void append_period(const ServicePeriod *period, void *periods) {
    cJSON *json = json_append_object(periods);
    json_add_id(json, "device", period->device);
    cJSON_AddStringToObject(json, "service", service_name(period->service));
    json_add_utc(json, "from", period->from_us);
    json_add_utc(json, "until", period->until_us);
    api_add_recorded(json, "reason", period->reason, period->reason_zh);
    json_add_text(json, "ended_by", period->ended_by);
}

cJSON *node_history_json(Store *store, const FleetNode *node) {
    cJSON *json = cJSON_CreateObject(), *array = cJSON_AddArrayToObject(json, "records");
    g_autoptr(GPtrArray) records = store_load_device_records(store, node->record.name, true);
    EACH (const DeviceRecord, record, records)
        append_record(array, store, node, record);
    store_list_periods_of_node(store, node->record.name, LISTED_PERIODS, append_period,
                               cJSON_AddArrayToObject(json, "periods"));
    return json;
}
