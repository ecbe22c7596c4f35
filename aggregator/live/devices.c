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
    const GPtrArray *findings = verdict ? verdict->report->findings : NULL;
    EACH (const Finding, finding, findings) {
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (!finding_blames(finding) || g_strcmp0(place->node, node->record.name) != 0)
                continue;
            DeviceStatus *device = note_device(status, place->device);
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
        note_findings(&status, node, part->job->verdict.latest);
    }
    return status;
}

const char *device_state_name(const DeviceStatus *device) {
    if (device->finding)
        return device->finding->state == VERDICT_CONFIRMED ? "faulty" : "suspected";
    if (device->has_port && !device->port_up)
        return "port-down";
    return device->job ? "busy" : "idle";
}
