#include "aggregator/store/failures.h"

#define SELECT_FAILURES(time, rest)                                                                                    \
    "SELECT job, attempt, node, device, " time ", recorded_us, alarm_us, log_writer, replayed, failed, kernel_crash, " \
    "verdict, f.blame, reason, code, masked(summary), masked(summary_zh), masked(evidence), excuse, job_id, "          \
    "masked(job_name), user, note FROM weighed_failures f LEFT JOIN attempts USING (job, attempt) " rest
#define OF_DEVICE "WHERE node = ? AND device = ? AND time_us >= ? AND time_us < ? "
#define DEVICE_VALUES(query)                                                                                           \
    SQL_TEXT((query)->node), SQL_INT((query)->device), SQL_INT((query)->from_us), SQL_INT((query)->until_us)
#define IS_CONFIRMED_ALARM "(alarm_us AND verdict = 'confirmed' AND blame IN ('device', 'node'))"

void store_save_failure(Store *store, const DeviceFailure *failure) {
    store_run(
        store,
        "INSERT INTO failures VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18) "
        "ON CONFLICT (job, attempt, node, device) DO UPDATE SET time_us = ?5, alarm_us = ?7, log_writer = ?8, "
        "failed = ?10, kernel_crash = ?11, verdict = ?12, blame = ?13, reason = ?14, code = ?15, summary = ?16, "
        "summary_zh = ?17, evidence = ?18 WHERE NOT " IS_CONFIRMED_ALARM " OR (?7 AND ?12 = 'confirmed')",
        SQL_VALUES(SQL_INT(failure->job), SQL_INT(failure->attempt), SQL_TEXT(failure->node), SQL_INT(failure->device),
                   SQL_INT(failure->time_us), SQL_INT(failure->recorded_us), SQL_INT(failure->alarm_us),
                   SQL_TEXT(failure->log_writer), SQL_INT(failure->is_replayed), SQL_INT(failure->has_failed),
                   SQL_INT(failure->is_kernel_crash), SQL_TEXT(verdict_state_name(failure->state)),
                   SQL_TEXT(blame_name(failure->blame)), SQL_TEXT(failure->reason), SQL_TEXT(failure->code),
                   SQL_TEXT(failure->summary), SQL_TEXT(failure->summary_zh), SQL_TEXT(failure->evidence)));
}

void store_withdraw_failures(Store *store, int64_t job, int attempt) {
    const SqlValue *values = SQL_VALUES(SQL_INT(job), SQL_INT(attempt));
    store_run(store, "DELETE FROM failures WHERE job = ? AND attempt = ? AND NOT " IS_CONFIRMED_ALARM, values);
    store_run(store, "UPDATE failures SET failed = 0 WHERE job = ? AND attempt = ?", values);
}

bool store_has_alarm(Store *store, const DeviceFailure *failure) {
    return store_int(store,
                     "SELECT 1 FROM failures WHERE node = ? AND device = ? AND job AND alarm_us = ? AND verdict = ?",
                     SQL_VALUES(SQL_TEXT(failure->node), SQL_INT(failure->device), SQL_INT(failure->alarm_us),
                                SQL_TEXT(verdict_state_name(failure->state))));
}

static void list(Store *store, const char *sql, const SqlValue *values, DeviceFailureFn visit, void *user) {
    g_auto(Rows) rows = store_query(store, sql, values);
    while (store_next(store, &rows))
        visit(&(DeviceFailure){rows_int(&rows, 0),
                               rows_int(&rows, 1),
                               rows_text(&rows, 2),
                               (int)rows_int(&rows, 3),
                               rows_int(&rows, 4),
                               rows_int(&rows, 5),
                               rows_int(&rows, 6),
                               rows_text(&rows, 7),
                               rows_int(&rows, 8),
                               rows_int(&rows, 9),
                               rows_int(&rows, 10),
                               verdict_state_from_name(rows_text(&rows, 11)),
                               blame_from_name(rows_text(&rows, 12)),
                               rows_text(&rows, 13),
                               rows_text(&rows, 14),
                               rows_text(&rows, 15),
                               rows_text(&rows, 16),
                               rows_text(&rows, 17),
                               rows_text(&rows, 18),
                               rows_text(&rows, 19),
                               rows_text(&rows, 20),
                               rows_text(&rows, 21),
                               rows_text(&rows, 22)},
              user);
}

void store_list_failures_of_attempt(Store *store, int64_t job, int attempt, DeviceFailureFn visit, void *user) {
    list(store, SELECT_FAILURES("time_us", "WHERE job = ? AND attempt = ?"), SQL_VALUES(SQL_INT(job), SQL_INT(attempt)),
         visit, user);
}

// The + makes SQLite search by job, and not through all failures of the node.
void store_list_blaming_attempts(Store *store, BlameQuery query, int limit, DeviceFailureFn visit, void *user) {
    list(store,
         SELECT_FAILURES("max(2 * failed + (verdict = 'confirmed'))",
                         "WHERE job = ?1 AND +node = ?2 AND (attempt, device) IN (SELECT attempt, device "
                         "FROM blames WHERE job = ?1 AND +node = ?2 AND (?3 < 0 OR device IN (?3, -1))) "
                         "GROUP BY attempt ORDER BY attempt DESC LIMIT ?4"),
         SQL_VALUES(SQL_INT(query.job), SQL_TEXT(query.node), SQL_INT(query.device), SQL_INT(limit)), visit, user);
}

void store_list_failures(Store *store, const FailureQuery *query, int limit, DeviceFailureFn visit, void *user) {
    list(store, SELECT_FAILURES("time_us", OF_DEVICE "ORDER BY time_us DESC LIMIT ?"),
         SQL_VALUES(DEVICE_VALUES(query), SQL_INT(limit)), visit, user);
}

void store_list_counted_failures(Store *store, const FailureQuery *query, DeviceFailureFn visit, void *user) {
    list(store,
         SELECT_FAILURES("max(time_us)", OF_DEVICE "AND excuse = '' GROUP BY job, log_writer, alarm_us > 0, verdict, "
                                                   "f.blame, failed, kernel_crash ORDER BY 5 DESC"),
         SQL_VALUES(DEVICE_VALUES(query)), visit, user);
}

void store_list_fleet_failures(Store *store, int64_t from_us, int64_t until_us, DeviceFailureFn visit, void *user) {
    list(store,
         SELECT_FAILURES("time_us", "WHERE time_us >= ? AND time_us < ? AND excuse = '' ORDER BY +job, attempt, node"),
         SQL_VALUES(SQL_INT(from_us), SQL_INT(until_us)), visit, user);
}

int64_t store_mark_idle_failures_wrong(Store *store, const FailureQuery *query, const WrongVerdict *mark) {
    return store_run(
        store,
        "INSERT OR IGNORE INTO wrong_verdicts SELECT 0, attempt, node, device, ?, ?, ? FROM failures " OF_DEVICE
        "AND NOT job",
        SQL_VALUES(SQL_INT(mark->time_us), SQL_TEXT(mark->note), SQL_TEXT(mark->person), DEVICE_VALUES(query)));
}
