#include "agent/collect/devices/dcmi_session.h"

#include <unistd.h>

#include "common/each.h"
#include "common/handle.h"
#include "common/log.h"

enum {
    FIRST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 300 * 1000,
    // A child that served this long without trouble shows that the earlier trouble is over.
    STEADY_MS = 2 * LONGEST_PAUSE_MS,
    // A killed child that is stuck in the driver keeps its place among the host's 64 subscribers, which the device
    // plugin and others need too.
    MOST_CHILDREN = 4,
};

struct DcmiSession {
    char *path;
    double deadline_s;
    DcmiSessionHooks hooks;
    GPtrArray *children;             // all that have not gone
    DcmiProcess *serving, *starting; // either may be NULL
    uv_timer_t *timer;               // the deadline of the starting child, else the time of the next start
    uint64_t pause_ms, opened_ms;
};

static void start_child(uv_timer_t *timer);

void dcmi_session_renew(DcmiSession *session, uint64_t least_delay_ms) {
    if (session->starting)
        return;
    if (session->opened_ms && uv_now(session->timer->loop) - session->opened_ms > STEADY_MS)
        session->pause_ms = 0;
    session->opened_ms = 0;
    timer_hasten(session->timer, start_child, MAX(MAX(session->pause_ms, FIRST_PAUSE_MS), least_delay_ms));
}

static void fail_start(DcmiSession *session, const char *how) {
    g_clear_pointer(&session->starting, dcmi_process_kill);
    uv_timer_stop(session->timer);
    dcmi_session_renew(session, 0);
    g_autofree char *reason = how ? g_strconcat(DCMI_LIBRARY_NAME " ", how, NULL) : NULL;
    if (!session->serving)
        session->hooks.closed(reason, session->hooks.user);
    else if (reason)
        log_warning("in a new process, %s; the old one stays", reason);
}

static void finish_start(DcmiSession *session, const DcmiAnswer *devices) {
    if (devices->status != DCMI_OK) {
        g_autofree char *failure = dcmi_answer_failure(devices);
        g_autofree char *how = g_strconcat("did not start: ", failure, NULL);
        fail_start(session, devices->status == DCMI_UNSUPPORTED ? NULL : how);
        return;
    }
    uv_timer_stop(session->timer);
    g_clear_pointer(&session->serving, dcmi_process_kill);
    session->serving = g_steal_pointer(&session->starting);
    session->opened_ms = uv_now(session->timer->loop);
    log_info("%s lists %d devices", session->path, devices->devices.count);
    session->hooks.opened(devices, session->hooks.user);
}

static void on_answer(DcmiProcess *child, const DcmiAnswer *answer, void *user) {
    DcmiSession *session = user;
    if (child == session->starting)
        finish_start(session, answer);
    else
        session->hooks.answered(answer, session->hooks.user);
}

static void on_child_ended(DcmiProcess *child, const char *how, void *user) {
    DcmiSession *session = user;
    g_ptr_array_remove(session->children, child);
    if (child == session->starting) {
        session->starting = NULL;
        fail_start(session, how);
    } else if (child == session->serving) {
        session->serving = NULL;
        dcmi_session_renew(session, 0);
        g_autofree char *reason = g_strconcat(DCMI_LIBRARY_NAME " ", how, NULL);
        session->hooks.closed(reason, session->hooks.user);
    }
}

static void on_start_deadline(uv_timer_t *timer) {
    DcmiSession *session = timer->data;
    g_autofree char *how = g_strdup_printf("did not list the devices within %g s", session->deadline_s);
    fail_start(session, how);
}

static void start_child(uv_timer_t *timer) {
    DcmiSession *session = timer->data;
    session->pause_ms = CLAMP(2 * session->pause_ms, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    if (access(session->path, F_OK) != 0) {
        fail_start(session, NULL);
        return;
    }
    if (session->children->len >= MOST_CHILDREN) {
        fail_start(session, "is not started again while its killed processes are stuck in the driver");
        return;
    }
    g_autoptr(GError) error = NULL;
    session->starting =
        dcmi_process_start(timer->loop, session->path, (DcmiCallbacks){on_answer, on_child_ended, session}, &error);
    if (!session->starting) {
        g_autofree char *how = g_strconcat("did not start: ", error->message, NULL);
        fail_start(session, how);
        return;
    }
    g_ptr_array_add(session->children, session->starting);
    uv_update_time(timer->loop);
    uv_timer_start(timer, on_start_deadline, (uint64_t)(session->deadline_s * 1000), 0);
}

DcmiSession *dcmi_session_start(uv_loop_t *loop, const char *library_path, double deadline_s, DcmiSessionHooks hooks) {
    DcmiSession *session = g_new(DcmiSession, 1);
    *session = (DcmiSession){
        .path = g_strdup(library_path),
        .deadline_s = deadline_s,
        .hooks = hooks,
        .children = g_ptr_array_new(),
        .timer = timer_new(loop, session),
    };
    uv_timer_start(session->timer, start_child, 0, 0);
    return session;
}

void dcmi_session_stop(DcmiSession *session) {
    EACH (DcmiProcess, child, session->children)
        dcmi_process_abandon(child);
    g_ptr_array_unref(session->children);
    handle_close(session->timer);
    g_free(session->path);
    g_free(session);
}

void dcmi_session_ask(DcmiSession *session, DcmiQuestion question) {
    dcmi_process_ask(session->serving, question);
}
