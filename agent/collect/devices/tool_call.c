#include "agent/collect/devices/tool_call.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT_BYTES = 1024 * 1024, READ_BYTES = 4096 };

struct ToolCall {
    pid_t pid;
    uv_signal_t child_signal;
    uv_pipe_t pipe;
    uv_timer_t deadline;
    int open_handles;
    ToolCallbacks callbacks;
    GString *output;
    bool answered, exited, drained;
    char buffer[READ_BYTES];
};

static void on_closed(uv_handle_t *handle) {
    ToolCall *call = handle->data;
    if (--call->open_handles > 0)
        return;
    g_string_free(call->output, TRUE);
    g_free(call);
}

static void close_handles(ToolCall *call) {
    uv_close((uv_handle_t *)&call->child_signal, on_closed);
    uv_close((uv_handle_t *)&call->pipe, on_closed);
    uv_close((uv_handle_t *)&call->deadline, on_closed);
}

// The tool leads a process group of its own, so that what it started dies with it.
static void kill_group(const ToolCall *call) {
    if (!call->exited)
        kill(-call->pid, SIGKILL);
}

static void answer(ToolCall *call, Span output) {
    if (!call->answered)
        call->callbacks.answered(output, call->callbacks.user);
    call->answered = true;
}

static void end_if_done(ToolCall *call) {
    if (!call->exited || !call->drained)
        return;
    answer(call, (Span){call->output->str, call->output->len});
    close_handles(call);
    call->callbacks.ended(call->callbacks.user);
}

static void give_up(ToolCall *call) {
    kill_group(call);
    uv_read_stop((uv_stream_t *)&call->pipe);
    call->drained = true;
    answer(call, SPAN_NONE);
    end_if_done(call);
}

static void on_deadline(uv_timer_t *timer) {
    give_up(timer->data);
}

static void on_child_signal(uv_signal_t *handle, G_GNUC_UNUSED int signal) {
    ToolCall *call = handle->data;
    int status = 0;
    if (call->exited || waitpid(call->pid, &status, WNOHANG) == 0)
        return;
    call->exited = true;
    if (WIFSIGNALED(status))
        give_up(call);
    else
        end_if_done(call);
}

static void on_allocate(uv_handle_t *handle, G_GNUC_UNUSED size_t suggested, uv_buf_t *buffer) {
    ToolCall *call = handle->data;
    *buffer = uv_buf_init(call->buffer, sizeof call->buffer);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    ToolCall *call = stream->data;
    if (size < 0) {
        uv_read_stop(stream);
        call->drained = true;
        end_if_done(call);
    } else if (call->output->len + (size_t)size > MOST_OUTPUT_BYTES) {
        give_up(call);
    } else {
        g_string_append_len(call->output, buffer->base, size);
    }
}

char **tool_environment(void) {
    static const char *const passed[] = {"PATH", "LD_LIBRARY_PATH"};
    char **environment = g_environ_setenv(NULL, "TZ", "UTC", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++)
        if (g_getenv(passed[i]))
            environment = g_environ_setenv(environment, passed[i], g_getenv(passed[i]), TRUE);
    return environment;
}

// uv_spawn forks, and copying the agent's page tables several times a second would be most of its idle cost.
static int spawn(ToolCall *call, char **argv, int output_fd) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);

    g_auto(GStrv) environment = tool_environment();
    int failure = posix_spawnp(&call->pid, argv[0], &files, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return uv_translate_sys_error(failure);
}

int tool_call_start(uv_loop_t *loop, char **argv, uint64_t deadline_ms, ToolCallbacks callbacks, ToolCall **started) {
    uv_file ends[2];
    int failure = uv_pipe(ends, UV_NONBLOCK_PIPE, 0);
    if (failure)
        return failure;
    ToolCall *call = g_new0(ToolCall, 1);
    call->callbacks = callbacks;
    call->output = g_string_new(NULL);
    call->open_handles = 3;
    uv_timer_init(loop, &call->deadline);
    uv_pipe_init(loop, &call->pipe, 0);
    uv_pipe_open(&call->pipe, ends[0]);
    uv_signal_init(loop, &call->child_signal);
    uv_signal_start(&call->child_signal, on_child_signal, SIGCHLD);
    failure = spawn(call, argv, ends[1]);
    close(ends[1]);
    call->child_signal.data = call->pipe.data = call->deadline.data = call;
    if (failure) {
        close_handles(call);
        return failure;
    }
    uv_read_start((uv_stream_t *)&call->pipe, on_allocate, on_read);
    uv_timer_start(&call->deadline, on_deadline, deadline_ms, 0);
    *started = call;
    return 0;
}

void tool_call_abandon(ToolCall *call) {
    kill_group(call);
    close_handles(call);
}
