// Failures with no timeout anywhere, where all there is to go by is who logged an error.
#include "aggregator/diagnose/rules/rules.h"

static int compare_own_errors(const void *a, const void *b) {
    return ORDER((*(const Device *const *)a)->own_error.time_us, (*(const Device *const *)b)->own_error.time_us);
}

// CANN logs errors that do no harm, so they count only for a job that has stopped, and not on request.
void rule_errors_only(Attempt *attempt) {
    const PlacedEvent *first = NULL;
    EACH (const Device, device, attempt->devices)
        if (device->own_error.event && (!first || placed_precedes(&device->own_error, first)))
            first = &device->own_error;
    if (!first || attempt->cancelled_us || (attempt->running && !attempt_first_failed_exit(attempt)))
        return;
    int64_t until_us = attempt_first_failed_exit(attempt) ? first->time_us + SAME_FAILURE_US : INT64_MAX;
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (Device, device, attempt->devices)
        if (device->own_error.event && device->own_error.time_us <= until_us && device->place.device >= 0)
            g_ptr_array_add(devices, device);
    g_ptr_array_sort(devices, compare_own_errors);
    Charge charge = {"own-error",        devices->len ? VERDICT_SUSPECTED : VERDICT_UNDETERMINED,
                     ACTION_INVESTIGATE, SYMPTOM_ERRORS_ONLY,
                     first->time_us,     .advice = "Start from the first error line."};
    Finding *finding = finding_add(attempt, charge, devices);
    if (devices->len)
        finding_says(attempt, finding, "logged errors, and no rank timed out.");
    else
        finding_says(attempt, finding, "A process on %s logged errors, but not which device it used.",
                     first->server->place.name);
    finding_cite(attempt, finding, first, NULL);
    EACH (const Device, device, devices)
        if (device != first->device)
            finding_cite(attempt, finding, &device->own_error, NULL);
}

static bool is_unexplained_exception(const FaultHit *hit) {
    return hit->event->fault->unexplained && hit->place.device >= 0 && !hit->caught;
}

static bool is_wait(const FaultHit *hit) {
    return hit->entry && hit->entry->role == ROLE_WAIT;
}

// An exception that the catalogue does not know, on one rank, before the others timed out.
void rule_lone_exception(Attempt *attempt) {
    const FaultHit *exception = NULL;
    int64_t first_wait_us = attempt->gave_up_us;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        exception = !exception && is_unexplained_exception(hit) ? hit : exception;
        first_wait_us = is_wait(hit) ? earliest(first_wait_us, hit->time_us) : first_wait_us;
    }
    if (!exception || !exception->time_us || exception->time_us >= first_wait_us)
        return;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        bool is_elsewhere = hit->place.name != exception->place.name;
        if (is_elsewhere ? is_unexplained_exception(hit) && hit->time_us < first_wait_us : is_wait(hit))
            return;
    }
    PlacedEvent seen = hit_placed(exception);
    if (seen.device->wait.event)
        return;
    Charge charge = {"own-error",        VERDICT_SUSPECTED,
                     ACTION_FIX_JOB,     SYMPTOM_ERROR_BEFORE_WAITS,
                     exception->time_us, .advice = "Start from that rank's traceback."};
    Finding *finding = finding_add_one(attempt, charge, seen.device);
    finding->code = report_keep(attempt->report, exception->event->fault->code);
    if (*hit_exception(exception))
        finding_says(attempt, finding, "%s Other ranks then timed out.", exception_text(attempt, exception));
    else
        finding_says(attempt, finding, "raised an exception, and other ranks then timed out.");
    finding_cite(attempt, finding, &seen, NULL);
}

// The others cannot make their communicators again without it.
void rule_restart_without_rank(Attempt *attempt) {
    GPtrArray *devices = pool_list(attempt->pool);
    bool has_failed = false;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        has_failed |= rank->device->first_error.event || rank->device->wait.event;
        if (rank->run->restarted && !rank->run->has_identity && rank->run == rank->device->run)
            g_ptr_array_add(devices, rank->device);
    }
    if (!devices->len || !has_failed || !attempt->world || !is_minority(attempt, devices->len))
        return;
    Charge charge = {"restart-failed",   VERDICT_SUSPECTED,
                     ACTION_INVESTIGATE, SYMPTOM_RESTART_NO_RANK,
                     attempt->start_us,  .advice = "Read that process's console output from the restart on."};
    Finding *finding = finding_add(attempt, charge, devices);
    finding_says(attempt, finding, "restarted but never joined a communicator again.");
    EACH (const Device, device, devices)
        finding_cite(attempt, finding, &device->first_error, NULL);
}
