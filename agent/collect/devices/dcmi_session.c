#include "agent/collect/devices/dcmi_session.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/child/child.h"
#include "agent/collect/devices/dcmi_child.h"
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
    // So that a storm of events leaves the loop time for the logs.
    MOST_ANSWERS_AT_ONCE = 256,
};

// The agent's end of one child.
typedef struct {
    ChildProcess child;
    DcmiSession *session;
    int socket;
    uv_poll_t *readable; // NULL once the child is killed
} DcmiProcess;

struct DcmiSession {
    char *path;
    double deadline_s;
    DcmiSessionHooks hooks;
    GPtrArray *children;             // all that have not gone
    DcmiProcess *serving, *starting; // either may be NULL
    uv_timer_t *timer;               // the deadline of the starting child, else the time of the next start
    uint64_t pause_ms, opened_ms;
};

static void kill_process(DcmiProcess *process) {
    child_kill(&process->child);
    if (!process->readable)
        return;
    handle_close(g_steal_pointer(&process->readable));
    close(process->socket);
}

// Does not wait for the child.
static void process_free(void *data) {
    DcmiProcess *process = data;
    kill_process(process);
    handle_close(process->child.exit_signal);
    g_free(process);
}

// A question to a child that has died is dropped.
static void ask(const DcmiProcess *process, DcmiQuestion question) {
    if (process->readable)
        send(process->socket, &question, sizeof question, MSG_DONTWAIT | MSG_NOSIGNAL);
}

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
    g_clear_pointer(&session->starting, kill_process);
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
    g_clear_pointer(&session->serving, kill_process);
    session->serving = g_steal_pointer(&session->starting);
    session->opened_ms = uv_now(session->timer->loop);
    log_info("%s lists %d devices", session->path, devices->devices.count);
    session->hooks.opened(devices, session->hooks.user);
}

// The library shares the child's memory, and may have overwritten what is used as an index here.
static bool is_well_formed(const DcmiAnswer *answer) {
    DcmiQuestion question = answer->question;
    return question.topic > DCMI_NO_TOPIC && question.topic < DCMI_TOPICS && question.device >= -1 &&
           question.device < NODE_DEVICES;
}

static void receive_answers(DcmiProcess *process) {
    DcmiSession *session = process->session;
    for (int i = 0; i < MOST_ANSWERS_AT_ONCE && process->readable; i++) {
        DcmiAnswer answer;
        ssize_t size = recv(process->socket, &answer, sizeof answer, MSG_DONTWAIT);
        // A child that dies with a question unread leaves an error ahead of its last answers.
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0)
            return;
        if (size != sizeof answer || !is_well_formed(&answer))
            kill_process(process);
        else if (process == session->starting)
            finish_start(session, &answer);
        else
            session->hooks.answered(&answer, session->hooks.user);
    }
}

static void on_readable(uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events) {
    receive_answers(poll->data);
}

static void on_child_exit(int status, void *user) {
    DcmiProcess *process = user;
    DcmiSession *session = process->session;
    receive_answers(process);
    g_autofree char *how = WIFSIGNALED(status)
                               ? g_strdup_printf("crashed (%s)", g_strsignal(WTERMSIG(status)))
                               : g_strdup_printf("ended its process with status %d", WEXITSTATUS(status));
    if (process == session->starting) {
        fail_start(session, how);
    } else if (process == session->serving) {
        session->serving = NULL;
        dcmi_session_renew(session, 0);
        g_autofree char *reason = g_strconcat(DCMI_LIBRARY_NAME " ", how, NULL);
        session->hooks.closed(reason, session->hooks.user);
    }
    g_ptr_array_remove(session->children, process);
}

// Sets `starting` and asks it for the devices. Returns 0, or libuv's error.
static int spawn_child(DcmiSession *session) {
    uv_os_sock_t ends[2];
    int failure = uv_socketpair(SOCK_SEQPACKET, 0, ends, 0, 0);
    if (failure)
        return failure;
    g_autofree DcmiProcess *process = g_new(DcmiProcess, 1);
    *process = (DcmiProcess){{.exited = on_child_exit, .user = process}, session, .socket = ends[0]};
    const char *argv[] = {"fd-agent", DCMI_CHILD_FLAG, session->path, NULL};
    // After an upgrade /proc/self/exe is still the running release, whose messages have our layout.
    failure = child_start(&process->child, session->timer->loop, "/proc/self/exe", (char **)argv, ends[1], -1);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return failure;
    }
    process->readable = poll_new(session->timer->loop, process->socket, on_readable, process);
    ask(process, (DcmiQuestion){DCMI_DEVICES, -1, -1, -1});
    g_ptr_array_add(session->children, session->starting = g_steal_pointer(&process));
    return 0;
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
    int failure = spawn_child(session);
    if (failure) {
        g_autofree char *how = g_strconcat("did not start: cannot start a process: ", uv_strerror(failure), NULL);
        fail_start(session, how);
        return;
    }
    uv_update_time(timer->loop);
    uv_timer_start(timer, on_start_deadline, (uint64_t)(session->deadline_s * 1000), 0);
}

DcmiSession *dcmi_session_start(uv_loop_t *loop, const char *library_path, double deadline_s, DcmiSessionHooks hooks) {
    DcmiSession *session = g_new(DcmiSession, 1);
    *session = (DcmiSession){
        .path = g_strdup(library_path),
        .deadline_s = deadline_s,
        .hooks = hooks,
        .children = g_ptr_array_new_with_free_func(process_free),
        .timer = timer_new(loop, session),
    };
    uv_timer_start(session->timer, start_child, 0, 0);
    return session;
}

void dcmi_session_stop(DcmiSession *session) {
    g_ptr_array_unref(session->children);
    handle_close(session->timer);
    g_free(session->path);
    g_free(session);
}

void dcmi_session_ask(DcmiSession *session, DcmiQuestion question) {
    ask(session->serving, question);
}
