// A daemon's life under systemd or a shell: readiness, the watchdog, and signals.
#pragma once

#include <stdbool.h>
#include <uv.h>

typedef struct {
    // On the first SIGTERM or SIGINT. It closes the daemon's handles, so that uv_run returns. A second such signal, or
    // a stop that takes over ten seconds, kills the process.
    void (*stop)(void *user);
    // On SIGHUP.
    void (*reload)(void *user);
    // The watchdog is fed only while this holds. May be NULL.
    bool (*healthy)(void *user);
    void *user;
} ServiceHooks;

// Takes over the signals, ignores SIGPIPE and SIGXFSZ, lifts the soft limit on open files and tells systemd that the
// daemon is ready. The service closes its handles and frees itself when it stops.
void service_start(uv_loop_t *loop, const ServiceHooks *hooks);
