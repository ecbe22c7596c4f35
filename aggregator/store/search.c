#include "aggregator/store/search.h"

#include "aggregator/diagnose/fault_events.h"
#include "aggregator/store/internal.h"
#include "common/each.h"

static void add_term(GString *terms, const char *term) {
    if (term)
        g_string_append_c(g_string_append(terms, term), '\n');
}

static void add_verdicts(GString *terms, const Report *report) {
    add_term(terms, verdict_state_name(report->state));
    EACH_IN_ARRAY (const AttemptSummary, attempt, report->attempts)
        add_term(terms, attempt->summary);
    EACH (const Finding, finding, report->findings) {
        add_term(terms, finding->summary);
        add_term(terms, finding->reason);
        add_term(terms, finding->code);
        add_term(terms, action_name(finding->action));
        EACH_IN_ARRAY (const Place, place, finding->places)
            add_term(terms, place->name);
    }
}

void store_save_terms(Store *store, int64_t job, const Report *report) {
    g_autoptr(GString) terms = g_string_new(NULL);
    add_verdicts(terms, report);
    EACH (const char, node, report->nodes)
        add_term(terms, node);
    const GPtrArray *faults = report->faults ? report->faults->faults : NULL;
    EACH (const RankedFault, fault, faults) {
        add_term(terms, fault->code);
        add_term(terms, fault->entry ? fault->entry->name : NULL);
    }
    const SqlValue *values = SQL_VALUES(SQL_INT(job), SQL_TEXT(g_string_ascii_down(terms)->str));
    if (!store_int(store, "SELECT 1 FROM job_terms WHERE job = ? AND terms = ?", values))
        store_run(store, "INSERT OR REPLACE INTO job_terms VALUES (?, ?)", values);
}
