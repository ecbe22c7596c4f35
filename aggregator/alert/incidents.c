#include "aggregator/alert/incidents.h"

#include "common/each.h"

Incidents *incidents_new(IncidentHooks hooks) {
    Incidents *incidents = g_new(Incidents, 1);
    *incidents = (Incidents){g_ptr_array_new_with_free_func((GDestroyNotify)incident_free), silences_new(), hooks};
    return incidents;
}

void incidents_free(Incidents *incidents) {
    g_ptr_array_unref(incidents->all);
    g_array_unref(incidents->silences);
    g_free(incidents);
}

Incident *incidents_find(const Incidents *incidents, const char *id) {
    EACH (Incident, incident, incidents->all)
        if (g_str_equal(incident->id, id))
            return incident;
    return NULL;
}

void incident_revise(Incident *incident, int64_t now_us) {
    incident->revision++;
    incident->updated_us = now_us;
    incident->unsaved = true;
}

void incident_resolve(Incident *incident, const char *resolution, int64_t now_us) {
    incident->resolved_us = now_us;
    incident->resolution = g_strdup(resolution);
    incident_revise(incident, now_us);
}

bool incidents_fault_persists(const Incidents *incidents, const Incident *incident) {
    return incidents->hooks.persists && incidents->hooks.persists(incident->finding, incidents->hooks.user);
}

void incident_acknowledge(Incident *incident, const char *by, int64_t now_us) {
    if (incident->acknowledged_us)
        return;
    incident->acknowledged_us = now_us;
    incident->acknowledged_by = g_strdup(by);
    incident_revise(incident, now_us);
}

// Neither a restart nor the end of a job mends hardware. A fault that only a log showed has nothing to clear it, so it
// ends as "job-ended", which does not say that the device is well.
// ABS keeps a clock that was stepped back from putting things off for as long as the step.
static const char *resolution_due(const Incident *incident, int64_t now_us) {
    if (incident->missing_us)
        return ABS(now_us - incident->missing_us) >= INCIDENT_CLEAR_AFTER_US ? "cleared" : NULL;
    if (!incident->ended_us || incident->on_idle_device)
        return NULL;
    if (incident->recovered_us && !alert_finding_blames_hardware(incident->finding))
        return ABS(now_us - incident->recovered_us) >= INCIDENT_CLEAR_AFTER_US ? "recovered" : NULL;
    return incident->acknowledged_us || ABS(now_us - incident->ended_us) >= INCIDENT_HOLD_US ? "job-ended" : NULL;
}

static void resolve_if_due(const Incidents *incidents, Incident *incident, int64_t now_us) {
    if (!incidents_fault_persists(incidents, incident)) {
        const char *resolution = resolution_due(incident, now_us);
        if (resolution)
            incident_resolve(incident, resolution, now_us);
    } else if (!incident->missing_us && !incident->on_idle_device) {
        // Only the node keeps it open from here on, so it ends as soon as the node is well.
        incident->missing_us = now_us;
        incident->unsaved = true;
    }
}

// Whoever heard that it fires hears that it is resolved, silence or not.
static bool is_worth_telling(const Incidents *incidents, const Incident *incident, int64_t now_us) {
    if (incident->told_revision == incident->revision)
        return false;
    return incident->resolved_us ? incident->told_firing : !silences_cover(incidents->silences, incident, now_us);
}

static void announce(const Incidents *incidents, Incident *incident, int64_t now_us) {
    bool tell = is_worth_telling(incidents, incident, now_us);
    if (tell) {
        incident->told_revision = incident->revision;
        incident->told_firing = !incident->resolved_us;
    }
    if (tell || incident->unsaved)
        incidents->hooks.changed(incident, tell, incidents->hooks.user);
    incident->unsaved = false;
}

void incidents_update(Incidents *incidents, int64_t now_us) {
    for (unsigned i = 0; i < incidents->all->len;) {
        Incident *incident = incidents->all->pdata[i];
        // First, so that one which is over as soon as it is known is still told.
        announce(incidents, incident, now_us);
        if (!incident->resolved_us && (incident->missing_us || incident->ended_us)) {
            resolve_if_due(incidents, incident, now_us);
            announce(incidents, incident, now_us);
        }
        if (incident->resolved_us && now_us - incident->resolved_us > INCIDENT_HOLD_US)
            g_ptr_array_remove_index(incidents->all, i);
        else
            i++;
    }
}
