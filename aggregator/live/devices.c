#include "aggregator/live/devices.h"

#include "aggregator/live/standing.h"
#include "common/each.h"

bool finding_blames(const Finding *finding) {
    return finding->state >= VERDICT_SUSPECTED && !finding->tentative && finding->action != ACTION_FIX_JOB;
}

// NULL for a number that no device has.
static DeviceView *note_device(NodeView *view, int number) {
    if (number < 0 || number >= MOST_NODE_DEVICES)
        return NULL;
    view->devices[number].known = true;
    return &view->devices[number];
}

static void note_standing(Filed filed, void *view) {
    DeviceView *device = note_device(view, filed.event->device);
    if (device && filed.event->fact_case == FD__EVENT__FACT_PORT) {
        device->has_port = true;
        device->port_up = filed.event->port->up;
        device->port_since_us = filed.event->time_us;
    }
}

static void note_findings(NodeView *view, const FleetNode *node, const Report *report) {
    const GPtrArray *findings = report ? report->findings : NULL;
    EACH (const Finding, finding, findings) {
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (!finding_blames(finding) || g_strcmp0(place->node, node->record.name) != 0)
                continue;
            DeviceView *device = note_device(view, place->device);
            const Finding **strongest = device ? &device->finding : &view->finding;
            if (!*strongest || finding->state > (*strongest)->state)
                *strongest = finding;
        }
    }
}

static void note_processes(NodeView *view, const Presence *presence) {
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, presence->processes);
    for (FleetProcess *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        DeviceView *device = note_device(view, process->device);
        if (device && !process->gone)
            device->job = presence->job;
    }
}

NodeView node_view(const FleetNode *node) {
    NodeView view = {0};
    standing_each(node, note_standing, &view);
    note_findings(&view, node, node->assessment.report);
    EACH (const Presence, presence, node->presences) {
        if (presence->job->record.end != JOB_RUNNING)
            continue;
        note_processes(&view, presence);
        note_findings(&view, node, presence->job->assessment.report);
    }
    return view;
}

const char *device_state_name(const DeviceView *device) {
    if (device->finding)
        return device->finding->state == VERDICT_CONFIRMED ? "faulty" : "suspected";
    if (device->has_port && !device->port_up)
        return "port-down";
    return device->job ? "busy" : "idle";
}
