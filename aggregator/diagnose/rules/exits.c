// Processes that ended, and nodes that went silent, while the rest of the job lived on.
#include <signal.h>

#include "aggregator/diagnose/rules/rules.h"

static bool same_outcome(const PlacedEvent *a, const PlacedEvent *b) {
    return a->event->exit->signal == b->event->exit->signal && a->event->exit->status == b->event->exit->status;
}

static GPtrArray *exits_like(Attempt *attempt, const PlacedEvent *first, int64_t within_us) {
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (Device, device, attempt->devices)
        if (device->exit.event && same_outcome(&device->exit, first) && !is_victim(device) &&
            device->exit.time_us >= first->time_us && device->exit.time_us - first->time_us <= within_us)
            g_ptr_array_add(devices, device);
    return devices;
}

static bool is_crash(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT;
}

// A large process takes longer to die than its victims take to leave. But after their exits, a launcher stops the
// rest, and a victim whose console is not read leaves as they did.
static bool may_have_caused(const PlacedEvent *exit, const PlacedEvent *first_victim) {
    int signal = exit_signal(exit->event->exit);
    if (exit->time_us <= first_victim->time_us)
        return true;
    return exit->time_us - first_victim->time_us < FAILURE_WAVE_US && !is_request_to_stop(signal) &&
           signal != SIGABRT && (signal || exit->event->exit->status > 1);
}

const PlacedEvent *first_own_exit(const Attempt *attempt) {
    const PlacedEvent *first = attempt_first_failed_exit(attempt), *own = NULL;
    EACH (const Device, device, attempt->devices)
        if (device_has_failed_exit(device) && !is_victim(device) && may_have_caused(&device->exit, first) &&
            (!own || device->exit.time_us < own->time_us))
            own = &device->exit;
    return own;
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
                          device->exit.time_us - exit->time_us < EXIT_NEWS_US;
        if (device != exit->device && !is_victim(device) &&
            (left_alike || (leaving_us && leaving_us < earliest(device_closed_us(exit->device), exit->time_us))))
            return true;
    }
    return false;
}

static Charge charge_for_exit(const Fd__ProcessExit *exit, int64_t time_us) {
    int signal = exit_signal(exit);
    Charge charge = {"exited",
                     VERDICT_CONFIRMED,
                     ACTION_RESTART_JOB,
                     .since_us = time_us,
                     .by_server = true,
                     .advice = "Restart the job. The logs cannot tell who sent the signal: look in `dmesg -T` on that "
                               "node for the OOM killer, and at the scheduler's events."};
    if (is_crash(signal) || (!signal && exit->status > 0)) {
        charge.action = ACTION_FIX_JOB;
        charge.advice = "Read the end of that rank's console output, and its core dump if there is one.";
    } else if (!signal) {
        charge.state = VERDICT_SUSPECTED;
        charge.action = ACTION_INVESTIGATE;
        charge.advice = "Read the end of that rank's console output, and `dmesg -T` on its node.";
    }
    return charge;
}

// An exit that nobody watched is dated when it was noticed, so it cannot be put before any other cause.
static bool may_be_a_consequence(const Attempt *attempt, const PlacedEvent *exit) {
    bool is_unwatched = !exit->event->exit->signal && exit->event->exit->status < 0;
    return attempt->cancelled_us || exit->device->wait.event || (is_unwatched && attempt->report->findings->len) ||
           (attempt->gave_up_us && exit->time_us > attempt->gave_up_us) ||
           (attempt->fatal_us && exit->time_us > attempt->fatal_us + SAME_EXIT_US);
}

static void say_exit(Attempt *attempt, Finding *finding, const PlacedEvent *first, unsigned ranks) {
    const char *how = pool_printf(attempt->pool, "%s while the other ranks were still running.",
                                  exit_text(attempt, first->event->exit));
    Place place = first->device->place;
    // Ranks that have not opened a device yet all have one name.
    if (place.device < 0 && place.rank >= 0)
        finding->summary = report_printf(attempt->report, "%s %s", ranks_text(attempt, place, ranks), how);
    else
        finding_says(attempt, finding, "%s", how);
}

void rule_process_exit(Attempt *attempt) {
    const PlacedEvent *first = first_own_exit(attempt);
    if (!first || first->device->blamed || may_be_a_consequence(attempt, first))
        return;
    int signal = exit_signal(first->event->exit);
    // A launcher that reports one rank's SIGTERM has sent the others' itself.
    bool is_passed_on = is_request_to_stop(signal) && first->device->launcher_report;
    GPtrArray *devices = exits_like(attempt, first, is_passed_on ? 0 : SAME_EXIT_US);
    bool by_itself = !signal || is_crash(signal);
    if (!is_minority(attempt, by_itself ? exits_like(attempt, first, FAILURE_WAVE_US)->len : devices->len) ||
        attempt->rank_count < 2)
        return;
    // A rank that was told of a broken link and left is that link's victim.
    if (by_itself && network_failed_by(attempt, first->time_us))
        return;
    Charge charge = charge_for_exit(first->event->exit, first->time_us);
    const FaultHit *exception = first->device->exception;
    charge.state = may_be_a_silent_victim(attempt, first) ? VERDICT_SUSPECTED : charge.state;
    charge.advice = exception ? exception_advice(attempt, exception) : charge.advice;
    bool may_be_a_wave = is_request_to_stop(signal) || devices->len > 1 || (!signal && first->event->exit->status < 0);
    charge.tentative = attempt_too_early(attempt, first->time_us, may_be_a_wave ? FAILURE_WAVE_US : EXIT_NEWS_US,
                                         &attempt->recheck_us);
    Finding *finding = finding_add(attempt, charge, devices);
    if (exception) {
        finding->summary =
            report_printf(attempt->report, "%s %s", ranks_text(attempt, first->device->place, devices->len),
                          exception_text(attempt, exception));
        finding->code = report_keep(attempt->report, exception->event->fault->code);
        finding->action = exception_action(exception);
        finding_cite(attempt, finding, (PlacedEvent[]){hit_placed(exception)}, NULL);
    } else {
        say_exit(attempt, finding, first, devices->len);
        if (by_itself)
            finding_add_logged_exception(attempt, finding, first->device, first->time_us);
    }
    EACH (const Device, device, devices)
        finding_cite(attempt, finding, &device->exit, exit_text(attempt, device->exit.event->exit));
    finding_cite(attempt, finding, &first->device->own_error, NULL);
    attempt->fatal_us = earliest(attempt->fatal_us, first->time_us);
}

const FaultHit *first_reported_death(const Attempt *attempt) {
    const FaultHit *first = NULL;
    EACH (const Device, device, attempt->devices) {
        const FaultHit *report = device->launcher_report;
        int signal = report ? -report->event->fault->console->exit_code : 0;
        bool is_sudden = signal == SIGKILL || (is_crash(signal) && signal != SIGABRT);
        if (is_sudden && device->run && !device->run->start && !is_victim(device) && !device->wait.event &&
            (!first || report < first))
            first = report;
    }
    return first;
}

void rule_reported_death(Attempt *attempt) {
    const FaultHit *first = first_reported_death(attempt);
    if (!first || (attempt->teardown_us && first->time_us > attempt->teardown_us))
        return;
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.signal = -first->event->fault->console->exit_code;
    Charge charge = charge_for_exit(&exit, first->time_us);
    charge.state = VERDICT_SUSPECTED;
    Finding *finding = finding_add_one(attempt, charge, first->device);
    finding_says(attempt, finding, "%s, as its launcher reports.", exit_text(attempt, &exit));
    finding_cite(attempt, finding, (PlacedEvent[]){hit_placed(first)}, NULL);
}

void rule_common_exit(Attempt *attempt) {
    const PlacedEvent *first = attempt_first_failed_exit(attempt);
    if (!first || attempt->cancelled_us || (!first->event->exit->signal && first->event->exit->status < 0))
        return;
    Charge charge = charge_for_exit(first->event->exit, first->time_us);
    charge.reason = "failed-together";
    charge.state = VERDICT_UNDETERMINED;
    charge.advice = "Read the end of the job's console output.";
    Finding *finding = finding_add(attempt, charge, NULL);
    finding_says(attempt, finding, "%s %s, and nothing points to a device.",
                 attempt->rank_count > 1 ? "The ranks" : "The process", exit_text(attempt, first->event->exit));
    finding_cite(attempt, finding, first, exit_text(attempt, first->event->exit));
}

typedef struct {
    bool has_live_rank, is_missed, is_heard;
} Silence;

// What the other nodes' logs say about a silent one. If only its agent died, its ranks are heard from later.
static void weigh_silences(const Attempt *attempt, GHashTable *silences) {
    EACH (const Device, device, attempt->devices) {
        Silence *silence = g_hash_table_lookup(silences, device->server);
        if (silence && device->run) {
            silence->has_live_rank |= !device->exit.event;
            silence->is_heard |= device->alive_us > device->server->silent.time_us + FAILURE_WAVE_US;
        }
    }
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures) {
        Silence *silence = g_hash_table_lookup(silences, failure->to->server);
        if (silence && failure->stands)
            silence->is_missed = true;
    }
}

void rule_silent_node(Attempt *attempt) {
    GHashTable *silences = pool_table(attempt->pool);
    unsigned silent_ranks = 0;
    EACH (Server, server, attempt->servers) {
        if (server->silent.event) {
            g_hash_table_insert(silences, server, POOL_NEW(attempt->pool, Silence));
            silent_ranks += server->ranks;
        }
    }
    // When most nodes fall silent together, it is the way to the aggregator that failed.
    if (!silent_ranks || (spans_servers(attempt) && !is_minority(attempt, silent_ranks)))
        return;
    weigh_silences(attempt, silences);
    int64_t other_cause_us = earliest(attempt->fatal_us, attempt->teardown_us);
    bool has_other_cause = attempt->report->findings->len;
    EACH (Server, server, attempt->servers) {
        const Silence *silence = g_hash_table_lookup(silences, server);
        int64_t since_us = server->silent.time_us;
        if (!silence || !silence->has_live_rank || silence->is_heard)
            continue;
        if (!silence->is_missed &&
            (has_other_cause || attempt->cancelled_us || attempt_outlived(attempt, since_us, &attempt->recheck_us) ||
             (other_cause_us && since_us > other_cause_us)))
            continue;
        Charge charge = {
            "node-silent", silence->is_missed ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
            silence->is_missed ? ACTION_DRAIN_NODE : ACTION_INVESTIGATE, .since_us = since_us,
            .advice =
                "Check the server's power and console through its BMC, and `systemctl status fd-agent` if it is up."};
        Finding *finding = finding_add_server(attempt, charge, server);
        finding_says(attempt, finding, "went silent during the job%s.",
                     silence->is_missed ? ", and its peers lost contact with it"
                                        : "; it may be only its agent that stopped");
        finding_cite(attempt, finding, &server->silent, "last heard from");
        attempt->fatal_us = silence->is_missed ? earliest(attempt->fatal_us, since_us) : attempt->fatal_us;
    }
}
