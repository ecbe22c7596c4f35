#include "aggregator/store/crashes.h"

#include "common/each.h"

enum { MOST_CRASHES_LISTED = 32 };

void store_save_crashes(Store *store, int64_t job, const Report *report) {
    store_run(store, "DELETE FROM crashes WHERE job = ? AND attempt = ?",
              SQL_VALUES(SQL_INT(job), SQL_INT(report->attempt)));
    EACH_IN_ARRAY (const KernelCrash, crash, report->crashes)
        store_run(store, "INSERT OR REPLACE INTO crashes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  SQL_VALUES(SQL_INT(job), SQL_INT(report->attempt), SQL_TEXT(crash->node), SQL_INT(crash->device),
                             SQL_TEXT(crash->kernel), SQL_INT(crash->ranks), SQL_INT(crash->is_widespread),
                             SQL_INT(crash->time_us), SQL_INT(crash->wall_us), SQL_TEXT(crash->text)));
}

// A job that keeps restarting has one row here for each kernel, that of its latest crash.
void store_list_crashes(Store *store, const JobRecord *job, const KernelCrash *crash, int64_t since_us, CrashFn visit,
                        void *user) {
    g_auto(Rows) rows = store_query(
        store,
        "SELECT job, 'job ' || id || CASE WHEN run = 1 THEN '" RUN_MARK "1' ELSE '' END, masked(name), owner, kernel, "
        "  ranks, max(time_us), wall_us, masked(line), widespread OR (kernel != '' AND EXISTS (SELECT 1 "
        "    FROM crashes other WHERE other.kernel = crashes.kernel AND other.time_us >= ?3 "
        "    AND (other.widespread OR other.node != ?1 OR other.device != ?2))), uid "
        "FROM crashes JOIN jobs ON job = key WHERE node = ?1 AND device = ?2 AND time_us BETWEEN ?3 AND ?4 "
        "AND NOT EXISTS (SELECT 1 FROM weighed_failures f WHERE f.job = crashes.job AND f.attempt = crashes.attempt "
        "    AND f.node = ?1 AND f.device = ?2 AND f.excuse != '') "
        "AND NOT EXISTS (SELECT 1 FROM device_records WHERE node = ?1 AND device = ?2 AND since_us > crashes.time_us) "
        "GROUP BY job, kernel ORDER BY max(time_us) DESC LIMIT ?5",
        SQL_VALUES(SQL_TEXT(crash->node), SQL_INT(crash->device), SQL_INT(since_us), SQL_INT(crash->time_us),
                   SQL_INT(MOST_CRASHES_LISTED)));
    while (store_next(store, &rows)) {
        bool is_own = rows_int(&rows, 0) == job->key;
        KernelCrash found = {.job = is_own ? "" : rows_text(&rows, 1),
                             .job_name = rows_text(&rows, 2),
                             .owner = rows_text(&rows, 3),
                             .node = crash->node,
                             .device = crash->device,
                             .kernel = rows_text(&rows, 4),
                             .ranks = (unsigned)rows_int(&rows, 5),
                             .time_us = rows_int(&rows, 6),
                             .wall_us = rows_int(&rows, 7),
                             .text = rows_text(&rows, 8),
                             .is_widespread = rows_int(&rows, 9)};
        // A report quotes these two.
        g_autofree char *unnamed = g_strdup_printf("another user's job #%" G_GINT64_FORMAT, rows_int(&rows, 0));
        if (!job_record_may_name(job, rows_int(&rows, 10), found.owner)) {
            found.job = unnamed;
            found.text = "";
        }
        if (!is_own || found.is_widespread)
            visit(&found, user);
    }
}
