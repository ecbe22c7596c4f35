#include "agent/collect/devices/dcmi_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/collect/devices/dcmi_child.h"
#include "agent/collect/devices/tool_call.h"
#include "common/error.h"
#include "common/handle.h"

// So that a storm of events leaves the loop time for the logs.
enum { MOST_ANSWERS_AT_ONCE = 256 };

struct DcmiProcess {
    uv_process_t child; // first, so that freeing the handle frees all
    int socket;
    uv_poll_t *readable; // NULL once the socket is closed
    DcmiCallbacks callbacks;
};

static void close_socket(DcmiProcess *process) {
    if (!process->readable)
        return;
    handle_close(g_steal_pointer(&process->readable));
    close(process->socket);
}

// The child leads a process group of its own, so that what the library started dies with it.
void dcmi_process_kill(DcmiProcess *process) {
    kill(-process->child.pid, SIGKILL);
    close_socket(process);
}

void dcmi_process_abandon(DcmiProcess *process) {
    dcmi_process_kill(process);
    handle_close(&process->child);
}

// The library shares the child's memory, and may have overwritten what is used as an index here.
static bool is_well_formed(const DcmiAnswer *answer) {
    DcmiQuestion question = answer->question;
    return question.topic > DCMI_NO_TOPIC && question.topic < DCMI_TOPICS && question.device >= -1 &&
           question.device < NODE_DEVICES;
}

static void receive_answers(DcmiProcess *process) {
    for (int i = 0; i < MOST_ANSWERS_AT_ONCE && process->readable; i++) {
        DcmiAnswer answer;
        ssize_t size = recv(process->socket, &answer, sizeof answer, MSG_DONTWAIT);
        // A child that dies with a question unread leaves an error ahead of its last answers.
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0)
            return;
        if (size == sizeof answer && is_well_formed(&answer))
            process->callbacks.answered(process, &answer, process->callbacks.user);
        else
            dcmi_process_kill(process);
    }
}

static void on_readable(uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events) {
    receive_answers(poll->data);
}

static void on_child_exit(uv_process_t *child, int64_t status, int signal) {
    DcmiProcess *process = child->data;
    receive_answers(process);
    g_autofree char *how = signal ? g_strdup_printf("crashed (%s)", g_strsignal(signal))
                                  : g_strdup_printf("ended its process with status %d", (int)status);
    dcmi_process_abandon(process);
    process->callbacks.ended(process, how, process->callbacks.user);
}

static int spawn_child(DcmiProcess *process, uv_loop_t *loop, const char *library_path, int child_socket) {
    const char *argv[] = {"fd-agent", DCMI_CHILD_FLAG, library_path, NULL};
    g_auto(GStrv) environment = tool_environment();
    uv_stdio_container_t streams[] = {{UV_INHERIT_FD, {.fd = child_socket}}, {UV_IGNORE, {0}}, {UV_IGNORE, {0}}};
    return uv_spawn(loop, &process->child,
                    &(uv_process_options_t){
                        .exit_cb = on_child_exit,
                        // After an upgrade this is still the running release, whose messages have our layout.
                        .file = "/proc/self/exe",
                        .args = (char **)argv,
                        .env = environment,
                        .flags = UV_PROCESS_DETACHED,
                        .stdio_count = G_N_ELEMENTS(streams),
                        .stdio = streams,
                    });
}

DcmiProcess *dcmi_process_start(uv_loop_t *loop, const char *library_path, DcmiCallbacks callbacks, GError **error) {
    uv_os_sock_t ends[2];
    int failure = uv_socketpair(SOCK_SEQPACKET, 0, ends, 0, 0);
    if (failure)
        return error_set(error, "cannot make a socket: %s", uv_strerror(failure)), NULL;
    DcmiProcess *process = g_new0(DcmiProcess, 1);
    failure = spawn_child(process, loop, library_path, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        handle_close(&process->child);
        return error_set(error, "cannot start a process: %s", uv_strerror(failure)), NULL;
    }
    process->child.data = process;
    process->socket = ends[0];
    process->callbacks = callbacks;
    process->readable = poll_new(loop, process->socket, on_readable, process);
    dcmi_process_ask(process, (DcmiQuestion){DCMI_DEVICES, -1, -1, -1});
    return process;
}

void dcmi_process_ask(DcmiProcess *process, DcmiQuestion question) {
    if (process->readable)
        send(process->socket, &question, sizeof question, MSG_DONTWAIT | MSG_NOSIGNAL);
}
