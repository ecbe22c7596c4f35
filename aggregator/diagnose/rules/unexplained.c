// Ranks gave up waiting, and the waits single nobody out.
#include <stdlib.h>

#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"
#include "aggregator/diagnose/rules/silence.h"

// A rank that went on to wait like the rest got over its error, unless the waits began with it.
// Where its wait may be unread, an error at the time of the timeouts is what is left of that.
static bool has_relevant_error(const Attempt *attempt, const Device *device) {
    if (device->kernel_waited || (device->unread && device->own_error.time_us > attempt->gave_up_us - LEAD_IN_US))
        return false;
    return device->own_error.event &&
           (!device->wait.event || llabs(device->own_error.time_us - device->wait_began_us) <= ONSET_US);
}

// Without a timeout in its log, it did not get over its error; unless that timeout may be missing, and another rank
// has none either.
static bool has_silent_rival(const Attempt *attempt, const Device *erring) {
    bool came_with_the_waits = llabs(erring->own_error.time_us - attempt->wait_began_us) <= ONSET_US;
    EACH (const Device, device, came_with_the_waits ? NULL : attempt->devices)
        if (device != erring && device->run && !device->wait.event && (erring->unread || device->unread))
            return true;
    return false;
}

// The only rank with such an error is where it began.
static bool blame_lone_error(const Attempt *attempt, Candidates *out) {
    Device *erring = NULL;
    EACH (Device, device, attempt->devices) {
        if (!has_relevant_error(attempt, device))
            continue;
        if (erring)
            return false;
        erring = device;
    }
    if (!erring || !attempt->gave_up_us || attempt->rank_count < 2 || has_silent_rival(attempt, erring))
        return false;
    Candidate candidate = {BASIS_UNEXPLAINED_WAIT,
                           "own-error",
                           VERDICT_SUSPECTED,
                           ACTION_INVESTIGATE,
                           .since_us = erring->own_error.time_us,
                           .advice = N_("Start from that rank's first error line.")};
    Candidate *found = candidate_add_one(out, candidate, erring);
    candidate_says(out, found, "logged an error of its own before the waits timed out.");
    candidate_cite(found, &erring->own_error, NULL);
    return true;
}

typedef struct {
    const char *why, *advice;
} UnknownCause;

static UnknownCause unknown_cause_of(const Attempt *attempt, const GPtrArray *candidates, Pool *pool) {
    const char *collect = N_("Collect the run and debug plog of every node and diagnose again.");
    const char *check_links =
        N_("Check the links between these ranks; HCCL_DIAGNOSE_ENABLE=1 makes the next run name the awaited rank.");
    if (!attempt->world)
        return (UnknownCause){N_("the logs do not say which ranks took part"), collect};
    g_autoptr(GPtrArray) silent = g_ptr_array_new(), unread = g_ptr_array_new(), absent = g_ptr_array_new();
    EACH (Device, device, candidates)
        g_ptr_array_add(!device->run ? absent : device->unread ? unread : silent, device);
    int missing = attempt->world->size - (int)attempt->world->members->len;
    const char *advice = advice_on_unread(attempt, candidates, pool);
    if (unread->len)
        return (UnknownCause){
            phrase(pool,
                   unread->len > 1 ? N_("the logs of %s were not read whole%s")
                                   : N_("the log of %s was not read whole%s"),
                   devices_text(pool, unread),
                   silent->len ? phrase(pool, ", and %s logged no timeout", devices_text(pool, silent)) : ""),
            advice};
    if (absent->len && absent->pdata[0] == candidates->pdata[0])
        return (UnknownCause){
            phrase(pool, "there is no log of %s", devices_text(pool, absent)),
            phrase(pool, "Collect the run and debug plog of %s, and diagnose again.", devices_text(pool, absent))};
    if (silent->len)
        return (UnknownCause){
            phrase(pool, attempt->is_watched ? N_("%s logged no timeout, which fits a culprit as well as a victim whose timeout was not yet due") : N_("%s logged no timeout, which fits a culprit as well as a victim whose timeout was not yet due or not collected"), devices_text(pool, silent)),
            missing > 0 ? collect
                        : advice ?: N_("Let the job run until all timeouts are in, or read the silent ranks' console output.")};
    if (missing > 0)
        return (UnknownCause){phrase(pool, "the logs of %d of %d ranks are missing", missing, attempt->world->size),
                              collect};
    if (any_indexes_differ(attempt))
        return (UnknownCause){N_("most of them were still in an earlier operator than the rest"), check_links};
    return (UnknownCause){N_("every rank was waiting, and no two are known to disagree on the operator"), check_links};
}

// Closed sockets and event waits follow any failure, so with no timeout of HCCL's it is the errors that tell.
static bool only_echoes_errors(const Attempt *attempt, const PlacedEvent *first_wait) {
    if (attempt->running || attempt->cancelled_us || stall_kind(attempt) != STALL_NONE)
        return false;
    EACH (const Device, device, attempt->devices)
        if (device->own_error.event && !device->wait.event &&
            device->own_error.time_us <= first_wait->time_us + ONSET_US)
            return true;
    return false;
}

void rule_unexplained(const Attempt *attempt, Candidates *out) {
    const Device *first = NULL;
    EACH (const Device, device, attempt->devices)
        if (device->wait.event && (!first || device->wait.time_us < first->wait.time_us))
            first = device;
    bool has_failed = attempt->gave_up_us || (!attempt->running && !attempt->cancelled_us);
    if (!first || !has_failed || only_echoes_errors(attempt, &first->wait) || blame_lone_error(attempt, out))
        return;
    const GPtrArray *candidates = silent_ranks(attempt, out->pool);
    UnknownCause unknown = unknown_cause_of(attempt, candidates, out->pool);
    Candidate candidate = {BASIS_UNEXPLAINED_WAIT,
                           "unexplained-wait",
                           VERDICT_UNDETERMINED,
                           ACTION_INVESTIGATE,
                           .since_us = attempt->wait_began_us,
                           .advice = unknown.advice};
    Candidate *found = candidate_add(out, candidate, NULL);
    candidate_says(out, found,
                   attempt->waiter_count == 1 ? N_("%u rank gave up waiting, but no culprit stands out: %s.")
                                              : N_("%u ranks gave up waiting, but no culprit stands out: %s."),
                   attempt->waiter_count, unknown.why);
    candidate_suspects(found, candidates);
    candidate_cite(found, &first->wait, NULL);
}
