#include "aggregator/live/devices.h"

#include "aggregator/live/node_state.h"
#include "aggregator/store/reports.h"
#include "common/each.h"

// NULL for a number that no device has.
static DeviceStatus *note_device(NodeStatus *status, int number) {
    if (number < 0 || number >= MOST_NODE_DEVICES)
        return NULL;
    status->devices[number].known = true;
    return &status->devices[number];
}

static void note_port(StoredEvent stored, void *status) {
    DeviceStatus *device = note_device(status, stored.event->device);
    if (device && stored.event->fact_case == FD__EVENT__FACT_PORT) {
        device->has_port = true;
        device->port_up = stored.event->port->up;
        device->port_since_us = stored.event->time_us;
    }
}

static void note_findings(NodeStatus *status, const FleetNode *node, const Verdict *verdict) {
    const GPtrArray *findings = verdict && !node->maintenance.is_on ? verdict->report->findings : NULL;
    EACH (const Finding, finding, findings) {
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (!finding_blames(finding) || g_strcmp0(place->node, node->record.name) != 0)
                continue;
            int number = finding->blame == BLAME_NODE ? -1 : place->device;
            // An alarm that has not been cleared yet may be of the card before this one.
            const DeviceRecord *record = service_record(node, number);
            if (record && finding->since_us && finding->since_us < record->since_us)
                continue;
            DeviceStatus *device = note_device(status, number);
            const Finding **strongest = device ? &device->finding : &status->finding;
            if (!*strongest || finding->state > (*strongest)->state)
                *strongest = finding;
        }
    }
}

static void note_processes(NodeStatus *status, const JobPart *part) {
    EACH_VALUE (const FleetProcess, process, part->processes) {
        DeviceStatus *device = note_device(status, process->device);
        if (device && !process->gone)
            device->job = part->job;
    }
}

NodeStatus node_status(const FleetNode *node) {
    NodeStatus status = {0};
    node_state_each(node, note_port, &status);
    note_findings(&status, node, node->verdict.latest);
    EACH (const JobPart, part, node->parts) {
        if (part->job->record.end != JOB_RUNNING)
            continue;
        note_processes(&status, part);
        const Verdict *verdict = part->job->verdict.latest;
        if (verdict && verdict->report->attempt != part->job->wrong_attempt)
            note_findings(&status, node, verdict);
    }
    EACH (const DeviceRecord, record, node->records)
        note_device(&status, record->device);
    for (int i = 0; i < MOST_NODE_DEVICES; i++)
        if (status.devices[i].known)
            status.devices[i].service = service_of_device(node, i);
    return status;
}

uint64_t node_known_devices(const FleetNode *node) {
    uint64_t devices = node_state_devices(node);
    EACH (const DeviceRecord, record, node->records)
        devices |= device_bit(record->device);
    EACH (const JobPart, part, node->parts)
        EACH_VALUE (const FleetProcess, process, part->processes)
            devices |= part->job->record.end == JOB_RUNNING ? device_bit(process->device) : 0;
    return devices;
}

bool record_shows_fault(const DeviceRecord *record) {
    return record && record->service != SERVICE_IN && record->blame != BLAME_NETWORK;
}

const char *device_state_name(const DeviceStatus *device) {
    // A fault of the whole server is shown as the server's.
    const DeviceRecord *record = device->service.record;
    Service service = record_shows_fault(record) && record->device >= 0 ? record->service : SERVICE_IN;
    if (service == SERVICE_OUT || (device->finding && device->finding->state == VERDICT_CONFIRMED))
        return "faulty";
    if (service == SERVICE_SUSPECT || device->finding)
        return "suspected";
    if (device->has_port && !device->port_up)
        return "port-down";
    return device->job ? "busy" : "idle";
}
