// Incidents, silences, and each sink's queue of messages.
#pragma once

#include "aggregator/store/store.h"

void store_save_incident(Store *store, const char *id, int64_t resolved_us, const char *packed);
// NULL if there is none. `only_uid` is as below.
char *store_load_incident(Store *store, const char *id, int64_t only_uid);
// The packed texts of those that are open or were resolved after `resolved_us`, the oldest first.
GPtrArray *store_recent_incidents(Store *store, int64_t resolved_us);

typedef struct {
    bool firing, resolved;
    const char *after; // the id that ended the previous page, or NULL
    int64_t limit;
    int64_t only_uid; // 0, or the user whose jobs they must be about
} IncidentQuery;

// Their packed texts, the newest first.
GPtrArray *store_list_incidents(Store *store, const IncidentQuery *query);

void store_save_silence(Store *store, const char *scope, const char *name, int64_t until_us);
// Those that have not run out.
void store_each_silence(Store *store, int64_t now_us,
                        void (*visit)(const char *scope, const char *name, int64_t until_us, void *user), void *user);

// Replaces any waiting message with the same incident and status.
void store_queue_message(Store *store, const char *sink, const char *incident, const char *status, const char *json,
                         int64_t now_us);
// The oldest of those put off least often, but never ahead of its incident's earlier ones. NULL if none waits.
char *store_next_message(Store *store, const char *sink, int64_t *serial);
// All that wait, the oldest first. Returns the serial of the last.
int64_t store_each_message(Store *store, const char *sink, void (*visit)(const char *json, void *user), void *user);
void store_put_off_message(Store *store, int64_t serial);
void store_delete_message(Store *store, int64_t serial);
void store_delete_messages_up_to(Store *store, const char *sink, int64_t serial);
int64_t store_count_messages(Store *store, const char *sink);
// Keeps the newest `most` of those queued since `oldest_us`. Returns how many went.
int64_t store_trim_messages(Store *store, const char *sink, int64_t most, int64_t oldest_us);

// What a sink holds of an incident; NULL for nothing.
void store_save_held(Store *store, const char *sink, const char *incident, const char *json, int64_t now_us);
char *store_load_held(Store *store, const char *sink, const char *incident);

// Until when a sink has asked to be sent nothing; 0 if it has not.
void store_save_sink_pause(Store *store, const char *sink, int64_t until_us);
int64_t store_load_sink_pause(Store *store, const char *sink);

// Removes what was resolved, ran out or was queued before that time.
void store_prune_alerts(Store *store, int64_t before_us);
