#include "aggregator/live/service_rules.h"

#include "common/each.h"
#include "common/walltime.h"

enum { REPEAT_JOBS = 3, REPEAT_DAYS = 28 };
#define REPEAT_US (REPEAT_DAYS * US_PER_DAY)
#define ONE_EVENT_US (120 * US_PER_S)
#define SUSPECT_US (7 * US_PER_DAY)
// The fault may as well be in the cable or the switch.
#define NETWORK_SUSPECT_US US_PER_DAY

static bool may_take_out(const DeviceFailure *failure) {
    return failure->state == VERDICT_CONFIRMED && (failure->blame == BLAME_DEVICE || failure->blame == BLAME_NODE) &&
           !failure->is_replayed;
}

// All the jobs on a server see the same line of its log, and the same silence.
static bool is_another_users_failure(const DeviceFailure *other, const DeviceFailure *failure) {
    return *other->log_writer && *failure->log_writer && !g_str_equal(other->log_writer, failure->log_writer) &&
           other->job != failure->job && other->has_failed && failure->has_failed &&
           (failure->device >= 0 || ABS(other->time_us - failure->time_us) > ONE_EVENT_US);
}

// Whether `other` shows the same by means that the writer of the failure's logs has no hand in. Any user can print
// a line that looks like a hardware fault, so a card that only one user's logs show stays suspect however often it
// fails. This can still be fooled: a person with two accounts, or with rootless containers under several uids, counts
// as two users, and so do two uids in one namespace under an agent of the first release. Two users' bugs may also
// crash their kernels on one card by chance.
static bool agrees(const DeviceFailure *other, const DeviceFailure *failure) {
    if (other->is_replayed || ABS(other->time_us - failure->time_us) > REPEAT_US)
        return false;
    bool shows_the_same = may_take_out(other) || (other->is_kernel_crash && failure->is_kernel_crash);
    return other->alarm_us || (shows_the_same && is_another_users_failure(other, failure));
}

// NULL unless the failure puts its device out.
static const DeviceFailure *find_agreement(const GArray *failures, const DeviceFailure *failure, int64_t released_us) {
    if (failure->time_us <= released_us || !may_take_out(failure))
        return NULL;
    if (failure->alarm_us)
        return failure;
    EACH_IN_ARRAY (const DeviceFailure, other, failures)
        if (other->time_us > released_us && agrees(other, failure))
            return other;
    return NULL;
}

static int64_t arrival_us(const DeviceFailure *failure) {
    return MIN(MIN(failure->time_us, failure->recorded_us), failure->alarm_us ?: INT64_MAX);
}

static const char *summary_of(const DeviceFailure *failure, Pool *pool) {
    return *failure->summary ? phrase_pair(pool, failure->summary, failure->summary_zh)
                             : phrase(pool, "Job %s blamed it.", failure->job_id);
}

static const char *why_out(const DeviceFailure *failure, const DeviceFailure *agreement, Pool *pool) {
    const char *summary = summary_of(failure, pool);
    if (agreement == failure)
        return summary;
    return agreement->alarm_us
               ? phrase(pool, "%s The driver has reported a fault there too.", summary)
               : phrase(pool, "%s Job %s, of another user, failed there too.", summary, agreement->job_id);
}

static const char *why_suspect(const DeviceFailure *failure, Pool *pool) {
    const char *summary = summary_of(failure, pool);
    if (failure->is_replayed)
        return phrase(pool, "%s This is from replayed logs.", summary);
    return may_take_out(failure) ? phrase(pool, "%s Neither the driver nor another user's job has shown it.", summary)
                                 : summary;
}

// A script that is submitted again and again brings its own faults along, so it counts once unless it blames hardware.
static bool is_same_work(const DeviceFailure *a, const DeviceFailure *b) {
    return a->job == b->job || (!blame_is_hardware(a->blame) && !blame_is_hardware(b->blame) && *a->job_name &&
                                g_str_equal(a->job_name, b->job_name) && g_str_equal(a->user, b->user));
}

// The latest failure of each of the last few jobs that failed on the card.
static GPtrArray *failed_jobs(const GArray *failures, int64_t now_us, Pool *pool) {
    GPtrArray *counted = pool_list(pool);
    EACH_IN_ARRAY (const DeviceFailure, failure, failures) {
        bool counts = failure->has_failed && now_us - failure->time_us < REPEAT_US && counted->len < REPEAT_JOBS;
        EACH (const DeviceFailure, other, counted)
            counts &= !is_same_work(failure, other);
        if (counts)
            g_ptr_array_add(counted, (void *)failure);
    }
    return counted;
}

static void find_suspicion(ServiceVerdict *verdict, const GArray *failures, int64_t released_us, int64_t now_us,
                           Pool *pool) {
    EACH_IN_ARRAY (const DeviceFailure, failure, failures) {
        int64_t until_us = failure->time_us + (failure->blame == BLAME_NETWORK ? NETWORK_SUSPECT_US : SUSPECT_US);
        if (failure->time_us <= released_us || !blame_is_hardware(failure->blame) || until_us <= now_us)
            continue;
        verdict->service = SERVICE_SUSPECT;
        verdict->cause = failure;
        verdict->reason = why_suspect(failure, pool);
        verdict->recheck_us = MIN(verdict->recheck_us ?: INT64_MAX, until_us);
        return;
    }
}

ServiceVerdict service_judge(const GArray *failures, int64_t released_us, int64_t now_us, Pool *pool) {
    const GPtrArray *jobs = failed_jobs(failures, now_us, pool);
    ServiceVerdict verdict = {SERVICE_IN, .reason = "", .is_repeat_offender = jobs->len == REPEAT_JOBS};
    if (verdict.is_repeat_offender)
        verdict.recheck_us = ((const DeviceFailure *)jobs->pdata[REPEAT_JOBS - 1])->time_us + REPEAT_US;
    EACH_IN_ARRAY (const DeviceFailure, failure, failures) {
        const DeviceFailure *agreement = find_agreement(failures, failure, released_us);
        int64_t evidence_us = agreement ? MIN(arrival_us(failure), arrival_us(agreement)) : 0;
        if (evidence_us > verdict.evidence_us)
            verdict = (ServiceVerdict){SERVICE_OUT,
                                       failure,
                                       why_out(failure, agreement, pool),
                                       evidence_us,
                                       verdict.recheck_us,
                                       verdict.is_repeat_offender};
    }
    if (!verdict.cause)
        find_suspicion(&verdict, failures, released_us, now_us, pool);
    const DeviceFailure *latest = verdict.is_repeat_offender ? jobs->pdata[0] : NULL;
    if (!verdict.cause && latest && latest->time_us > released_us) {
        verdict.service = SERVICE_SUSPECT;
        verdict.cause = latest;
        verdict.reason =
            phrase(pool, "%d or more different jobs have failed on it within %d days.", REPEAT_JOBS, REPEAT_DAYS);
    }
    return verdict;
}
