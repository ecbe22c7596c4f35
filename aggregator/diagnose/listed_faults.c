#include "aggregator/diagnose/listed_faults.h"

#include "aggregator/diagnose/first_fault.h"
#include "aggregator/diagnose/rules/sentences.h"
#include "common/each.h"

// An exception that a finding quotes was caught, but the job did not get over it.
static bool was_survived(const FaultHit *hit, const Findings *findings) {
    EACH (const Candidate, finding, hit->caught ? findings->list : NULL) {
        const FaultHit *quoted = finding->quoted_exception;
        if (quoted && hit->server == quoted->server && hit_exception(hit) == hit_exception(quoted))
            return false;
    }
    return hit->caught;
}

// A pool of workers may replace one that died. Where an agent sees the launcher's ranks run on or leave well, its
// report of a failed one is about the attempt before.
static bool is_outlived_death(const Attempt *attempt, const FaultHit *hit, int64_t *recheck_us) {
    if (!hit->time_us || !hit_reports_death(hit))
        return false;
    if (hit->server->has_launcher && hit->event->fault->console->exit_code)
        return true;
    return attempt->running ? !attempt_too_early(attempt, fault_hit_last_us(hit), LONGEST_HANG_US, recheck_us)
                            : attempt->end_us - fault_hit_last_us(hit) > STOP_WAVE_US;
}

// Server -> the first line (FaultHit) there that tells of a request to stop.
static GHashTable *find_stops(const Attempt *attempt) {
    GHashTable *stops = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits)
        if (hit_is_stop(hit) && !g_hash_table_contains(stops, hit->server))
            g_hash_table_insert(stops, hit->server, hit);
    return stops;
}

// Ranks that are stopped lose each other, and their launcher reports their end.
static bool follows_stop(const Attempt *attempt, const FaultHit *hit, GHashTable *stops) {
    const FaultHit *stop = g_hash_table_lookup(stops, hit->server);
    const char *code = hit->event->fault->code;
    bool is_report = g_str_equal(code, CATALOG_LAUNCHER_FAILED) || g_str_equal(code, CATALOG_TASK_FAILED) ||
                     g_str_equal(code, CATALOG_PEER_DISCONNECTED);
    if (!stop || attempt->running || (!is_report && fault_hit_role(hit) != ROLE_ECHO))
        return false;
    if (hit->time_us && stop->time_us && hit->time_us != stop->time_us)
        return hit->time_us > stop->time_us && hit->time_us - stop->time_us <= STOP_WAVE_US;
    return is_report && g_str_equal(hit->event->file, stop->event->file) && hit->event->offset > stop->event->offset;
}

// Where the cause is unknown, any exception may be a lead.
static bool is_harmless(const Attempt *attempt, const Findings *findings, const FaultHit *hit, bool has_stopped) {
    if (hit->survived)
        return !first_finding(findings);
    if (first_finding(findings) && !attempt->ended_cleanly)
        return first_finding(findings)->state != VERDICT_UNDETERMINED && was_survived(hit, findings);
    FaultRole role = fault_hit_role(hit);
    bool is_of_job = role == ROLE_OTHER || role == ROLE_PROCESS || role == ROLE_ECHO || role == ROLE_WAIT;
    if (attempt->cancelled_us)
        return hit->caught || (is_of_job && hit->event->fault->console && hit->time_us >= attempt->cancelled_us);
    if (hit_reports_death(hit))
        return false;
    // Processes that leave in good order lose each other too, such as torchrun at its exit barrier.
    if (role == ROLE_WAIT && hit->event->fault->console && attempt->ended_cleanly && attempt->has_exited_well)
        return true;
    return !has_stopped && (hit->caught || (attempt->ended_cleanly && is_of_job && *hit_exception(hit) &&
                                            (attempt->is_watched || hit_is_job_error(hit))));
}

GArray *faults_of_report(Report *report, const Attempt *attempt, const Findings *findings) {
    bool has_stopped = attempt_has_stopped(attempt);
    g_autoptr(GHashTable) noted = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) stops = find_stops(attempt);
    GArray *faults = g_array_new(false, false, sizeof(FaultHit));
    unsigned count = 0;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        if (!first_finding(findings) && follows_stop(attempt, hit, stops))
            continue;
        if (!has_stopped && !first_finding(findings) && is_outlived_death(attempt, hit, &report->recheck_us))
            report_note(report, &count, "%s reported a dead worker, and the job went on.", hit->place.name);
        else if (!is_harmless(attempt, findings, hit, has_stopped))
            g_array_append_vals(faults, hit, 1);
        else if (!hit->fatal && *hit_exception(hit) && g_hash_table_add(noted, (void *)hit_exception(hit)))
            report_note(report, &count, "An exception was printed on %s and did not end the job: %s", hit->place.name,
                        hit_exception(hit));
    }
    g_array_append_vals(faults, findings->alarms->data, findings->alarms->len);
    return faults;
}

// 0 unless the node dates it after the end.
static int64_t time_after_end_us(const Attempt *attempt, const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    if (hit->from_job || fault->console || fault_is_undated(fault))
        return 0;
    return MAX(hit->time_us - attempt->end_us, 0);
}

void mark_faults_after_end(Report *report, const Attempt *attempt, const GArray *hits) {
    EACH (RankedFault, fault, attempt->ended_cleanly && attempt->end_us ? report->faults : NULL) {
        int64_t soonest_us = INT64_MAX;
        EACH_IN_ARRAY (const FaultHit, hit, hits)
            if (g_str_equal(hit->event->fault->code, fault->code))
                soonest_us = MIN(soonest_us, time_after_end_us(attempt, hit));
        if (soonest_us >= US_PER_S && soonest_us != INT64_MAX)
            fault->after_end = length_text(report->pool, soonest_us);
    }
}
