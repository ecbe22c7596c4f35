// Ranks that ended on an exception. What a rank said outranks the order of exits: it may take longer to leave than
// the peers that it cuts off, or never leave at all.
#include <signal.h>

#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

// One rank's exception.
typedef struct {
    const FaultHit *hit;
    Device *device; // NULL if the line does not say whose it is
    int64_t since_us;
    Basis basis;
} Raised;

static Raised raised_on(Device *device, const FaultHit *hit, Basis basis) {
    int64_t closed_us = device ? device_closed_us(device) : 0;
    bool closed_first = closed_us && closed_us < hit->time_us && hit->time_us - closed_us < CLEAN_UP_US;
    return (Raised){hit, device, closed_first ? closed_us : hit->time_us, basis};
}

// A kill leaves no time for a traceback. Any other silent exit may be that of a victim whose console is not read.
static bool follows_a_death(const PlacedEvent *death, const Raised *raised) {
    if (!death || death->device->exception)
        return false;
    int signal = exit_signal(death->event->exit);
    bool is_sudden = signal && signal != SIGABRT && !is_request_to_stop(signal);
    return death->time_us < raised->since_us + (is_sudden ? NO_TIME_TO_REACT_US : -TOO_CLOSE_US);
}

// A traceback has no time of its own. One just above a launcher's stop has that line's, and may be far older.
static bool follows_a_stop(const Attempt *attempt, const Raised *raised) {
    const FaultHit *end = &g_array_index(attempt->hits, FaultHit, attempt->hits->len);
    if (!attempt_was_stopping(attempt, raised->since_us))
        return false;
    for (const FaultHit *later = raised->hit + 1; later < end && later->time_us == raised->hit->time_us; later++)
        if (later->server == raised->hit->server && g_str_equal(later->event->fault->code, CATALOG_LAUNCHER_STOPPED) &&
            !*hit_exception(later))
            return false;
    return true;
}

// The first of each kind of failure that makes other ranks raise.
typedef struct {
    const PlacedEvent *death; // may be NULL, as may the next
    const FaultHit *reported_death;
    int64_t path_failure_us;
} OtherFailures;

static bool may_be_a_consequence(const Attempt *attempt, const OtherFailures *others, const Raised *raised) {
    const FaultHit *reported = others->reported_death;
    int64_t over_us = earliest(attempt->gave_up_us, attempt->cancelled_us);
    if (raised->device && raised->device->wait.event)
        return true;
    if (!raised->since_us)
        return over_us || reported;
    return (reported && reported->time_us < raised->since_us + REPORT_DELAY_US) ||
           (over_us && raised->since_us > over_us) || follows_a_stop(attempt, raised) ||
           follows_a_death(others->death, raised) || others->path_failure_us <= raised->since_us;
}

static int compare_raised(const void *left, const void *right) {
    const Raised *a = left, *b = right;
    return ORDER_TIMES(a->since_us, b->since_us) ?: ORDER(a->hit, b->hit);
}

// Every rank raises when they do, so no exception is then a bug of its own.
static bool ranks_disagree(const Attempt *attempt, Candidates *out) {
    EACH_IN_ARRAY (const MismatchLine, each, attempt->mismatches)
        if (!attempt_outlived(attempt, each->line.time_us, &out->recheck_us))
            return true;
    return false;
}

// An error of CANN or of a library may pass on a fault elsewhere, so it is a weaker basis than an error of the job.
static const GArray *list_raised(const Attempt *attempt, bool has_mismatch, Pool *pool) {
    GArray *all = pool_array(pool, sizeof(Raised));
    EACH (Device, device, attempt->devices) {
        const FaultHit *hit = device->exception;
        if (hit && hit_is_job_error(hit) && !has_mismatch)
            g_array_append_vals(all, (Raised[]){raised_on(device, hit, BASIS_JOB_ERROR)}, 1);
        if (hit && device->run && !event_says(hit->event, SAYS_PEER_CALL))
            g_array_append_vals(all, (Raised[]){raised_on(device, hit, BASIS_ANY_EXCEPTION)}, 1);
    }
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        if (hit->fatal && !hit->device && hit_is_job_error(hit) && !has_mismatch)
            g_array_append_vals(all, (Raised[]){raised_on(NULL, hit, BASIS_JOB_ERROR)}, 1);
    g_array_sort(all, compare_raised);
    return all;
}

static bool is_same_bug(const Raised *a, const Raised *b) {
    return a->hit->event->fault->code == b->hit->event->fault->code && b->since_us - a->since_us <= FAILURE_WAVE_US;
}

static unsigned count_of(GHashTable *counts, const Raised *raised) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, raised->hit->event->fault->code));
}

// Of different exceptions that came at once, the rarest: victims are many, whatever words they use.
static const Raised *pick_first(const GPtrArray *list, bool *is_sure) {
    const Raised *first = list->pdata[0], *picked = first;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    EACH (const Raised, raised, list)
        g_hash_table_insert(counts, raised->hit->event->fault->code, GUINT_TO_POINTER(count_of(counts, raised) + 1));
    *is_sure = true;
    EACH (const Raised, raised, list) {
        if (raised->since_us - first->since_us > TOO_CLOSE_US ||
            hit_exception(raised->hit) == hit_exception(first->hit))
            continue;
        *is_sure &= is_same_bug(first, raised);
        picked = count_of(counts, raised) < count_of(counts, picked) ? raised : picked;
    }
    return picked;
}

static Candidate candidate_of(const Raised *first, bool is_sure, Pool *pool) {
    const FaultHit *hit = first->hit;
    const Device *device = first->device;
    bool names_rank = device && device->run && !device->exception_is_guessed;
    return (Candidate){
        first->basis,
        "exception",
        is_sure && names_rank && hit_is_job_error(hit) ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        exception_action(hit),
        .since_us = first->since_us,
        .advice = exception_advice(pool, hit),
        .code = hit->event->fault->code,
        // What needs investigating, such as a NaN or an NPU that would not open, may yet be the card.
        .blame = hit_is_job_error(hit) && exception_action(hit) != ACTION_INVESTIGATE ? BLAME_JOB : BLAME_UNKNOWN,
        .line = hit,
        .held_until_us = hit->time_us + NEXT_LINES_US,
        // Exits that came just before the line was read are its consequences too.
        .death_us = first->since_us ? first->since_us - DATED_LATE_US : 0,
    };
}

static void blame_first(G_GNUC_UNUSED const Attempt *attempt, const GPtrArray *list, Candidates *out) {
    bool is_sure;
    const Raised *first = pick_first(list, &is_sure);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH (const Raised, raised, first->device ? list : NULL)
        if (raised->device && is_same_bug(first, raised))
            g_ptr_array_add(devices, raised->device);
    Candidate *found = candidate_add(out, candidate_of(first, is_sure, out->pool), devices);
    const FaultHit *hit = first->hit;
    Place place = first->device ? first->device->place : hit->place;
    found->rank = place.rank = place.rank >= 0 ? place.rank : hit->event->fault->console->rank;
    if (!first->device && hit->server->has_launcher)
        g_array_append_val(found->places, hit->server->place);

    candidate_says_of_rank(out, found, place, "%s%s", fault_text(out->pool, hit),
                           is_plain_bug(hit) ? NOT_HARDWARE : "");
    candidate_cite(found, &(PlacedEvent){hit->event, first->device, hit->server, hit->time_us}, NULL);
    if (first->device)
        candidate_cite_exit(out, found, first->device);
    EACH (const Device, device, devices)
        if (device->exception != hit)
            candidate_cite_hit(found, device->exception);
}

static bool is_unexplained_exception(const FaultHit *hit) {
    return hit->event->fault->unexplained && hit->place.device >= 0 && !hit->caught;
}

// An exception that the catalogue does not know, on one rank, before the others timed out. It need not have ended it.
static void blame_lone_exception(const Attempt *attempt, Candidates *out) {
    const FaultHit *exception = NULL;
    int64_t first_wait_us = attempt->gave_up_us;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        exception = !exception && is_unexplained_exception(hit) ? hit : exception;
        first_wait_us = fault_hit_role(hit) == ROLE_WAIT ? earliest(first_wait_us, hit->time_us) : first_wait_us;
    }
    if (!exception || !exception->time_us || exception->time_us >= first_wait_us || exception->device->wait.event)
        return;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        bool is_elsewhere = hit->place.name != exception->place.name;
        if (is_elsewhere ? is_unexplained_exception(hit) && hit->time_us < first_wait_us
                         : fault_hit_role(hit) == ROLE_WAIT)
            return;
    }
    Candidate candidate = {BASIS_LONE_EXCEPTION,
                           "own-error",
                           VERDICT_SUSPECTED,
                           ACTION_FIX_JOB,
                           .since_us = exception->time_us,
                           .advice = N_("Start from that rank's traceback."),
                           .code = exception->event->fault->code};
    Candidate *found = candidate_add_one(out, candidate, exception->device);
    if (*hit_exception(exception))
        candidate_says(out, found, "%s Other ranks then timed out.", fault_text(out->pool, exception));
    else
        candidate_says(out, found, "raised an exception, and other ranks then timed out.");
    candidate_cite_hit(found, exception);
}

void rule_exceptions(const Attempt *attempt, Candidates *out) {
    const GArray *all = list_raised(attempt, ranks_disagree(attempt, out), out->pool);
    OtherFailures others = {0};
    if (all->len)
        others =
            (OtherFailures){first_own_exit(attempt), first_reported_death(attempt), first_path_failure_us(attempt)};
    EACH_IN_ARRAY (const Raised, raised, all) {
        GivesWay gives_way = {.to_any = !raised->since_us,
                              .to_blame_of = {raised->device},
                              .to_fault_before_us = raised->since_us + TOO_CLOSE_US};
        if (!may_be_a_consequence(attempt, &others, raised))
            clue_add(out, raised->basis, blame_first, (Clue){raised, gives_way});
    }
    blame_lone_exception(attempt, out);
}
