// One fault from its first alert to its resolution, and the silences that may cover it. Pure.
#pragma once

#include "aggregator/alert/alert_finding.h"

typedef struct {
    char *id;
    char *job;              // NULL for a fault on idle devices
    char *job_name, *owner; // may be NULL
    int64_t job_key;
    bool is_first_run; // so links give its number
    int attempt;
    AlertFinding *finding;
    int revision; // rises with each change that is worth a message
    int64_t opened_us, updated_us;
    // These are 0 for "has not happened".
    int64_t ended_us;     // its attempt
    int64_t missing_us;   // since when no verdict has shown the fault
    int64_t recovered_us; // since when a later attempt has shown that the job got over it
    int64_t resolved_us, acknowledged_us;
    char *resolution, *acknowledged_by; // may be NULL
    bool on_idle_device;                // the attempt has ended, and the verdict on the idle device shows the fault
    bool withdrawn;                     // the attempt has ended, and its report no longer holds the finding
    int told_revision;                  // the last that the sinks were given
    bool told_firing;                   // the sinks take it to be firing
    // The rest is not stored.
    int64_t doubted_us;    // since when only a tentative finding on other devices has stood for it
    unsigned verdict_hash; // of its attempt at the latest review
    bool unsaved;
} Incident;

void incident_free(Incident *incident);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Incident, incident_free)

// As sinks and the API show it, with links to the aggregator at `public_url`.
cJSON *incident_to_json(const Incident *incident, const char *public_url);
// As the store holds it. incident_unpack returns NULL for text that is not that.
char *incident_pack(const Incident *incident);
Incident *incident_unpack(const char *text);

// The names are stored.
typedef enum { SILENCE_ALERT, SILENCE_JOB, SILENCE_NODE, SILENCE_SCOPES } SilenceScope;
extern const char *const silence_scope_names[SILENCE_SCOPES];

typedef struct {
    SilenceScope scope;
    char *name; // an id, or a node's name
    int64_t until_us;
} Silence;

// An empty array of Silence that frees their names.
GArray *silences_new(void);
// When the silence on that very thing ends, or ended; 0 if there is none.
int64_t silence_end(const GArray *silences, SilenceScope scope, const char *name);
// When the last of the silences that cover the incident ends; 0 if none does now. A silenced node covers an incident
// only if all its other culprits are silenced too.
int64_t silences_cover(const GArray *silences, const Incident *incident, int64_t now_us);
