// How the processes of an attempt ended.
#include <signal.h>

#include "aggregator/diagnose/scene/scene.h"
#include "common/each.h"

// Launchers stop a job node by node, and kill what has not left after a grace period.
#define STOP_WAVE_US (60 * US_PER_S)
#define TOGETHER_US (3 * US_PER_S)

int exit_signal(const Fd__ProcessExit *exit) {
    // Shells and Python report a signal that they passed on as 128 plus its number.
    return exit->signal ? exit->signal : exit->status > 128 && exit->status < 128 + NSIG ? exit->status - 128 : 0;
}

bool is_request_to_stop(int signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

const Sighting *scene_first_failed_exit(const Scene *scene) {
    const Sighting *first = NULL;
    EACH (const Device, device, scene->devices) {
        if (!device->life || !device->exit.event)
            continue;
        const Fd__ProcessExit *exit = device->exit.event->exit;
        bool clean = !exit->signal && (exit->status == 0 || (exit->status < 0 && device->life->destroyed_us));
        if (!clean && (!first || device->exit.time_us < first->time_us))
            first = &device->exit;
    }
    return first;
}

// The ranks were told to stop if the first to go did not go alone, and most followed it on the same signal.
int64_t scene_find_cancellation(const Scene *scene) {
    const Sighting *first = scene_first_failed_exit(scene);
    int signal = first ? exit_signal(first->event->exit) : 0;
    if (!is_request_to_stop(signal) && signal != SIGKILL)
        return 0;
    unsigned together = 0, in_wave = 0;
    EACH (const Device, device, scene->devices) {
        if (!device->exit.event)
            continue;
        int64_t after_us = device->exit.time_us - first->time_us;
        together += after_us <= TOGETHER_US && exit_signal(device->exit.event->exit) == signal;
        in_wave += after_us <= STOP_WAVE_US;
    }
    bool alone = together == 1 && scene->rank_count > 1;
    bool killed_one = signal == SIGKILL && scene->rank_count == 1;
    unsigned stopped = signal == SIGKILL ? together : in_wave;
    return !alone && !killed_one && stopped * 2 > scene->rank_count ? first->time_us : 0;
}

// Every rank left in good order, or every rank that can still be heard. Collected logs have only the destroy lines,
// which follow failures too.
bool scene_ended_cleanly(const Scene *scene) {
    unsigned clean = 0;
    EACH (const Device, device, scene->devices) {
        if (!device->life || (!device->life->memberships && scene->world) || device->server->silent.event)
            continue;
        bool exited_well = device->exit.event && device->exit.event->exit->status == 0;
        if (!exited_well && (!device->life->destroyed_us || device->wait.event || device->own_error.event))
            return false;
        clean++;
    }
    return clean && !scene_first_failed_exit(scene);
}

int64_t scene_first_to_close(const Scene *scene) {
    int64_t first_us = 0;
    EACH_IN_ARRAY (Rank, rank, scene->ranks) {
        if (rank->life->memberships && !rank->life->destroyed_us)
            return 0;
        first_us = earliest(first_us, node_time(rank->device->server->node, rank->life->destroyed_us));
    }
    return first_us;
}
