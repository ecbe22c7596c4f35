// Ranks that ended on an exception. What a rank said outranks the order of exits: it may take longer to leave than
// the peers that it cuts off, or never leave at all.
#include <signal.h>

#include "aggregator/diagnose/rules/rules.h"

// One rank's exception.
typedef struct {
    const FaultHit *hit;
    Device *device; // NULL if the line does not say whose it is
    int64_t since_us;
} Raised;

static Raised raised_on(Device *device, const FaultHit *hit) {
    int64_t closed_us = device ? device_closed_us(device) : 0;
    bool closed_first = closed_us && closed_us < hit->time_us && hit->time_us - closed_us < CLEAN_UP_US;
    return (Raised){hit, device, closed_first ? closed_us : hit->time_us};
}

// A kill leaves no time for last words. Any other silent exit may be that of a victim whose console is not read.
static bool follows_a_death(const PlacedEvent *death, Raised raised) {
    if (!death || death->device->exception || !raised.since_us)
        return false;
    int signal = exit_signal(death->event->exit);
    bool is_sudden = signal && signal != SIGABRT && !is_request_to_stop(signal);
    return death->time_us < raised.since_us + (is_sudden ? NO_TIME_TO_REACT_US : -TOO_CLOSE_US);
}

// A traceback has no time of its own. One just above a launcher's stop has that line's, and may be far older.
static bool follows_a_stop(const Attempt *attempt, Raised raised) {
    const FaultHit *end = &g_array_index(attempt->hits, FaultHit, attempt->hits->len);
    if (!attempt_was_stopping(attempt, raised.since_us))
        return false;
    for (const FaultHit *later = raised.hit + 1; later < end && later->time_us == raised.hit->time_us; later++)
        if (later->server == raised.hit->server && g_str_equal(later->event->fault->code, CATALOG_LAUNCHER_STOPPED) &&
            !*hit_exception(later))
            return false;
    return true;
}

static bool may_be_a_consequence(Attempt *attempt, const PlacedEvent *death, const FaultHit *reported, Raised raised) {
    int64_t over_us = earliest(attempt->gave_up_us, attempt->cancelled_us);
    if (raised.device && (raised.device->blamed || raised.device->wait.event))
        return true;
    if (reported && (!raised.since_us || reported->time_us < raised.since_us + REPORT_DELAY_US))
        return true;
    if (!raised.since_us)
        return over_us || attempt->report->findings->len;
    return (over_us && raised.since_us > over_us) || follows_a_stop(attempt, raised) ||
           follows_a_death(death, raised) ||
           (attempt->report->findings->len && raised.since_us > attempt->fatal_us - TOO_CLOSE_US) ||
           network_failed_by(attempt, raised.since_us);
}

// Subtracting one as unsigned puts an unknown time last.
static int compare_raised(const void *left, const void *right) {
    const Raised *a = left, *b = right;
    return ORDER((uint64_t)a->since_us - 1, (uint64_t)b->since_us - 1) ?: ORDER(a->hit, b->hit);
}

static GArray *list_raised(Attempt *attempt, bool job_errors) {
    GArray *all = pool_array(attempt->pool, sizeof(Raised)), *list = pool_array(attempt->pool, sizeof(Raised));
    EACH (Device, device, attempt->devices)
        if (device->exception && (job_errors ? hit_is_job_error(device->exception)
                                             : device->run && !event_says(device->exception->event, SAYS_PEER_CALL)))
            g_array_append_vals(all, (Raised[]){raised_on(device, device->exception)}, 1);
    EACH_IN_ARRAY (const FaultHit, hit, job_errors ? attempt->hits : NULL)
        if (hit->fatal && !hit->device && hit_is_job_error(hit))
            g_array_append_vals(all, (Raised[]){raised_on(NULL, hit)}, 1);
    const PlacedEvent *death = first_own_exit(attempt);
    const FaultHit *reported = first_reported_death(attempt);
    EACH_IN_ARRAY (const Raised, raised, all)
        if (!may_be_a_consequence(attempt, death, reported, *raised))
            g_array_append_vals(list, raised, 1);
    g_array_sort(list, compare_raised);
    return list;
}

static bool is_same_bug(const Raised *a, const Raised *b) {
    return a->hit->event->fault->code == b->hit->event->fault->code && b->since_us - a->since_us <= FAILURE_WAVE_US;
}

static unsigned count_of(GHashTable *counts, const Raised *raised) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, raised->hit->event->fault->code));
}

// Of different exceptions that came at once, the rarest: victims are many, whatever words they use.
static const Raised *pick_first(Attempt *attempt, const GArray *list, bool *is_sure) {
    const Raised *first = &g_array_index(list, Raised, 0), *picked = first;
    GHashTable *counts = pool_table(attempt->pool);
    EACH_IN_ARRAY (const Raised, raised, list)
        g_hash_table_insert(counts, raised->hit->event->fault->code, GUINT_TO_POINTER(count_of(counts, raised) + 1));
    *is_sure = true;
    EACH_IN_ARRAY (const Raised, raised, list) {
        if (raised->since_us - first->since_us > TOO_CLOSE_US ||
            hit_exception(raised->hit) == hit_exception(first->hit))
            continue;
        *is_sure &= is_same_bug(first, raised);
        picked = count_of(counts, raised) < count_of(counts, picked) ? raised : picked;
    }
    return picked;
}

static Charge charge_for(Attempt *attempt, const Raised *first, bool is_sure) {
    const FaultHit *hit = first->hit;
    const Device *device = first->device;
    bool names_rank = device && device->run && !device->exception_is_guessed;
    return (Charge){
        "exception",
        is_sure && names_rank && hit_is_job_error(hit) ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        exception_action(hit),
        .since_us = first->since_us,
        .tentative = attempt_too_early(attempt, hit->time_us, NEXT_LINES_US, &attempt->recheck_us),
        .advice = exception_advice(attempt, hit),
        .blame = hit_is_job_error(hit) ? BLAME_JOB : BLAME_UNKNOWN,
    };
}

static void blame_first(Attempt *attempt, const GArray *list) {
    if (!list->len)
        return;
    bool is_sure;
    const Raised *first = pick_first(attempt, list, &is_sure);
    GPtrArray *devices = pool_list(attempt->pool);
    EACH_IN_ARRAY (const Raised, raised, first->device ? list : NULL)
        if (raised->device && is_same_bug(first, raised))
            g_ptr_array_add(devices, raised->device);
    Finding *finding = finding_add(attempt, charge_for(attempt, first, is_sure), devices);
    const FaultHit *hit = first->hit;
    Place place = first->device ? first->device->place : hit->place;
    finding->rank = place.rank = place.rank >= 0 ? place.rank : hit->event->fault->console->rank;
    if (!first->device && hit->server->has_launcher)
        g_array_append_val(finding->places, hit->server->place);
    finding->code = report_keep(attempt->report, hit->event->fault->code);
    finding->summary = report_printf(attempt->report, "%s %s%s", ranks_text(attempt, place, devices->len),
                                     exception_text(attempt, hit),
                                     hit_is_job_error(hit) && finding->action == ACTION_FIX_JOB
                                         ? " This is an error in the job, not in the hardware."
                                         : "");
    finding_cite(attempt, finding, &(PlacedEvent){hit->event, first->device, hit->server, hit->time_us}, NULL);
    if (first->device && first->device->exit.event)
        finding_cite(attempt, finding, &first->device->exit, exit_text(attempt, first->device->exit.event->exit));
    EACH (Device, device, devices)
        if (device->exception != hit)
            finding_cite(attempt, finding, (PlacedEvent[]){hit_placed(device->exception)}, NULL);
    // Exits that came just before the line was read are its consequences too.
    if (first->since_us)
        attempt->fatal_us = earliest(attempt->fatal_us, first->since_us - 2 * TOO_CLOSE_US);
}

void rule_job_error(Attempt *attempt) {
    if (!attempt->mismatches->len)
        blame_first(attempt, list_raised(attempt, true));
}

// An error of CANN or of a library may pass on a fault elsewhere, so it counts only where nothing else is known.
void rule_any_exception(Attempt *attempt) {
    blame_first(attempt, list_raised(attempt, false));
}

static bool may_be_logged_by(const FaultHit *hit, const Device *device) {
    return hit->caught && hit->server == device->server &&
           (hit->device ? hit->device == device : hit->event->fault->console->rank < 0);
}

bool finding_add_logged_exception(Attempt *attempt, Finding *finding, const Device *device, int64_t left_us) {
    const FaultHit *last = NULL;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        if (may_be_logged_by(hit, device) && ABS(hit->time_us - left_us) <= HANDLER_US)
            last = hit;
    if (!last)
        return false;
    finding->summary = report_printf(attempt->report, "%s Just before, %s logged: %s", finding->summary,
                                     last->device ? "it" : "a process on its node", hit_exception(last));
    finding_cite(attempt, finding, (PlacedEvent[]){hit_placed(last)}, NULL);
    // The job did not get over it after all, so it is listed as a fault and not as a note.
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits)
        hit->caught &= hit->server != last->server || hit_exception(hit) != hit_exception(last);
    return true;
}
