#include "aggregator/diagnose/attempt_list.h"

#include "aggregator/diagnose/events/console_runs.h"
#include "aggregator/diagnose/events/split.h"
#include "aggregator/diagnose/pace_report.h"
#include "aggregator/diagnose/stall_report.h"
#include "aggregator/diagnose/verdict.h"
#include "common/each.h"

// Each run of a console is diagnosed from all of its node's events, so only the latest are.
enum { MOST_CONSOLE_RUNS = 32 };

static void summary_clear(AttemptSummary *summary) {
    g_free((char *)summary->summary);
    g_free((char *)summary->summary_chinese);
    g_clear_pointer(&summary->devices, g_ptr_array_unref);
}

static void attempt_record_clear(void *data) {
    AttemptRecord *record = data;
    attempt_scope_free(record->scope);
    report_unref(record->report);
    summary_clear(&record->summary);
}

AttemptList attempt_list_new(void) {
    GArray *records = g_array_new(FALSE, TRUE, sizeof(AttemptRecord));
    g_array_set_clear_func(records, attempt_record_clear);
    return (AttemptList){.records = records};
}

void attempt_list_clear(AttemptList *list) {
    attempt_free(list->latest);
    g_array_unref(list->records);
}

AttemptRecord *attempt_list_at(const AttemptList *list, unsigned index) {
    return &g_array_index(list->records, AttemptRecord, index);
}

static unsigned count_console_runs(const GPtrArray *nodes) {
    unsigned count = 1;
    EACH (const JobNode, node, nodes) {
        g_autoptr(ConsoleRuns) runs = console_runs_new(node->filed.events);
        count = MAX(count, console_runs_count(runs));
    }
    return MIN(count, MOST_CONSOLE_RUNS);
}

void attempt_list_regroup(AttemptList *list, GPtrArray *runs, const GPtrArray *nodes, bool is_collected) {
    g_autoptr(GPtrArray) groups = split_attempts(runs);
    unsigned console_runs = groups->len ? 0 : is_collected ? count_console_runs(nodes) : 1;
    for (unsigned i = 0; i < console_runs; i++)
        g_ptr_array_add(groups, g_ptr_array_new());
    g_clear_pointer(&list->latest, attempt_free);
    g_array_set_size(list->records, list->evicted + groups->len);
    for (unsigned i = 0; i < groups->len; i++) {
        AttemptRecord *record = attempt_list_at(list, list->evicted + i);
        g_autoptr(AttemptScope) former = record->scope;
        record->scope = attempt_scope_new(groups->pdata[i], i + 1 < groups->len ? groups->pdata[i + 1] : NULL, nodes,
                                          list->evicted + i == 0, is_collected);
        record->scope->later_console_runs = console_runs ? console_runs - 1 - i : 0;
        record->is_diagnosed = record->is_diagnosed && attempt_scope_equal(former, record->scope);
    }
}

static void name_job(Report *report, const GPtrArray *runs) {
    EACH (const ProcessRun, run, runs) {
        const Fd__ProcessStart *start = run->start ? run->start->start : NULL;
        if (start && *start->job_name && !report->job_name)
            report->job_name = report_keep(report, start->job_name);
        if (start && *start->owner && !report->owner)
            report->owner = report_keep(report, start->owner);
    }
}

static void summarise(AttemptSummary *summary, const Attempt *attempt, const Report *report) {
    summary_clear(summary);
    *summary = (AttemptSummary){.number = report->attempt,
                                .state = report->state,
                                .summary = g_strdup(report->summary),
                                .summary_chinese = g_strdup(phrase_chinese(report->pool, report->summary)),
                                .devices = g_ptr_array_new_with_free_func(g_free),
                                .ranks = attempt->rank_count,
                                .start_us = attempt->start_us,
                                .end_us = attempt->end_us,
                                .is_running = attempt->running};
    EACH (const Finding, finding, report->findings)
        EACH_IN_ARRAY (const Place, place, finding->places)
            g_ptr_array_add(summary->devices, g_strdup(place->name));
}

static void note_crashes(FolderCrashes *folder, const Report *report) {
    EACH_IN_ARRAY (const KernelCrash, crash, folder && !folder->is_complete ? report->crashes : NULL) {
        KernelCrash copy = *crash;
        const char **texts[] = {&copy.job, &copy.job_name, &copy.owner, &copy.node, &copy.kernel, &copy.text};
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            *texts[i] = pool_string(folder->pool, *texts[i]);
        g_array_append_val(folder->crashes, copy);
    }
}

static const char *name_in_sentence(AttemptSource job, const GPtrArray *runs) {
    const ProcessRun *first = runs->len ? runs->pdata[0] : NULL;
    return first && first->start && *first->start->start->job_name ? first->start->start->job_name : job.id ?: "";
}

// The pace is that of the latest attempt alone.
static void add_progress(Report *report, AttemptSource job, Attempt *attempt, const Question *question) {
    PaceView pace = pace_view(job.pace);
    if (!attempt->scope->is_latest || pace.last_us < attempt->start_us)
        pace = (PaceView){0};
    const SlowThresholds *thresholds = question->slow
                                           ?: pace_report_wants_causes(attempt, &pace, job.stacks)
                                              ? question->slow_if_slower
                                              : NULL;
    SlowScope scope = {attempt->start_us,  attempt->until_us, attempt->running ? question->now_us : 0,
                       report->nodes->len, attempt_uses,      attempt};
    g_autoptr(SlowFindings) causes = thresholds ? slow_diagnose(job.slow, &scope, thresholds) : NULL;
    pace_report_add(report, attempt, &pace, job.stacks, causes);
    stall_report_add(report, attempt);
    stack_groups_add(report, attempt, job.stacks);
    report->slow = question->slow ? g_steal_pointer(&causes) : NULL;
}

static Report *diagnose_attempt(AttemptSource job, AttemptList *list, unsigned index, const Question *question) {
    AttemptRecord *record = attempt_list_at(list, index);
    g_autoptr(Attempt) replaced = NULL;
    Attempt **place = record->scope->is_latest ? &list->latest : &replaced;
    record->scope->crashes_in_folder = list->folder && list->folder->is_complete ? list->folder->crashes : NULL;
    record->scope->name_in_folder = list->name_in_folder;
    job.counters->layouts += !*place;
    job.counters->diagnoses++;
    Attempt *attempt = *place = *place ?: attempt_new(job.events, record->scope);
    job.counters->wait_readings += attempt_update(attempt, question->catalog, question->now_us);

    attempt->stall = stall_judge(attempt, job.stacks, name_in_sentence(job, record->scope->runs));
    Report *report = verdict_of_attempt(attempt);
    report->job = report_keep(report, job.id);
    report->instance = report_keep(report, question->instance);
    report->attempt = (int)index + 1;
    name_job(report, record->scope->runs);
    add_progress(report, job, attempt, question);
    summarise(&record->summary, attempt, report);
    note_crashes(list->folder, report);
    return report;
}

Report *attempt_list_diagnose(AttemptSource job, AttemptList *list, const Question *question) {
    unsigned count = list->records->len, wanted = (question->attempt ? (unsigned)question->attempt : count) - 1;
    if (wanted >= count || wanted < list->evicted)
        return NULL;
    for (unsigned i = list->evicted; i + 1 < count; i++) {
        AttemptRecord *record = attempt_list_at(list, i);
        if (record->is_diagnosed)
            continue;
        report_unref(record->report);
        record->report = diagnose_attempt(job, list, i, &(Question){.catalog = question->catalog});
        record->is_diagnosed = true;
    }
    if (wanted + 1 < count)
        report_unref(diagnose_attempt(job, list, count - 1, question));
    Report *report = diagnose_attempt(job, list, wanted, question);
    EACH_IN_ARRAY (const AttemptRecord, record, list->records)
        report_add_attempt(report, &record->summary);
    return report;
}
