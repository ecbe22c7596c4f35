#include "aggregator/store/alerts.h"

#define IS_OF_USER "(?1 = 0 OR ?1 = (SELECT uid FROM jobs WHERE key = json_extract(json, '$.job_key')))"

void store_save_incident(Store *store, const char *id, int64_t resolved_us, const char *packed) {
    store_run(store,
              "INSERT INTO incidents (id, resolved_us, json) VALUES (?1, ?2, ?3) "
              "ON CONFLICT (id) DO UPDATE SET resolved_us = ?2, json = ?3",
              SQL_VALUES(SQL_TEXT(id), SQL_INT(resolved_us), SQL_TEXT(packed)));
}

char *store_load_incident(Store *store, const char *id, int64_t only_uid) {
    return store_text(store, "SELECT masked_json(json) FROM incidents WHERE id = ?2 AND " IS_OF_USER,
                      SQL_VALUES(SQL_INT(only_uid), SQL_TEXT(id)));
}

static GPtrArray *list_texts(Store *store, const char *sql, const SqlValue *values) {
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_auto(Rows) rows = store_query(store, sql, values);
    while (store_next(store, &rows))
        g_ptr_array_add(texts, g_strdup(rows_text(&rows, 0)));
    return texts;
}

GPtrArray *store_recent_incidents(Store *store, int64_t resolved_us) {
    return list_texts(
        store, "SELECT masked_json(json) FROM incidents WHERE resolved_us = 0 OR resolved_us > ? ORDER BY serial",
        SQL_VALUES(SQL_INT(resolved_us)));
}

GPtrArray *store_list_incidents(Store *store, const IncidentQuery *query) {
    int64_t before = query->after ? store_int(store, "SELECT serial FROM incidents WHERE id = ?2 AND " IS_OF_USER,
                                              SQL_VALUES(SQL_INT(query->only_uid), SQL_TEXT(query->after)))
                                  : INT64_MAX;
    return list_texts(store,
                      "SELECT masked_json(json) FROM incidents WHERE serial < ?2 AND resolved_us BETWEEN ?3 AND ?4 "
                      "AND " IS_OF_USER " ORDER BY serial DESC LIMIT ?5",
                      SQL_VALUES(SQL_INT(query->only_uid), SQL_INT(before), SQL_INT(!query->firing),
                                 SQL_INT(query->resolved ? INT64_MAX : 0), SQL_INT(query->limit)));
}

void store_save_silence(Store *store, const char *scope, const char *name, int64_t until_us) {
    store_run(store, "INSERT OR REPLACE INTO silences VALUES (?, ?, ?)",
              SQL_VALUES(SQL_TEXT(scope), SQL_TEXT(name), SQL_INT(until_us)));
}

void store_each_silence(Store *store, int64_t now_us,
                        void (*visit)(const char *scope, const char *name, int64_t until_us, void *user), void *user) {
    g_auto(Rows) rows = store_query(store, "SELECT scope, name, until_us FROM silences WHERE until_us > ?",
                                    SQL_VALUES(SQL_INT(now_us)));
    while (store_next(store, &rows))
        visit(rows_text(&rows, 0), rows_text(&rows, 1), rows_int(&rows, 2), user);
}

void store_queue_message(Store *store, const char *sink, const char *incident, const char *status, const char *json,
                         int64_t now_us) {
    store_run(store, "INSERT OR REPLACE INTO messages (sink, incident, status, queued_us, json) VALUES (?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_TEXT(sink), SQL_TEXT(incident), SQL_TEXT(status), SQL_INT(now_us), SQL_TEXT(json)));
}

char *store_next_message(Store *store, const char *sink, int64_t *serial) {
    g_auto(Rows) rows =
        store_query(store,
                    "SELECT serial, masked_json(json) FROM messages AS m WHERE sink = ?1 AND NOT EXISTS "
                    "(SELECT 1 FROM messages WHERE sink = ?1 AND incident = m.incident AND serial < m.serial) "
                    "ORDER BY refusals, serial LIMIT 1",
                    SQL_VALUES(SQL_TEXT(sink)));
    if (!store_next(store, &rows))
        return NULL;
    *serial = rows_int(&rows, 0);
    return g_strdup(rows_text(&rows, 1));
}

int64_t store_each_message(Store *store, const char *sink, void (*visit)(const char *json, void *user), void *user) {
    g_auto(Rows) rows =
        store_query(store, "SELECT serial, masked_json(json) FROM messages WHERE sink = ? ORDER BY serial",
                    SQL_VALUES(SQL_TEXT(sink)));
    int64_t serial = 0;
    while (store_next(store, &rows)) {
        serial = rows_int(&rows, 0);
        visit(rows_text(&rows, 1), user);
    }
    return serial;
}

void store_put_off_message(Store *store, int64_t serial) {
    store_run(store, "UPDATE messages SET refusals = refusals + 1 WHERE serial = ?", SQL_VALUES(SQL_INT(serial)));
}

void store_delete_message(Store *store, int64_t serial) {
    store_run(store, "DELETE FROM messages WHERE serial = ?", SQL_VALUES(SQL_INT(serial)));
}

void store_delete_messages_up_to(Store *store, const char *sink, int64_t serial) {
    store_run(store, "DELETE FROM messages WHERE sink = ? AND serial <= ?",
              SQL_VALUES(SQL_TEXT(sink), SQL_INT(serial)));
}

int64_t store_count_messages(Store *store, const char *sink) {
    return store_int(store, "SELECT count(*) FROM messages WHERE sink = ?", SQL_VALUES(SQL_TEXT(sink)));
}

int64_t store_trim_messages(Store *store, const char *sink, int64_t most, int64_t oldest_us) {
    return store_run(store,
                     "DELETE FROM messages WHERE sink = ?1 AND (queued_us < ?3 OR serial <= "
                     "(SELECT serial FROM messages WHERE sink = ?1 ORDER BY serial DESC LIMIT 1 OFFSET ?2))",
                     SQL_VALUES(SQL_TEXT(sink), SQL_INT(most), SQL_INT(oldest_us)));
}

// These are rows of `messages`, in a queue of their own that nobody sends from.
void store_save_held(Store *store, const char *sink, const char *incident, const char *json, int64_t now_us) {
    g_autofree char *queue = g_strconcat("held:", sink, NULL);
    if (json)
        store_queue_message(store, queue, incident, "firing", json, now_us);
    else
        store_run(store, "DELETE FROM messages WHERE sink = ? AND incident = ?",
                  SQL_VALUES(SQL_TEXT(queue), SQL_TEXT(incident)));
}

char *store_load_held(Store *store, const char *sink, const char *incident) {
    return store_text(store, "SELECT masked_json(json) FROM messages WHERE sink = 'held:' || ? AND incident = ?",
                      SQL_VALUES(SQL_TEXT(sink), SQL_TEXT(incident)));
}

// A pause is a silence, in a scope that covers no incident.
void store_save_sink_pause(Store *store, const char *sink, int64_t until_us) {
    store_save_silence(store, "sink", sink, until_us);
}

int64_t store_load_sink_pause(Store *store, const char *sink) {
    return store_int(store, "SELECT until_us FROM silences WHERE scope = 'sink' AND name = ?",
                     SQL_VALUES(SQL_TEXT(sink)));
}

void store_prune_alerts(Store *store, int64_t before_us) {
    store_run(store, "DELETE FROM incidents WHERE resolved_us BETWEEN 1 AND ?", SQL_VALUES(SQL_INT(before_us)));
    store_run(store, "DELETE FROM silences WHERE until_us < ?", SQL_VALUES(SQL_INT(before_us)));
    store_run(store, "DELETE FROM messages WHERE queued_us < ?", SQL_VALUES(SQL_INT(before_us)));
}
