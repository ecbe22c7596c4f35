// How the processes of an attempt ended.
#include <signal.h>

#include "aggregator/diagnose/scene/scene.h"
#include "common/each.h"

#define TOGETHER_US (3 * US_PER_S)

int exit_signal(const Fd__ProcessExit *exit) {
    // Shells and Python report a signal that they passed on as 128 plus its number.
    return exit->signal ? exit->signal : exit->status > 128 && exit->status < 128 + NSIG ? exit->status - 128 : 0;
}

bool is_request_to_stop(int signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

bool device_has_failed_exit(const Device *device) {
    const Fd__ProcessExit *exit = device->life && device->exit.event ? device->exit.event->exit : NULL;
    return exit && (exit->signal || exit->status > 0 || (exit->status < 0 && !device->life->destroyed_us));
}

int64_t device_closed_us(const Device *device) {
    return device->life ? node_time(device->server->node, device->life->destroyed_us) : 0;
}

const Sighting *scene_first_failed_exit(const Scene *scene) {
    const Sighting *first = NULL;
    EACH (const Device, device, scene->devices)
        if (device_has_failed_exit(device) && (!first || device->exit.time_us < first->time_us))
            first = &device->exit;
    return first;
}

// A line without a time gets that of the next, so one with the time of the stop came before it.
bool scene_was_stopping(const Scene *scene, int64_t time_us) {
    return scene->stop_us && time_us > scene->stop_us && time_us - scene->stop_us <= STOP_WAVE_US;
}

static bool most_left_after(const Scene *scene, int64_t time_us) {
    unsigned in_wave = 0;
    EACH (const Device, device, scene->devices)
        in_wave += device->exit.event && device->exit.time_us - time_us <= STOP_WAVE_US;
    return in_wave * 2 > scene->rank_count;
}

// The ranks were told to stop if their launcher was, or if the first to go did not go alone; and most followed. A
// launcher that reports a rank's end as a failure did not ask for it.
int64_t scene_find_cancellation(const Scene *scene) {
    const Sighting *first = scene_first_failed_exit(scene);
    if (first && scene_was_stopping(scene, first->time_us) && most_left_after(scene, scene->stop_us))
        return scene->stop_us;
    int signal = first ? exit_signal(first->event->exit) : 0;
    if (!is_request_to_stop(signal) && signal != SIGKILL)
        return 0;
    unsigned together = 0;
    EACH (const Device, device, scene->devices)
        together += device->exit.event && device->exit.time_us - first->time_us <= TOGETHER_US &&
                    exit_signal(device->exit.event->exit) == signal;
    if (signal == SIGKILL)
        return together > 1 && together * 2 > scene->rank_count ? first->time_us : 0;
    bool alone = scene->rank_count > 1 && (together == 1 || (first->device->launcher_report && !scene->stop_us));
    return !alone && most_left_after(scene, first->time_us) ? first->time_us : 0;
}

// Every rank left in good order, or every rank that can still be heard. Collected logs have only the destroy lines,
// which follow failures too.
bool scene_ended_cleanly(const Scene *scene) {
    unsigned clean = 0;
    EACH (const Device, device, scene->devices) {
        if (!device->life || (!device->life->memberships && scene->world) || device->server->silent.event)
            continue;
        bool exited_well = device->exit.event && device->exit.event->exit->status == 0;
        if (!exited_well &&
            (!device->life->destroyed_us || scene->launcher_failed || device->wait.event || device->own_error.event))
            return false;
        clean++;
    }
    EACH_IN_ARRAY (const FaultHit, hit, scene->hits)
        if (hit->fatal)
            return false;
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

bool scene_has_stopped(const Scene *scene) {
    return scene->running ? scene_first_failed_exit(scene) != NULL : !scene->ended_cleanly;
}
