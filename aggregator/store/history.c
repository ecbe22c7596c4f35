#include "aggregator/store/history.h"

#include "aggregator/live/devices.h"
#include "aggregator/store/internal.h"
#include "common/each.h"

enum { REVISIONS_KEPT = 5 };

// Once there is a later run, the first one's own id means that one to the API.
#define LISTED_ID                                                                                                      \
    "id || CASE WHEN run = 1 AND EXISTS (SELECT 1 FROM jobs later WHERE later.rendezvous = jobs.rendezvous AND "       \
    "later.run > 1) "                                                                                                  \
    "THEN '" RUN_MARK "1' ELSE '' END"

static void save_blames(Store *store, int64_t job, const Report *report) {
    store_run(store, "DELETE FROM blames WHERE job = ? AND attempt >= ?",
              SQL_VALUES(SQL_INT(job), SQL_INT(report->attempt)));
    EACH (const Finding, finding, report->findings) {
        if (!finding_blames(finding))
            continue;
        EACH_IN_ARRAY (const Place, place, finding->places)
            if (place->node)
                store_run(
                    store, "INSERT OR IGNORE INTO blames VALUES (?, ?, ?, ?)",
                    SQL_VALUES(SQL_INT(job), SQL_INT(report->attempt), SQL_TEXT(place->node), SQL_INT(place->device)));
    }
}

void store_save_outline(Store *store, int64_t job, const char *outline, const Report *report) {
    const SqlValue *values = SQL_VALUES(SQL_TEXT(outline), SQL_INT(job));
    if (report->provisional && store_int(store, "SELECT outline IS ? FROM jobs WHERE key = ?", values))
        return;
    store_run(store, "UPDATE jobs SET outline = ? WHERE key = ?", values);
    save_blames(store, job, report);
}

int64_t store_latest_revision(Store *store, int64_t job) {
    return store_int(store, "SELECT max(revision) FROM reports WHERE job = ?", SQL_VALUES(SQL_INT(job)));
}

char *store_load_report(Store *store, int64_t job, int64_t revision, bool brief) {
    g_auto(Rows) rows = database_query(
        store->database, "SELECT CASE WHEN ? THEN brief_json ELSE json END FROM reports WHERE job = ? AND revision = ?",
        SQL_VALUES(SQL_INT(brief), SQL_INT(job), SQL_INT(revision)));
    return store_next(store, &rows) ? g_strdup(rows_text(&rows, 0)) : NULL;
}

void store_save_report(Store *store, int64_t job, const StoredReport *report) {
    store_run(store, "INSERT INTO reports VALUES (?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(job), SQL_INT(report->revision), SQL_INT(report->attempt), SQL_INT(report->written_us),
                         SQL_TEXT(report->brief_json), SQL_TEXT(report->json)));
    store_run(store, "DELETE FROM reports WHERE job = ? AND attempt = ? AND revision <= ?",
              SQL_VALUES(SQL_INT(job), SQL_INT(report->attempt), SQL_INT(report->revision - REVISIONS_KEPT)));
}

void store_list_jobs(Store *store, const JobQuery *query, JobFn visit, void *user) {
    g_auto(Rows) rows =
        database_query(store->database,
                       "SELECT *, " LISTED_ID
                       " FROM jobs WHERE key < ?1 AND ended_us >= 0 AND CASE ending WHEN ?2 THEN ?3 ELSE ?4 END "
                       "AND (?6 IS NULL OR instr(lower(id || char(10) || name || char(10) || owner), lower(?6)) OR "
                       "  (SELECT instr(terms, lower(?6)) FROM job_terms WHERE job = key)) "
                       "AND (?7 IS NULL OR key IN "
                       "  (SELECT job FROM blames WHERE node = ?7 AND (?8 < 0 OR device IN (?8, -1)))) "
                       "AND (?9 IS NULL OR name = ?9) ORDER BY key DESC LIMIT ?5",
                       SQL_VALUES(SQL_INT(query->before), SQL_INT(JOB_RUNNING), SQL_INT(query->running),
                                  SQL_INT(query->ended), SQL_INT(query->limit), SQL_TEXT(query->text),
                                  SQL_TEXT(query->blamed), SQL_INT(query->device), SQL_TEXT(query->name)));
    while (store_next(store, &rows)) {
        g_auto(JobRecord) job = store_job_from_row(&rows);
        g_free(job.id);
        job.id = g_strdup(rows_text(&rows, 14));
        visit(&job, rows_text(&rows, 9), user);
    }
}

void store_list_blames(Store *store, const char *node, BlameFn visit, void *user) {
    g_auto(Rows) rows = database_query(store->database,
                                       "SELECT device, " LISTED_ID " FROM blames JOIN jobs ON job = key WHERE node = ? "
                                       "GROUP BY device, job ORDER BY job DESC",
                                       SQL_VALUES(SQL_TEXT(node)));
    while (store_next(store, &rows))
        visit((int)rows_int(&rows, 0), rows_text(&rows, 1), user);
}
