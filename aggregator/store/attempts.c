#include "aggregator/store/attempts.h"

#include "aggregator/store/service.h"
#include "common/each.h"

enum { PRUNED_AT_ONCE = 2000 };

void store_save_attempt(Store *store, const AttemptFigures *attempt, const GPtrArray *nodes) {
    store_run(
        store,
        "INSERT INTO attempts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13) "
        "ON CONFLICT (job, attempt) DO UPDATE SET job_id = ?3, job_name = ?4, user = ?5, start_us = ?6, end_us = ?7, "
        "nodes = ?8, npus = ?9, fault_us = ?10, blame = ?12, cause = ?13, "
        "detected_us = CASE WHEN ?10 AND fault_us THEN detected_us ELSE ?11 END",
        SQL_VALUES(SQL_INT(attempt->job), SQL_INT(attempt->attempt), SQL_TEXT(attempt->job_id),
                   SQL_TEXT(attempt->job_name), SQL_TEXT(attempt->user), SQL_INT(attempt->start_us),
                   SQL_INT(attempt->end_us), SQL_INT(attempt->nodes), SQL_INT(attempt->npus),
                   SQL_INT(attempt->fault_us), SQL_INT(attempt->detected_us), SQL_TEXT(blame_name(attempt->blame)),
                   SQL_TEXT(attempt->cause)));
    EACH (const char, node, nodes)
        store_run(store, "INSERT OR IGNORE INTO job_nodes VALUES (?, ?)",
                  SQL_VALUES(SQL_INT(attempt->job), SQL_TEXT(node)));
}

void store_delete_attempts_after(Store *store, int64_t job, int attempt) {
    const SqlValue *values = SQL_VALUES(SQL_INT(job), SQL_INT(attempt));
    store_run(store, "DELETE FROM attempts WHERE job = ? AND attempt > ?", values);
    store_run(store, "DELETE FROM failures WHERE job = ? AND attempt > ?", values);
}

void store_list_attempts(Store *store, int64_t from_us, int64_t until_us,
                         void (*visit)(const AttemptFigures *attempt, void *user), void *user) {
    g_auto(Rows) rows = store_query(
        store,
        "SELECT *, (SELECT start_us FROM attempts next WHERE next.job = a.job AND next.attempt = a.attempt + 1), "
        "  EXISTS (SELECT 1 FROM wrong_verdicts w WHERE w.job = a.job AND w.attempt = a.attempt) "
        "FROM attempts a WHERE (end_us >= ?1 OR end_us = 0) AND start_us < ?2 ORDER BY +job, +attempt",
        SQL_VALUES(SQL_INT(from_us), SQL_INT(until_us)));
    while (store_next(store, &rows))
        visit(&(AttemptFigures){rows_int(&rows, 0), (int)rows_int(&rows, 1), rows_text(&rows, 2), rows_text(&rows, 3),
                                rows_text(&rows, 4), rows_int(&rows, 5), rows_int(&rows, 6),
                                (unsigned)rows_int(&rows, 7), (unsigned)rows_int(&rows, 8), rows_int(&rows, 9),
                                rows_int(&rows, 10), blame_from_name(rows_text(&rows, 11)), rows_text(&rows, 12),
                                rows_int(&rows, 13), rows_int(&rows, 14)},
              user);
}

int store_last_failed_attempt(Store *store, int64_t job, int most) {
    return (int)store_int(store,
                          "SELECT max(attempt) FROM (SELECT attempt FROM attempts WHERE job = ?1 AND fault_us "
                          "UNION SELECT attempt FROM failures WHERE job = ?1) WHERE attempt <= ?2",
                          SQL_VALUES(SQL_INT(job), SQL_INT(most)));
}

void store_mark_attempt_wrong(Store *store, int64_t job, const WrongVerdict *mark) {
    store_run(store, "INSERT OR REPLACE INTO wrong_verdicts VALUES (?, ?, '', -1, ?, ?, ?)",
              SQL_VALUES(SQL_INT(job), SQL_INT(mark->attempt), SQL_INT(mark->time_us), SQL_TEXT(mark->note),
                         SQL_TEXT(mark->person)));
}

bool store_unmark_attempt(Store *store, int64_t job, int attempt) {
    return store_run(store, "DELETE FROM wrong_verdicts WHERE job = ? AND attempt = ?",
                     SQL_VALUES(SQL_INT(job), SQL_INT(attempt)));
}

int store_last_wrong_attempt(Store *store, int64_t job) {
    return (int)store_int(store, "SELECT max(attempt) FROM wrong_verdicts WHERE job = ?", SQL_VALUES(SQL_INT(job)));
}

void store_list_wrong_attempts(Store *store, int64_t job, void (*visit)(const WrongVerdict *mark, void *user),
                               void *user) {
    g_auto(Rows) rows =
        store_query(store, "SELECT attempt, time_us, note, person FROM wrong_verdicts WHERE job = ? ORDER BY attempt",
                    SQL_VALUES(SQL_INT(job)));
    while (store_next(store, &rows))
        visit(&(WrongVerdict){(int)rows_int(&rows, 0), rows_int(&rows, 1), rows_text(&rows, 2), rows_text(&rows, 3)},
              user);
}

// A device that is out of service keeps the failures that put it there, and a stored job keeps all of its own.
void store_prune_fleet_record(Store *store, int64_t before_us) {
    store_run(store,
              "DELETE FROM failures WHERE rowid IN (SELECT rowid FROM failures f WHERE time_us < ?1 "
              "AND job NOT IN (SELECT key FROM jobs) AND NOT EXISTS (SELECT 1 FROM device_records r "
              "  WHERE r.node = f.node AND r.device = f.device AND NOT retired_us AND service = ?2) LIMIT ?3)",
              SQL_VALUES(SQL_INT(before_us), SQL_INT(SERVICE_OUT), SQL_INT(PRUNED_AT_ONCE)));
    store_run(store,
              "DELETE FROM attempts WHERE (job, attempt) IN (SELECT job, attempt FROM attempts a "
              "WHERE end_us BETWEEN 1 AND ? AND job NOT IN (SELECT key FROM jobs) "
              "AND NOT EXISTS (SELECT 1 FROM failures f WHERE f.job = a.job AND f.attempt = a.attempt) LIMIT ?)",
              SQL_VALUES(SQL_INT(before_us), SQL_INT(PRUNED_AT_ONCE)));
    const SqlValue *values = SQL_VALUES(SQL_INT(before_us));
    store_run(store,
              "DELETE FROM wrong_verdicts AS w WHERE time_us < ? AND job NOT IN (SELECT key FROM jobs) "
              "AND NOT EXISTS (SELECT 1 FROM failures f WHERE f.job = w.job AND f.attempt = w.attempt)",
              values);
    store_run(store,
              "DELETE FROM service_periods AS p WHERE until_us BETWEEN 1 AND ? "
              "AND NOT EXISTS (SELECT 1 FROM failures f WHERE f.node = p.node AND f.time_us < p.until_us)",
              values);
    store_run(store, "DELETE FROM device_records WHERE retired_us BETWEEN 1 AND ?", values);
    store_run(store, "DELETE FROM actions WHERE NOT is_open AND updated_us < ?", values);
}
