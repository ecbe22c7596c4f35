// How the processes of an attempt ended, and how long they would wait.
#include "aggregator/diagnose/attempt/attempt.h"

#include <signal.h>

#include "common/each.h"

int exit_signal(const Fd__ProcessExit *exit) {
    // Shells and Python report a signal that they passed on as 128 plus its number.
    return exit->signal ? exit->signal : exit->status > 128 && exit->status < 128 + NSIG ? exit->status - 128 : 0;
}

bool is_request_to_stop(int signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

bool device_has_failed_exit(const Device *device) {
    const Fd__ProcessExit *exit = device->run && device->exit.event ? device->exit.event->exit : NULL;
    return exit && (exit->signal || exit->status > 0 ||
                    (exit->status < 0 && !device->run->destroyed_us && !device->may_have_finished));
}

int64_t device_closed_us(const Device *device) {
    return device->run ? node_time(device->server->node, device->run->destroyed_us) : 0;
}

const PlacedEvent *attempt_first_failed_exit(const Attempt *attempt) {
    const PlacedEvent *first = NULL;
    EACH (const Device, device, attempt->devices)
        if (device_has_failed_exit(device) && (!first || device->exit.time_us < first->time_us))
            first = &device->exit;
    return first;
}

// A line without a time gets that of the next, so one with the time of the stop came before it.
bool attempt_was_stopping(const Attempt *attempt, int64_t time_us) {
    return attempt->stop_us && time_us > attempt->stop_us && time_us - attempt->stop_us <= STOP_WAVE_US;
}

static bool most_left_after(const Attempt *attempt, int64_t time_us) {
    unsigned in_wave = 0;
    EACH (const Device, device, attempt->devices)
        in_wave += device->exit.event && device->exit.time_us - time_us <= STOP_WAVE_US;
    return in_wave * 2 > attempt->rank_count;
}

// The ranks were told to stop if their launcher was, or if the first to go did not go alone; and most followed. A
// launcher that reports a rank's end as a failure did not ask for it.
int64_t attempt_find_cancellation(const Attempt *attempt) {
    const PlacedEvent *first = attempt_first_failed_exit(attempt);
    if (first && attempt_was_stopping(attempt, first->time_us) && most_left_after(attempt, attempt->stop_us))
        return attempt->stop_us;
    int signal = first ? exit_signal(first->event->exit) : 0;
    if (!is_request_to_stop(signal) && signal != SIGKILL)
        return 0;
    unsigned together = 0;
    EACH (const Device, device, attempt->devices)
        together += device->exit.event && device->exit.time_us - first->time_us <= SAME_SIGNAL_US &&
                    exit_signal(device->exit.event->exit) == signal;
    if (signal == SIGKILL)
        return together > 1 && together * 2 > attempt->rank_count ? first->time_us : 0;
    bool alone = attempt->rank_count > 1 && (together == 1 || (first->device->launcher_report && !attempt->stop_us));
    return !alone && most_left_after(attempt, first->time_us) ? first->time_us : 0;
}

// Every rank left in good order, or every rank that can still be heard. Collected logs have only the destroy lines,
// which follow failures too.
bool attempt_ended_cleanly(const Attempt *attempt) {
    unsigned clean = 0;
    EACH (const Device, device, attempt->devices) {
        if (!device->run || (!device->run->memberships && attempt->world) || device->server->silent.event)
            continue;
        bool exited_well = device->exit.event && device->exit.event->exit->status == 0;
        if (!exited_well &&
            (!device->run->destroyed_us || attempt->launcher_failed || device->wait.event || device->own_error.event))
            return false;
        clean++;
    }
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        if (hit->fatal)
            return false;
    return clean && !attempt_first_failed_exit(attempt);
}

bool attempt_has_exited_well(const Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (device->run && !(device->exit.event && device->exit.event->exit->status == 0))
            return false;
    unsigned size = attempt_world_size(attempt);
    return attempt->rank_count && attempt->rank_count >= size && (size || !attempt->has_store_loss);
}

int64_t attempt_first_to_close(const Attempt *attempt) {
    int64_t first_us = 0;
    EACH_IN_ARRAY (Rank, rank, attempt->ranks) {
        if (rank->run->memberships && !rank->run->destroyed_us)
            return 0;
        first_us = earliest(first_us, node_time(rank->device->server->node, rank->run->destroyed_us));
    }
    return first_us;
}

bool attempt_has_stopped(const Attempt *attempt) {
    return attempt->running ? attempt_first_failed_exit(attempt) != NULL : !attempt->ended_cleanly;
}

int64_t timeout_of(const ProcessRun *run, const Fd__Wait *wait, bool *known) {
    bool executing = wait->kind >= FD__WAIT__KIND__TASK;
    int64_t timeout_us = wait->timeout_s > 0 ? wait->timeout_s * US_PER_S : executing ? run->exec_us : run->connect_us;
    if (known)
        *known = timeout_us >= 0;
    return timeout_us >= 0 ? timeout_us : executing ? DEFAULT_EXEC_US : DEFAULT_CONNECT_US;
}

bool attempt_too_early(const Attempt *attempt, int64_t time_us, int64_t delay_us, int64_t *recheck_us) {
    if (!attempt->running || attempt->now_us >= time_us + delay_us)
        return false;
    *recheck_us = earliest(*recheck_us, time_us + delay_us);
    return true;
}

// HCCL prints no line when a stuck rank recovers, so this is how the STUCK of a checkpoint expires. With
// HCCL_EXEC_TIMEOUT=0 it never does.
bool attempt_outlived(const Attempt *attempt, int64_t time_us, int64_t *recheck_us) {
    if (!time_us || !attempt->longest_timeout_us)
        return false;
    if (attempt->gave_up_us)
        return time_us < (attempt->wait_began_known ? attempt->wait_began_us
                                                    : attempt->gave_up_us - attempt->longest_timeout_us) -
                             TRAINING_STEP_US;
    if (attempt->running)
        return !attempt_too_early(attempt, time_us, attempt->longest_timeout_us + TRAINING_STEP_US, recheck_us);
    return attempt->end_us > time_us + attempt->longest_timeout_us + TRAINING_STEP_US;
}
