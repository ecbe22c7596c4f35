#include "aggregator/diagnose/afresh.h"

#include "aggregator/diagnose/clock_doubt.h"
#include "aggregator/diagnose/events/clocks.h"
#include "aggregator/diagnose/events/split.h"
#include "common/each.h"

enum { MOST_OTHER_JOBS_NOTED = 8 };

static Report *diagnose_by_clocks(AttemptSource job, GPtrArray *runs, const GPtrArray *nodes, const Question *question,
                                  FolderCrashes *folder) {
    g_auto(AttemptList) list = attempt_list_new();
    list.folder = folder;
    list.name_in_folder =
        folder ? pool_string(folder->pool, walltime_format_seconds(attempt_start_us(runs)).text) : NULL;
    attempt_list_regroup(&list, runs, nodes, question->collected || !job.id);
    return attempt_list_diagnose(job, &list, question);
}

static Report *diagnose_runs(AttemptSource job, GPtrArray *runs, const GPtrArray *nodes, const Question *question,
                             FolderCrashes *folder) {
    clocks_estimate(NULL, job.events, runs);
    ClockDoubt doubt =
        question->collected || !job.id ? zones_estimate(job.events, runs, ZONES_LIKELIER) : (ClockDoubt){0};
    Report *report = diagnose_by_clocks(job, runs, nodes, question, folder);
    if (!doubt.node)
        return report;
    clocks_estimate(NULL, job.events, runs);
    zones_estimate(job.events, runs, ZONES_OTHER);
    return report_despite_clocks(report, diagnose_by_clocks(job, runs, nodes, question, folder), doubt);
}

// A report on each job (a GPtrArray of ProcessRun) that has the attempt in question.
static GPtrArray *diagnose_jobs(AttemptSource job, const GPtrArray *jobs, const GPtrArray *nodes,
                                const Question *question, FolderCrashes *folder) {
    GPtrArray *reports = g_ptr_array_new_with_free_func((GDestroyNotify)report_unref);
    EACH (GPtrArray, runs, jobs) {
        Report *report = diagnose_runs(job, runs, nodes, question, folder);
        if (report)
            g_ptr_array_add(reports, report);
    }
    return reports;
}

static const AttemptSummary *last_attempt(const Report *report) {
    return &g_array_index(report->attempts, AttemptSummary, report->attempts->len - 1);
}

// A rank whose log has lost its communicators looks like a job of its own, beside the one that it is part of.
static bool is_lone_rank_beside(const Report *report, const Report *other) {
    return report->ranks == 1 && other->ranks > 1 && last_attempt(report)->start_us < last_attempt(other)->end_us;
}

// Of several jobs in one folder, the user is asking about the one that failed, and of those the latest.
static Report *pick_report(GPtrArray *reports) {
    unsigned best = 0;
    for (unsigned i = 1; i < reports->len; i++) {
        const Report *report = reports->pdata[i], *leader = reports->pdata[best];
        int lead = (int)MIN(report->state, VERDICT_SUSPECTED) - (int)MIN(leader->state, VERDICT_SUSPECTED);
        if (lead > 0 || (lead == 0 && !is_lone_rank_beside(report, leader)))
            best = i;
    }
    Report *report = reports->len ? g_ptr_array_steal_index(reports, best) : NULL;
    for (unsigned i = 0; i < MIN(reports->len, MOST_OTHER_JOBS_NOTED); i++) {
        const Report *other = reports->pdata[i];
        const char *state = verdict_state_name(other->state);
        g_ptr_array_add(report->notes,
                        (void *)phrase(report->pool,
                                       other->ranks == 1 ? N_("The logs also hold another job, of %u rank (%s): %s")
                                                         : N_("The logs also hold another job, of %u ranks (%s): %s"),
                                       other->ranks,
                                       phrase_pair(report->pool, state, translate_word(LANGUAGE_CHINESE, state)),
                                       phrase_copy(report->pool, other->pool, other->summary)));
    }
    return report;
}

Report *diagnose_afresh(AttemptSource job, const Question *question) {
    JobEvents *events = job.events;
    g_autoptr(GHashTable) instances = question->instance ? job_events_instances(events) : NULL;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new(), runs = g_ptr_array_new();
    EACH (JobNode, node, events->nodes) {
        node->skew_us = 0;
        if (!instances || g_strcmp0(g_hash_table_lookup(instances, node), question->instance) == 0)
            g_ptr_array_add(nodes, node);
    }
    EACH (const JobProcess, process, events->processes)
        if (!instances || g_strcmp0(g_hash_table_lookup(instances, process->node), question->instance) == 0)
            g_ptr_array_extend(runs, process->runs, NULL, NULL);
    if (question->instance || events->is_inference || !runs->len)
        return diagnose_runs(job, runs, nodes, question, NULL);

    g_autoptr(GPtrArray) jobs = split_jobs(runs);
    g_autoptr(Pool) pool = pool_new();
    FolderCrashes folder = {pool, pool_array(pool, sizeof(KernelCrash)), false};
    g_autoptr(GPtrArray) reports = diagnose_jobs(job, jobs, nodes, question, jobs->len > 1 ? &folder : NULL);
    if (folder.crashes->len > 1) {
        kernel_crashes_mark_widespread(folder.crashes);
        folder.is_complete = true;
        g_ptr_array_unref(reports);
        reports = diagnose_jobs(job, jobs, nodes, question, &folder);
    }
    return pick_report(reports);
}
