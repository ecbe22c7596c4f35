#include "aggregator/store/jobs.h"

#include "aggregator/store/attempts.h"
#include "aggregator/store/events.h"
#include "aggregator/store/spools.h"
#include "aggregator/store/time_shifts.h"
#include "common/secret/mask.h"
#include "common/secret/records.h"

// Once there is a later run, the first one's own id means that one to the API.
#define LISTED_ID                                                                                                      \
    "id || CASE WHEN run = 1 AND EXISTS (SELECT 1 FROM jobs later WHERE later.rendezvous = jobs.rendezvous AND "       \
    "later.run > 1) "                                                                                                  \
    "THEN '" RUN_MARK "1' ELSE '' END"

// Until its first final verdict a job is listed as running, or its end would show beside "No fault so far".
#define IS_LISTED_AS_RUNNING "(ending = ?2 OR (stale AND NOT EXISTS (SELECT 1 FROM reports WHERE job = key)))"

// More runs of one rendezvous than this are not told apart while they all start.
enum { RUNS_AT_ONCE = 256 };

void store_save_job(Store *store, const JobRecord *job) {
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

static JobRecord job_from_row(const Rows *rows) {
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
        .name = secret_masked_copy(rows_text(rows, 10)),
        .owner = g_strdup(rows_text(rows, 11)),
        .rendezvous = g_strdup(rows_text(rows, 12)),
        .run = (int)rows_int(rows, 13),
    };
}

bool store_load_job(Store *store, int64_t key, JobRecord *job) {
    g_auto(Rows) rows = store_query(store, "SELECT * FROM jobs WHERE key = ?", SQL_VALUES(SQL_INT(key)));
    if (!store_next(store, &rows))
        return false;
    *job = job_from_row(&rows);
    return true;
}

int64_t store_job_uid(Store *store, int64_t key) {
    return store_int(store, "SELECT coalesce((SELECT uid FROM jobs WHERE key = ?), -1)", SQL_VALUES(SQL_INT(key)));
}

void store_name_job(Store *store, int64_t key, const char *name) {
    store_run(store, "INSERT OR REPLACE INTO job_names VALUES (?, ?)", SQL_VALUES(SQL_TEXT(name), SQL_INT(key)));
}

int64_t store_find_job(Store *store, const char *name) {
    return store_int(store, "SELECT job FROM job_names WHERE name = ?", SQL_VALUES(SQL_TEXT(name)));
}

// Everything about a job but its events, its names and its part of the fleet's record.
static void delete_job(Store *store, int64_t key) {
    store_run(store, "DELETE FROM jobs WHERE key = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM reports WHERE job = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM job_nodes WHERE job = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM crashes WHERE job = ?", SQL_VALUES(SQL_INT(key)));
    store_run(store, "DELETE FROM job_terms WHERE job = ?", SQL_VALUES(SQL_INT(key)));
    store_delete_time_shifts(store, key);
}

void store_merge_jobs(Store *store, int64_t from, int64_t into) {
    store_move_events(store, from, into);
    store_move_time_shifts(store, from, into);
    store_run(store, "UPDATE job_names SET job = ? WHERE job = ?", SQL_VALUES(SQL_INT(into), SQL_INT(from)));
    delete_job(store, from);
    store_delete_attempts_after(store, from, 0);
}

static GArray *list_keys(Store *store, const char *sql, const SqlValue *values) {
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_auto(Rows) rows = store_query(store, sql, values);
    while (store_next(store, &rows)) {
        int64_t key = rows_int(&rows, 0);
        g_array_append_val(keys, key);
    }
    return keys;
}

GArray *store_recent_jobs(Store *store, int64_t ended_us, int64_t silent_us) {
    return list_keys(store,
                     "SELECT key FROM jobs WHERE ending = ? OR stale OR ended_us > ? OR (ending = ? AND ended_us > ?)",
                     SQL_VALUES(SQL_INT(JOB_RUNNING), SQL_INT(ended_us), SQL_INT(JOB_SILENT), SQL_INT(silent_us)));
}

int64_t store_latest_run(Store *store, const char *rendezvous) {
    return store_int(
        store, "SELECT key FROM jobs WHERE rendezvous = ? AND run > 0 AND ended_us >= 0 ORDER BY run DESC LIMIT 1",
        SQL_VALUES(SQL_TEXT(rendezvous)));
}

int64_t store_find_latest_job(Store *store, const char *id) {
    return store_latest_run(store, id) ?: store_find_job(store, id);
}

GArray *store_runs_since(Store *store, const char *rendezvous, int64_t time_us) {
    return list_keys(
        store,
        "SELECT key FROM jobs WHERE rendezvous = ? AND run > 0 AND (ending = ? OR ended_us > ?) "
        "ORDER BY run DESC LIMIT ?",
        SQL_VALUES(SQL_TEXT(rendezvous), SQL_INT(JOB_RUNNING), SQL_INT(MAX(time_us, 0)), SQL_INT(RUNS_AT_ONCE)));
}

void store_list_jobs(Store *store, const JobQuery *query, JobFn visit, void *user) {
    g_auto(Rows) rows = store_query(
        store,
        "SELECT *, " LISTED_ID ", " IS_LISTED_AS_RUNNING " FROM jobs WHERE key < ?1 AND key >= ?10 "
        "AND ended_us >= 0 AND (?17 = 0 OR uid = ?17) AND CASE WHEN " IS_LISTED_AS_RUNNING " THEN ?3 ELSE ?4 END "
        "AND (?6 IS NULL OR instr(lower(id || char(10) || masked(name) || char(10) || owner), lower(?6)) OR "
        "  (SELECT instr(masked(terms), lower(?6)) FROM job_terms WHERE job = key AND instr(terms, lower(?6)))) "
        "AND (?7 IS NULL OR key IN "
        "  (SELECT job FROM blames WHERE node = ?7 AND (?8 < 0 OR device IN (?8, -1)))) "
        "AND (?9 IS NULL OR name = ?9) AND (?11 IS NULL OR ?11 IN (owner, CAST(uid AS TEXT))) "
        "AND (?12 IS NULL OR EXISTS (SELECT 1 FROM job_nodes WHERE job = key AND node = ?12)) "
        "AND (?13 = 0 OR ending = ?2 OR coalesce((SELECT max(end_us) FROM attempts WHERE job = key), ended_us) >= ?13) "
        "AND (?14 = 0 OR coalesce((SELECT min(start_us) FROM attempts WHERE job = key), started_us) < ?14) "
        "AND (NOT ?15 OR EXISTS (SELECT 1 FROM attempts WHERE job = key AND fault_us)) "
        "AND (?16 IS NULL OR coalesce(json_extract(outline, '$.verdict'), 'healthy') = ?16) "
        "ORDER BY key DESC LIMIT ?5",
        SQL_VALUES(SQL_INT(query->before), SQL_INT(JOB_RUNNING), SQL_INT(query->running), SQL_INT(query->ended),
                   SQL_INT(query->limit), SQL_TEXT(query->text), SQL_TEXT(query->blamed), SQL_INT(query->device),
                   SQL_TEXT(query->name), SQL_INT(query->from), SQL_TEXT(query->user), SQL_TEXT(query->node),
                   SQL_INT(query->since_us), SQL_INT(query->until_us), SQL_INT(query->failed), SQL_TEXT(query->verdict),
                   SQL_INT(query->only_uid)));
    while (store_next(store, &rows)) {
        g_auto(JobRecord) job = job_from_row(&rows);
        g_free(job.id);
        job.id = g_strdup(rows_text(&rows, 14));
        if (rows_int(&rows, 15)) {
            job.end = JOB_RUNNING;
            job.ended_us = 0;
        }
        g_autofree char *outline = secret_mask_json(span_of(rows_text(&rows, 9)));
        visit(&job, outline ?: rows_text(&rows, 9), user);
    }
}

void store_list_job(Store *store, int64_t key, JobFn visit, void *user) {
    store_list_jobs(store, &(JobQuery){key + 1, 1, .running = true, .ended = true, .from = key}, visit, user);
}

void store_list_blames(Store *store, const char *node, BlameFn visit, void *user) {
    g_auto(Rows) rows = store_query(store,
                                    "SELECT device, " LISTED_ID " FROM blames JOIN jobs ON job = key WHERE node = ? "
                                    "GROUP BY device, job ORDER BY job DESC",
                                    SQL_VALUES(SQL_TEXT(node)));
    while (store_next(store, &rows))
        visit((int)rows_int(&rows, 0), rows_text(&rows, 1), user);
}

static int64_t oldest_due(Store *store, int64_t ended_before_us, GHashTable *in_use) {
    g_auto(Rows) rows = store_query(store, "SELECT key FROM jobs WHERE ended_us BETWEEN 1 AND ? ORDER BY ended_us",
                                    SQL_VALUES(SQL_INT(ended_before_us)));
    while (store_next(store, &rows)) {
        int64_t key = rows_int(&rows, 0);
        if (!g_hash_table_contains(in_use, &key))
            return key;
    }
    return 0;
}

bool store_prune(Store *store, const Retention *retention, GHashTable *in_use, int64_t now_us) {
    int64_t expired_us = now_us - retention->age_us;
    // A job first loses its names and is marked with an end of -1. From then on nobody finds it, and its events can go
    // over several steps.
    int64_t job = store_int(store, "SELECT key FROM jobs WHERE ended_us = -1", NULL);
    if (!job)
        job = oldest_due(store, store_size(store) > retention->bytes ? now_us : expired_us, in_use);
    if (!job) {
        store_prune_spools(store, expired_us);
        return false;
    }
    store_run(store, "DELETE FROM job_names WHERE job = ?", SQL_VALUES(SQL_INT(job)));
    bool is_marked = store_run(store, "UPDATE jobs SET ended_us = -1 WHERE key = ?", SQL_VALUES(SQL_INT(job)));
    if (!store_delete_some_events(store, job))
        delete_job(store, job);
    return is_marked;
}
