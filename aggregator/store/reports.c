#include "aggregator/store/reports.h"

#include "common/each.h"
#include "common/phrase.h"

enum { REVISIONS_KEPT = 5 };

bool finding_blames(const Finding *finding) {
    return finding->state >= VERDICT_SUSPECTED && !finding->tentative && blame_is_hardware(finding->blame);
}

static void add_term(GString *terms, const char *term) {
    if (term)
        g_string_append_c(g_string_append(terms, term), '\n');
}

static void add_phrase(GString *terms, const Pool *phrases, const char *text) {
    const char *chinese = phrase_chinese(phrases, text);
    add_term(terms, text);
    add_term(terms, g_strcmp0(chinese, text) != 0 ? chinese : NULL);
}

static void add_verdicts(GString *terms, const Report *report) {
    add_term(terms, verdict_state_name(report->state));
    EACH_IN_ARRAY (const AttemptSummary, attempt, report->attempts)
        add_phrase(terms, report->pool, attempt->summary);
    EACH (const Finding, finding, report->findings) {
        add_phrase(terms, finding->phrases, finding->summary);
        add_term(terms, finding->reason);
        add_term(terms, finding->code);
        add_term(terms, action_name(finding->action));
        EACH_IN_ARRAY (const Place, place, finding->places)
            add_term(terms, place->name);
    }
}

static void save_terms(Store *store, int64_t job, const Report *report) {
    g_autoptr(GString) terms = g_string_new(NULL);
    add_verdicts(terms, report);
    EACH (const char, node, report->nodes)
        add_term(terms, node);
    EACH (const RankedFault, fault, report->faults) {
        add_term(terms, fault->code);
        add_phrase(terms, report->pool, fault->entry ? fault->entry->name : NULL);
    }
    const SqlValue *values = SQL_VALUES(SQL_INT(job), SQL_TEXT(g_string_ascii_down(terms)->str));
    if (!store_int(store, "SELECT 1 FROM job_terms WHERE job = ? AND terms = ?", values))
        store_run(store, "INSERT OR REPLACE INTO job_terms VALUES (?, ?)", values);
}

void store_save_verdict(Store *store, int64_t job, const char *outline, const Report *report) {
    save_terms(store, job, report);
    const SqlValue *values = SQL_VALUES(SQL_TEXT(outline), SQL_INT(job));
    if (report->provisional && store_int(store, "SELECT outline IS ? FROM jobs WHERE key = ?", values))
        return;
    store_run(store, "UPDATE jobs SET outline = ? WHERE key = ?", values);
}

int64_t store_latest_revision(Store *store, int64_t job) {
    return store_int(store, "SELECT max(revision) FROM reports WHERE job = ?", SQL_VALUES(SQL_INT(job)));
}

char *store_load_report(Store *store, int64_t job, int64_t revision, bool brief) {
    return store_text(
        store,
        "SELECT masked_json(text) FROM (SELECT iif(?1, brief_json, json) text, iif(?1, brief_checksum, checksum) sum "
        "FROM reports WHERE job = ?2 AND revision = ?3) WHERE coalesce(sum = checksum(text), 1)",
        SQL_VALUES(SQL_INT(brief), SQL_INT(job), SQL_INT(revision)));
}

void stored_report_free(StoredReport *report) {
    g_free(report->brief_json);
    g_free(report->json);
    g_free(report);
}

// By now its job may have been merged into another.
static void write_report(Store *store, void *data) {
    StoredReport *report = data;
    store_run(store,
              "INSERT INTO reports SELECT key, ?2, ?3, ?4, ?5, ?6, checksum(?5), checksum(?6) FROM jobs WHERE key = ?1",
              SQL_VALUES(SQL_INT(report->job), SQL_INT(report->revision), SQL_INT(report->attempt),
                         SQL_INT(report->written_us), SQL_TEXT(report->brief_json), SQL_TEXT(report->json)));
    store_run(store, "DELETE FROM reports WHERE job = ? AND attempt = ? AND revision <= ?",
              SQL_VALUES(SQL_INT(report->job), SQL_INT(report->attempt), SQL_INT(report->revision - REVISIONS_KEPT)));
    stored_report_free(report);
}

void store_save_report(Store *store, StoredReport *report) {
    store_defer(store, write_report, report);
}
