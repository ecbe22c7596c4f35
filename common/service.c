#include "common/service.h"

#include <glib.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { STOP_DEADLINE_S = 10, FEEDS_PER_WATCHDOG_PERIOD = 4 };

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct {
    ServiceHooks hooks;
    uv_signal_t signals[G_N_ELEMENTS(handled_signals)];
    uv_timer_t watchdog;
} ServiceHandles;

static void release(uv_handle_t *handle) {
    g_rc_box_release(handle->data);
}

static void stop(ServiceHandles *service) {
    sd_notify(0, "STOPPING=1");
    alarm(STOP_DEADLINE_S);
    for (size_t i = 0; i < G_N_ELEMENTS(service->signals); i++)
        uv_close((uv_handle_t *)&service->signals[i], release);
    uv_close((uv_handle_t *)&service->watchdog, release);
    service->hooks.stop(service->hooks.user);
}

static void reload(ServiceHandles *service) {
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time());
    service->hooks.reload(service->hooks.user);
    sd_notify(0, "READY=1");
}

static void on_signal(uv_signal_t *handle, int number) {
    if (number == SIGHUP)
        reload(handle->data);
    else
        stop(handle->data);
}

static void feed_watchdog(uv_timer_t *timer) {
    const ServiceHandles *service = timer->data;
    if (!service->hooks.healthy || service->hooks.healthy(service->hooks.user))
        sd_notify(0, "WATCHDOG=1");
}

static void lift_file_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

void service_start(uv_loop_t *loop, const ServiceHooks *hooks) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    lift_file_limit();

    ServiceHandles *service = g_rc_box_new0(ServiceHandles);
    service->hooks = *hooks;
    uv_timer_init(loop, &service->watchdog);
    service->watchdog.data = service;
    for (size_t i = 0; i < G_N_ELEMENTS(service->signals); i++) {
        uv_signal_init(loop, &service->signals[i]);
        service->signals[i].data = g_rc_box_acquire(service);
        uv_signal_start(&service->signals[i], on_signal, handled_signals[i]);
    }
    uint64_t period_us = 0;
    if (sd_watchdog_enabled(0, &period_us) > 0)
        uv_timer_start(&service->watchdog, feed_watchdog, 0, MAX(period_us / 1000 / FEEDS_PER_WATCHDOG_PERIOD, 1));
    sd_notify(0, "READY=1");
}
