// The fleet's Archive, in SQL.
#include "aggregator/store/history.h"
#include "aggregator/store/internal.h"

static int64_t next_number(void *self) {
    Store *store = self;
    return ++store->number;
}

// More runs of one rendezvous than this are not told apart while they all start.
enum { RUNS_AT_ONCE = 256 };

static void save_job(void *store, const JobRecord *job) {
    store_run(store,
              "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, NULL, ?10, ?11, ?12, ?13) "
              "ON CONFLICT (key) DO UPDATE SET "
              "id = ?2, id_kind = ?3, uid = ?4, started_us = ?5, ended_us = ?6, ending = ?7, closed_serial = ?8, "
              "stale = ?9, name = ?10, owner = ?11, rendezvous = ?12, run = ?13",
              SQL_VALUES(SQL_INT(job->key), SQL_TEXT(job->id), SQL_INT(job->id_kind), SQL_INT(job->uid),
                         SQL_INT(job->started_us), SQL_INT(job->ended_us), SQL_INT(job->end),
                         SQL_INT(job->closed_serial), SQL_INT(job->stale), SQL_TEXT(job->name), SQL_TEXT(job->owner),
                         SQL_TEXT(job->rendezvous), SQL_INT(job->run)));
}

JobRecord store_job_from_row(const Rows *rows) {
    return (JobRecord){
        .key = rows_int(rows, 0),
        .id = g_strdup(rows_text(rows, 1)),
        .id_kind = (JobIdKind)rows_int(rows, 2),
        .uid = rows_int(rows, 3),
        .started_us = rows_int(rows, 4),
        .ended_us = rows_int(rows, 5),
        .end = (JobEnd)CLAMP(rows_int(rows, 6), JOB_RUNNING, JOB_QUIET),
        .closed_serial = rows_int(rows, 7),
        .stale = rows_int(rows, 8),
        .name = g_strdup(rows_text(rows, 10)),
        .owner = g_strdup(rows_text(rows, 11)),
        .rendezvous = g_strdup(rows_text(rows, 12)),
        .run = (int)rows_int(rows, 13),
    };
}

static bool load_job(void *self, int64_t key, JobRecord *job) {
    Store *store = self;
    g_auto(Rows) rows = database_query(store->database, "SELECT * FROM jobs WHERE key = ?", SQL_VALUES(SQL_INT(key)));
    if (!store_next(store, &rows))
        return false;
    *job = store_job_from_row(&rows);
    return true;
}

static void name_job(void *store, int64_t key, const char *name) {
    store_run(store, "INSERT OR REPLACE INTO job_names VALUES (?, ?)", SQL_VALUES(SQL_TEXT(name), SQL_INT(key)));
}

int64_t store_find_job(Store *store, const char *name) {
    return store_int(store, "SELECT job FROM job_names WHERE name = ?", SQL_VALUES(SQL_TEXT(name)));
}

static int64_t find_job(void *store, const char *name) {
    return store_find_job(store, name);
}

void store_delete_job(Store *store, int64_t key) {
    store_run(store, "DELETE FROM jobs WHERE key = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM reports WHERE job = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM blames WHERE job = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM job_terms WHERE job = ?", SQL_VALUES(SQL_INT(key)));
}

static void merge_jobs(void *store, int64_t from, int64_t into) {
    store_move_events(store, from, into);
    store_run(store, "UPDATE job_names SET job = ? WHERE job = ?", SQL_VALUES(SQL_INT(into), SQL_INT(from)));
    store_delete_job(store, from);
}

static GArray *list_keys(Store *store, const char *sql, const SqlValue *values) {
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_auto(Rows) rows = database_query(store->database, sql, values);
    while (store_next(store, &rows)) {
        int64_t key = rows_int(&rows, 0);
        g_array_append_val(keys, key);
    }
    return keys;
}

static GArray *recent_jobs(void *store, int64_t ended_us, int64_t silent_us) {
    return list_keys(store,
                     "SELECT key FROM jobs WHERE ending = ? OR stale OR ended_us > ? OR (ending = ? AND ended_us > ?)",
                     SQL_VALUES(SQL_INT(JOB_RUNNING), SQL_INT(ended_us), SQL_INT(JOB_SILENT), SQL_INT(silent_us)));
}

int64_t store_latest_run(Store *store, const char *rendezvous) {
    return store_int(
        store, "SELECT key FROM jobs WHERE rendezvous = ? AND run > 0 AND ended_us >= 0 ORDER BY run DESC LIMIT 1",
        SQL_VALUES(SQL_TEXT(rendezvous)));
}

static int64_t latest_run(void *store, const char *rendezvous) {
    return store_latest_run(store, rendezvous);
}

static GArray *runs_since(void *store, const char *rendezvous, int64_t time_us) {
    return list_keys(
        store,
        "SELECT key FROM jobs WHERE rendezvous = ? AND run > 0 AND (ending = ? OR ended_us > ?) "
        "ORDER BY run DESC LIMIT ?",
        SQL_VALUES(SQL_TEXT(rendezvous), SQL_INT(JOB_RUNNING), SQL_INT(MAX(time_us, 0)), SQL_INT(RUNS_AT_ONCE)));
}

static void save_node(void *store, const NodeRecord *node) {
    store_run(store, "INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(node->key), SQL_TEXT(node->name), SQL_TEXT(node->agent_version),
                         SQL_INT(node->heard_us), SQL_INT(node->clock_offset_us), SQL_INT(node->silent)));
}

static void forget_node(void *store, int64_t key) {
    store_run(store, "DELETE FROM nodes WHERE key = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM link_changes WHERE node = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM pfc_periods WHERE node = ?", SQL_VALUES(SQL_INT(key)));
    while (store_delete_some_events(store, key))
        continue;
}

static GArray *load_nodes(void *self) {
    Store *store = self;
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(NodeRecord));
    g_auto(Rows) rows = database_query(store->database, "SELECT * FROM nodes", NULL);
    while (store_next(store, &rows)) {
        NodeRecord node = {
            .key = rows_int(&rows, 0),
            .name = g_strdup(rows_text(&rows, 1)),
            .agent_version = g_strdup(rows_text(&rows, 2)),
            .heard_us = rows_int(&rows, 3),
            .clock_offset_us = rows_int(&rows, 4),
            .silent = rows_int(&rows, 5),
        };
        g_array_append_val(nodes, node);
    }
    return nodes;
}

Archive store_archive(Store *store) {
    return (Archive){
        .self = store,
        .next_number = next_number,
        .file = store_file_event,
        .unfile = store_unfile_event,
        .each_event = store_each_event,
        .save_job = save_job,
        .load_job = load_job,
        .name_job = name_job,
        .find_job = find_job,
        .latest_run = latest_run,
        .runs_since = runs_since,
        .merge_jobs = merge_jobs,
        .recent_jobs = recent_jobs,
        .save_node = save_node,
        .forget_node = forget_node,
        .load_nodes = load_nodes,
    };
}
