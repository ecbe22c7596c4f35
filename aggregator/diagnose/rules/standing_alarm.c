// Hardware alarms that nothing has cleared, and that did not come with the failure: they are from before the job, or
// the job ran on with them.
#include "aggregator/diagnose/rules/fault_choice.h"
#include "aggregator/diagnose/rules/queries.h"

// What the other rules and the job's own lines say of a failure.
typedef struct {
    bool has_failed;
    const Candidate *finding; // that an alarm may explain better; else NULL
    bool is_anywhere;         // an alarm on any of the job's devices would explain it
    GHashTable *devices;      // where it showed
} OpenFailure;

// A log may just lack the line that cleared an old alarm. The driver lists only those that are active.
static bool is_certain(const FaultHit *alarm) {
    return fault_hit_role(alarm) == ROLE_DEVICE && (!alarm->is_standing || fault_hit_is_polled(alarm));
}

// With ranks missing from collected logs, any device may have been one of theirs.
static bool is_used(const Attempt *attempt, const Device *device) {
    bool lacks_ranks = !attempt->rank_count || attempt->rank_count < attempt_world_size(attempt);
    return device->run || (lacks_ranks && !attempt->is_watched);
}

// A job on one server needs no network, and one that got past its timeouts had a port that worked. Of a port that is
// polled, the polls know more.
static bool may_need_port(const Attempt *attempt, const FaultHit *alarm, GHashTable *polled, Candidates *out) {
    return (spans_servers(attempt) || !attempt->rank_count) && !g_hash_table_contains(polled, alarm->device) &&
           !attempt_outlived(attempt, attempt->start_us, &out->recheck_us);
}

// Resetting a card after its job raises alarms too.
static bool outlasts_its_moment(const Attempt *attempt, const FaultHit *hit) {
    return fault_hit_is_alarm(hit) && fault_hit_role(hit) == ROLE_DEVICE && !hit->stale &&
           (attempt->running || fault_hit_is_polled(hit) || hit->time_us <= attempt->end_us);
}

// One alarm (FaultHit) for each device that no finding already calls broken.
static GPtrArray *list_alarms(const Attempt *attempt, const GPtrArray *findings, bool has_failed, Candidates *out) {
    GPtrArray *alarms = pool_list(out->pool);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL), polled = g_hash_table_new(NULL, NULL);
    EACH (const Candidate, finding, findings)
        EACH (Device, device, finding->basis == BASIS_DEVICE_FAULT ? finding->devices : NULL)
            g_hash_table_add(taken, device);
    EACH_IN_ARRAY (const PlacedEvent, port, attempt->ports)
        g_hash_table_add(polled, port->device);
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        if (outlasts_its_moment(attempt, hit) && is_used(attempt, hit->device) && g_hash_table_add(taken, hit->device))
            g_ptr_array_add(alarms, (void *)hit);
    EACH_IN_ARRAY (const FaultHit, alarm, attempt->earlier_alarms)
        if (is_certain(alarm) && is_used(attempt, alarm->device) && g_hash_table_add(taken, alarm->device))
            g_ptr_array_add(alarms, (void *)alarm);
    EACH_IN_ARRAY (const FaultHit, alarm, has_failed ? attempt->earlier_alarms : NULL) {
        bool is_needed = catalog_blame(alarm->entry) != BLAME_NETWORK || may_need_port(attempt, alarm, polled, out);
        if (is_needed && is_used(attempt, alarm->device) && g_hash_table_add(taken, alarm->device))
            g_ptr_array_add(alarms, (void *)alarm);
    }
    return alarms;
}

static bool is_error_of_job(const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    return (hit->from_job || fault->console) && !fault->incidental && !hit->caught && !hit->of_earlier_run &&
           fault_hit_role(hit) != ROLE_WARNING && (!fault_hit_is_unlisted(hit) || fault->unexplained);
}

static bool names_software_cause(const FaultHit *hit) {
    if (hit->superseded || !hit->entry || fault_hit_is_traceback(hit))
        return !hit->superseded && hit_is_job_error(hit);
    FaultRole role = fault_hit_role(hit);
    return (role == ROLE_OTHER || role == ROLE_PROCESS) && !hit->entry->generic && hit->entry->action == ACTION_FIX_JOB;
}

// Whether a finding says why the job failed, and not only where or how.
static bool has_own_cause(const Candidate *finding) {
    switch (finding->basis) {
    case BASIS_KERNEL_CRASH:
        return finding->devices->len > 1;
    case BASIS_CRASH_WITHOUT_DEVICE:
    case BASIS_REPORTED_DEATH:
    case BASIS_COMMON_EXIT:
    case BASIS_BROKEN_PATH:
        return false;
    default:
        return finding->server || (finding->action != ACTION_INVESTIGATE && !finding->has_no_known_cause);
    }
}

static OpenFailure find_failure(const Attempt *attempt, const GPtrArray *findings, Pool *pool) {
    OpenFailure failure = {.devices = pool_table(pool)};
    const Candidate *first = findings->len ? findings->pdata[0] : NULL;
    bool has_error = false, has_software_cause = false;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        has_error |= is_error_of_job(hit);
        has_software_cause |= is_error_of_job(hit) && names_software_cause(hit);
    }
    failure.has_failed =
        !attempt->ended_cleanly &&
        (first ? !first->tentative : has_error && attempt_has_stopped(attempt) && !attempt->cancelled_us);
    if (!failure.has_failed || (first && has_own_cause(first)))
        return failure;
    bool is_vague = !first || !first->devices->len || first->basis == BASIS_ERRORS_ONLY;
    if (is_vague && has_software_cause)
        return failure;
    failure.finding = first;
    failure.is_anywhere = is_vague;
    EACH (Device, device, first ? first->devices : NULL)
        g_hash_table_add(failure.devices, device);
    return failure;
}

static bool explains(const Attempt *attempt, const GPtrArray *alarms, const OpenFailure *failure) {
    EACH (const FaultHit, alarm, alarms) {
        bool came_too_late = attempt->teardown_us && alarm->time_us > attempt->teardown_us && !alarm->is_standing;
        bool is_fresh = fault_hit_is_polled(alarm) || attempt->end_us - fault_hit_last_us(alarm) <= LOGGED_ALARM_US;
        if (g_hash_table_contains(failure->devices, alarm->device) ||
            (failure->is_anywhere && is_fresh && !came_too_late))
            return true;
    }
    return false;
}

// A poll finds an alarm some seconds late, so it may still have come at the end.
static bool came_after_end(const Attempt *attempt, const FaultHit *alarm) {
    return !attempt->running && attempt->end_us && alarm->time_us > attempt->end_us &&
           !fault_is_undated(alarm->event->fault);
}

static const char *age_text(const Attempt *attempt, const FaultHit *alarm, bool leads, Pool *pool) {
    int64_t minutes = (attempt->start_us - alarm->time_us) / (60 * US_PER_S);
    if (!alarm->is_standing)
        return !leads && came_after_end(attempt, alarm) ? N_("at or after the end of the job") : N_("during the job");
    if (!attempt->start_us || !alarm->time_us || minutes < 2 || fault_hit_is_polled(alarm))
        return N_("before the job");
    return minutes < 120 ? phrase(pool, "%d minutes before the job", (int)minutes)
                         : phrase(pool, "%d hours before the job", (int)(minutes / 60));
}

static Candidate *blame_alarms(const Attempt *attempt, const GPtrArray *alarms, const OpenFailure *failure, bool leads,
                               Candidates *out) {
    const FaultHit *first = alarms->pdata[0];
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    bool has_crashed_there = false;
    EACH (const FaultHit, alarm, alarms) {
        g_ptr_array_add(devices, alarm->device);
        has_crashed_there |= failure->finding && failure->finding->basis == BASIS_KERNEL_CRASH &&
                             g_hash_table_contains(failure->devices, alarm->device);
    }
    const char *reason = !leads && first->is_standing ? REASON_STANDING_ALARM : "own-fault";
    VerdictState state = is_certain(first) || has_crashed_there ? VERDICT_CONFIRMED : VERDICT_SUSPECTED;
    Candidate *found = candidate_add(out, candidate_of_hit(first, BASIS_DEVICE_FAULT, reason, state), devices);
    const char *bearing = leads                 ? N_(" It is the likeliest cause of the job's failure.")
                          : failure->has_failed ? N_(" Nothing ties it to the job's failure.")
                                                : "";
    candidate_says(out, found, "raised a hardware alarm %s, and nothing has cleared it: %s.%s",
                   age_text(attempt, first, leads, out->pool), hardware_fault_name(out->pool, first), bearing);
    EACH (const FaultHit, alarm, alarms)
        candidate_cite_hit(found, alarm);
    if (leads && failure->finding && failure->finding->evidence->len)
        g_array_append_vals(found->evidence, failure->finding->evidence->data, 1);
    return found;
}

// The alarms of one kind on one server are one finding.
static GPtrArray *group_alarms(const GPtrArray *alarms, Pool *pool) {
    KeyedLists groups = keyed_lists(pool);
    EACH (const FaultHit, alarm, alarms)
        keyed_lists_add(&groups,
                        pool_printf(pool, "%s %s %d %d", alarm->server->place.name, alarm->event->fault->code,
                                    alarm->is_standing, is_certain(alarm)),
                        alarm);
    return groups.lists;
}

StandingAlarms weigh_standing_alarms(const Attempt *attempt, const GPtrArray *findings, Candidates *out) {
    StandingAlarms result = {pool_list(out->pool), pool_list(out->pool), pool_array(out->pool, sizeof(FaultHit)), NULL};
    OpenFailure failure = find_failure(attempt, findings, out->pool);
    const GPtrArray *groups = group_alarms(list_alarms(attempt, findings, failure.has_failed, out), out->pool);
    EACH (const GPtrArray, alarms, groups) {
        bool leads = explains(attempt, alarms, &failure);
        bool is_beside = failure.has_failed && !leads;
        g_ptr_array_add(is_beside ? result.beside : result.leading,
                        blame_alarms(attempt, alarms, &failure, leads, out));
        result.explained = leads ? failure.finding : result.explained;
        EACH (const FaultHit, alarm, alarms) {
            FaultHit listed = *alarm;
            listed.stale = is_beside;
            if (alarm->is_standing)
                g_array_append_val(result.faults, listed);
        }
    }
    return result;
}
