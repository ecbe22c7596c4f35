// The life cycle of incidents: verdicts go in, and out come the messages worth sending. Pure: time is an argument.
// review.h takes the verdicts, and docs/alerts.md has what an operator sees of it.
#pragma once

#include "aggregator/alert/incident.h"
#include "common/walltime.h"

// A fault must stay out of the verdicts this long to count as cleared, and a recovery must stand for as long.
#define INCIDENT_CLEAR_AFTER_US (3 * US_PER_S)
// A fault that ended its attempt and shows no more fires this long, so that somebody sees it. A resolved incident stays
// in memory for as long again, so that late evidence opens no second one.
#define INCIDENT_HOLD_US (US_PER_S * 15 * 60)

typedef struct {
    // Whether the nodes still show the finding's fault, whatever the verdicts say. May be NULL.
    bool (*persists)(const AlertFinding *finding, void *user);
    // `tell` asks for a message to the sinks; without it the change is only to be stored.
    void (*changed)(const Incident *incident, bool tell, void *user);
    void *user;
} IncidentHooks;

typedef struct {
    GPtrArray *all;   // Incident: open or lately resolved
    GArray *silences; // Silence
    IncidentHooks hooks;
} Incidents;

Incidents *incidents_new(IncidentHooks hooks);
void incidents_free(Incidents *incidents);

Incident *incidents_find(const Incidents *incidents, const char *id);

// Whether the nodes still show its fault.
bool incidents_fault_persists(const Incidents *incidents, const Incident *incident);

// For a change that is worth a message.
void incident_revise(Incident *incident, int64_t now_us);
void incident_resolve(Incident *incident, const char *resolution, int64_t now_us);
void incident_acknowledge(Incident *incident, const char *by, int64_t now_us);

// Resolves what is due, and passes every change since the last call to the `changed` hook.
void incidents_update(Incidents *incidents, int64_t now_us);
