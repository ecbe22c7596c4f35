// Processes that ended, or did not come back from a restart, while the rest of the job lived on.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

static bool same_outcome(const PlacedEvent *a, const PlacedEvent *b) {
    return a->event->exit->signal == b->event->exit->signal && a->event->exit->status == b->event->exit->status;
}

// Nobody watched it, so it is dated when it was noticed.
static bool is_unwatched(const PlacedEvent *exit) {
    return !exit->event->exit->signal && exit->event->exit->status < 0;
}

static GPtrArray *exits_like(const Attempt *attempt, const PlacedEvent *first, int64_t within_us, Pool *pool) {
    GPtrArray *devices = pool_list(pool);
    EACH (Device, device, attempt->devices)
        if (device->exit.event && same_outcome(&device->exit, first) && !is_victim(device) &&
            device->exit.time_us >= first->time_us && device->exit.time_us - first->time_us <= within_us)
            g_ptr_array_add(devices, device);
    return devices;
}

// Python exits with 1 after any exception, also one about a peer. Where no console says which it was, the first to
// exit is in doubt if another rank had begun to leave by then, or left the same way just after.
static bool may_be_a_silent_victim(const Attempt *attempt, const PlacedEvent *exit) {
    const FaultHit *exception = exit->device->exception;
    if (exception && event_says(exception->event, SAYS_PEER_CALL))
        return true;
    if (exit->event->exit->status != 1 || exception || exit->device->own_error.event)
        return false;
    EACH (const Device, device, attempt->devices) {
        int64_t leaving_us = earliest(device_closed_us(device), device->exit.time_us);
        bool left_alike = device->exit.event && same_outcome(&device->exit, exit) &&
                          device->exit.time_us - exit->time_us < OTHER_EXITS_US;
        if (device != exit->device && !is_victim(device) &&
            (left_alike || (leaving_us && leaving_us < earliest(device_closed_us(exit->device), exit->time_us))))
            return true;
    }
    return false;
}

static Candidate candidate_of(Basis basis, const Fd__ProcessExit *exit, int64_t time_us) {
    int signal = exit_signal(exit);
    Candidate candidate = {
        basis,
        "exited",
        VERDICT_CONFIRMED,
        ACTION_RESTART_JOB,
        .since_us = time_us,
        .advice = N_("Restart the job. The logs cannot tell who sent the signal: look in `dmesg -T` on that "
                     "node for the OOM killer, and at the scheduler's events."),
        .by_server = true};
    if (is_crash(signal) || (!signal && exit->status > 0)) {
        candidate.action = ACTION_FIX_JOB;
        candidate.advice = N_("Read the end of that rank's console output, and its core dump if there is one.");
    } else if (!signal) {
        candidate.state = VERDICT_SUSPECTED;
        candidate.action = ACTION_INVESTIGATE;
        candidate.advice = N_("Read the end of that rank's console output, and `dmesg -T`.");
    }
    return candidate;
}

static void describe_exit(Candidates *out, Candidate *found, const PlacedEvent *first, bool by_itself) {
    const FaultHit *exception = first->device->exception;
    Place place = first->device->place;
    if (exception) {
        found->code = exception->event->fault->code;
        found->action = exception_action(exception);
        found->advice = exception_advice(out->pool, exception);
        candidate_says_of_rank(out, found, place, "%s", fault_text(out->pool, exception));
        candidate_cite_hit(found, exception);
        return;
    }
    found->has_no_known_cause = true;
    const char *how = exit_text(out->pool, first->event->exit);
    // Ranks that have not opened a device yet all have one name.
    if (place.device < 0 && place.rank >= 0)
        candidate_says_of_rank(out, found, place, "%s while the other ranks were still running.", how);
    else
        candidate_says(out, found, "%s while the other ranks were still running.", how);
    if (by_itself)
        candidate_quote_caught(out, found, first->device, first->time_us);
}

// Launchers stop their ranks when one has failed elsewhere, and that one may be among those that nobody heard.
static bool may_follow_unheard_rank(const GPtrArray *devices, int signal) {
    const Device *first = devices->len > 1 && is_request_to_stop(signal) ? devices->pdata[0] : NULL;
    const Membership *widest = first ? process_run_widest(first->run) : NULL;
    unsigned heard = 0;
    EACH (const Device, member, widest && widest->comm ? widest->comm->members : NULL)
        heard += member->run != NULL;
    return heard && (int)heard < widest->size;
}

// Ranks that were found gone may have left in any order, so all but one may be victims. A whole server is no such case.
static bool lack_an_order(const PlacedEvent *first, const GPtrArray *devices) {
    return first->event->exit->presumed && devices->len > 1 && !are_whole_server(devices);
}

static void report_unordered_exits(Candidates *out, const PlacedEvent *first, const GPtrArray *devices) {
    Candidate *found = candidate_add(out, candidate_of(BASIS_FIRST_EXIT, first->event->exit, first->time_us), NULL);
    found->state = VERDICT_UNDETERMINED;
    found->gives_way.to_any = true;
    found->held_until_us = first->time_us + FAILURE_WAVE_US;
    found->advice = N_("Run `fdctl diag` on the job's log files, or read its console output.");
    candidate_suspects(found, devices);
    candidate_says(out, found, "%u ranks ended unseen while the others were still running. Which was first is unknown.",
                   devices->len);
    EACH (const Device, device, devices)
        candidate_cite_exit(out, found, device);
}

// Whatever stops a whole job takes all the ranks of a server at once, so one that dies beside others died alone.
static int64_t hold_us(const PlacedEvent *first, const GPtrArray *devices) {
    int signal = exit_signal(first->event->exit);
    if (is_request_to_stop(signal) || devices->len > 1 || is_unwatched(first))
        return FAILURE_WAVE_US;
    return signal && first->server->ranks > 1 ? NEIGHBOURS_EXITS_US : OTHER_EXITS_US;
}

static void blame_first_exit(const Attempt *attempt, Candidates *out) {
    const PlacedEvent *first = first_own_exit(attempt);
    if (!first || attempt->rank_count < 2 || attempt->cancelled_us || first->device->wait.event ||
        first->device->kernel_waited || (attempt->gave_up_us && first->time_us > attempt->gave_up_us))
        return;
    int signal = exit_signal(first->event->exit);
    // A launcher that reports one rank's SIGTERM has sent the others' itself.
    bool is_passed_on = is_request_to_stop(signal) && first->device->launcher_report;
    const GPtrArray *devices = exits_like(attempt, first, is_passed_on ? 0 : SAME_EXIT_US, out->pool);
    bool by_itself = !signal || is_crash(signal);
    unsigned alike = by_itself ? exits_like(attempt, first, FAILURE_WAVE_US, out->pool)->len : devices->len;
    // Where all that are heard left alike, the others may have done so too.
    if (!is_minority(attempt, alike) || (by_itself && alike == attempt->rank_count) ||
        may_follow_unheard_rank(devices, signal))
        return;
    // A rank that was told of a broken link and left is that link's victim.
    if (by_itself && first_path_failure_us(attempt) <= first->time_us)
        return;
    if (lack_an_order(first, devices)) {
        report_unordered_exits(out, first, devices);
        return;
    }
    Candidate *found = candidate_add(out, candidate_of(BASIS_FIRST_EXIT, first->event->exit, first->time_us), devices);
    found->state = may_be_a_silent_victim(attempt, first) ? VERDICT_SUSPECTED : found->state;
    found->death_us = first->time_us;
    found->gives_way = (GivesWay){.to_any = is_unwatched(first),
                                  .to_blame_of = {first->device},
                                  .to_death_before_us = first->time_us - SAME_EXIT_US};
    found->held_until_us = first->time_us + hold_us(first, devices);
    describe_exit(out, found, first, by_itself);
    EACH (const Device, device, devices)
        candidate_cite_exit(out, found, device);
    candidate_cite(found, &first->device->own_error, NULL);
}

static void blame_reported_death(const Attempt *attempt, Candidates *out) {
    const FaultHit *first = first_reported_death(attempt);
    if (!first || (attempt->teardown_us && first->time_us > attempt->teardown_us))
        return;
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.signal = -first->event->fault->console->exit_code;
    Candidate *found = candidate_add_one(out, candidate_of(BASIS_REPORTED_DEATH, &exit, first->time_us), first->device);
    found->state = VERDICT_SUSPECTED;
    candidate_says(out, found, "%s, as its launcher reports.", exit_text(out->pool, &exit));
    candidate_cite_hit(found, first);
}

static void report_common_exit(const Attempt *attempt, Candidates *out) {
    const PlacedEvent *first = attempt_first_failed_exit(attempt);
    if (!first || attempt->cancelled_us || is_unwatched(first))
        return;
    Candidate *found = candidate_add(out, candidate_of(BASIS_COMMON_EXIT, first->event->exit, first->time_us), NULL);
    found->reason = "failed-together";
    found->state = VERDICT_UNDETERMINED;
    found->advice = N_("Read the end of the job's console output.");
    candidate_says(out, found,
                   attempt->rank_count > 1 ? N_("The ranks %s, and nothing points to a device.")
                                           : N_("The process %s, and nothing points to a device."),
                   exit_text(out->pool, first->event->exit));
    candidate_cite_exit(out, found, first->device);
}

// The others cannot make their communicators again without it.
static void blame_failed_restart(const Attempt *attempt, Candidates *out) {
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    bool has_failed = false;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        has_failed |= rank->device->first_error.event || rank->device->wait.event;
        if (rank->run->restarted && !rank->run->has_identity && rank->run == rank->device->run)
            g_ptr_array_add(devices, rank->device);
    }
    if (!devices->len || !has_failed || !attempt->world || !is_minority(attempt, devices->len))
        return;
    Candidate candidate = {BASIS_FAILED_RESTART,
                           "restart-failed",
                           VERDICT_SUSPECTED,
                           ACTION_INVESTIGATE,
                           .since_us = attempt->start_us,
                           .advice = N_("Read that process's console output from the restart on.")};
    Candidate *found = candidate_add(out, candidate, devices);
    candidate_says(out, found, "restarted but never joined a communicator again.");
    EACH (const Device, device, devices)
        candidate_cite(found, &device->first_error, NULL);
}

void rule_exits(const Attempt *attempt, Candidates *out) {
    blame_first_exit(attempt, out);
    blame_reported_death(attempt, out);
    blame_failed_restart(attempt, out);
    report_common_exit(attempt, out);
}
