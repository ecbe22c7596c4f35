#include "tests/unit/kept_job.h"

#include <criterion/criterion.h>

#include "aggregator/report/render.h"
#include "common/each.h"

KeptJob kept_job_new(const Catalog *catalog) {
    return (KeptJob){job_new("job"), catalog, event_array_new()};
}

void kept_job_clear(KeptJob *kept) {
    report_unref(kept->report);
    job_free(kept->job);
    g_ptr_array_unref(kept->stored);
}

void kept_job_add(KeptJob *kept, const Fd__Event *event) {
    g_ptr_array_add(kept->stored, event_copy(event));
    job_add(kept->job, event);
}

static void add_stored(const KeptJob *kept, Job *job) {
    EACH (const Fd__Event, event, kept->stored)
        job_add(job, event);
}

static char *as_text(const Report *report) {
    g_autoptr(cJSON) json = report_to_json(report, "job");
    cJSON_AddNumberToObject(json, "recheck_us", (double)report->recheck_us);
    return cJSON_PrintUnformatted(json);
}

static void assert_same(const Report *kept, const Report *fresh, const char *what, unsigned events) {
    cr_assert_not_null(fresh, "%s, after %u events: a new job has no attempt %d", what, events, kept->attempt);
    g_autofree char *got = as_text(kept), *wanted = as_text(fresh);
    size_t same = 0;
    while (wanted[same] && wanted[same] == got[same])
        same++;
    size_t shown = same - MIN(same, 150);
    cr_assert(wanted[same] == got[same], "%s, attempt %d after %u events:\nwanted ...%.300s\ngot    ...%.300s", what,
              kept->attempt, events, wanted + shown, got + shown);
}

const Report *kept_job_diagnose(KeptJob *kept, int64_t now_us, const char *what) {
    Question question = {kept->catalog, now_us};
    if (job_needs_all_events(kept->job, &question)) {
        job_clear(kept->job);
        add_stored(kept, kept->job);
        kept->reloads++;
    }
    report_unref(kept->report);
    kept->report = job_diagnose(kept->job, &question);

    g_autoptr(Job) fresh = job_new("job");
    add_stored(kept, fresh);
    question.attempt = kept->report->attempt;
    g_autoptr(Report) wanted = job_diagnose(fresh, &question);
    assert_same(kept->report, wanted, what, kept->stored->len);
    for (int number = 1; number < question.attempt; number++) {
        g_autoptr(Report) ended = job_ended_attempt(kept->job, number), wanted_ended = job_ended_attempt(fresh, number);
        if (ended)
            assert_same(ended, wanted_ended, what, kept->stored->len);
    }
    return kept->report;
}
