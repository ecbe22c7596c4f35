#include "aggregator/live/blame_history.h"

#include "aggregator/store/jobs.h"
#include "common/each.h"

enum { MOST_PLACES = 16, MOST_JOBS = 1000 };

typedef struct {
    Report *report;
    const JobRecord *job; // the report's; NULL for a node's
    BlameHistory history;
} BlameCount;

static void count_job(const JobRecord *job, G_GNUC_UNUSED const char *outline, void *user) {
    BlameCount *count = user;
    if (!count->history.jobs++ && (!count->job || job_record_may_name(count->job, job->uid, job->owner)))
        count->history.latest_job = report_keep(count->report, job->id);
}

static bool is_listed(const GArray *histories, const char *name) {
    EACH_IN_ARRAY (const BlameHistory, history, histories)
        if (g_str_equal(history->name, name))
            return true;
    return false;
}

void blame_history_add(Report *report, Store *store, int64_t job) {
    report->history = pool_array(report->pool, sizeof(BlameHistory));
    g_auto(JobRecord) record = {0};
    bool is_of_job = report->findings->len && store_load_job(store, job, &record);
    EACH (const Finding, finding, report->findings) {
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (report->history->len == MOST_PLACES)
                return;
            bool is_known = place->node && (place->device >= 0 || g_str_equal(place->name, place->node));
            if (!is_known || is_listed(report->history, place->name))
                continue;
            BlameCount count = {report, is_of_job ? &record : NULL, {.name = place->name}};
            JobQuery query = {.before = job ?: INT64_MAX,
                              .limit = MOST_JOBS,
                              .running = true,
                              .ended = true,
                              .blamed = place->node,
                              .device = place->device};
            store_list_jobs(store, &query, count_job, &count);
            g_array_append_val(report->history, count.history);
        }
    }
}
