#include "agent/collect/child/tool_call.h"

#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/child/child.h"
#include "common/handle.h"

enum { MOST_OUTPUT_BYTES = 1024 * 1024, READ_BYTES = 4096 };

struct ToolCall {
    ChildProcess child;
    uv_pipe_t *pipe; // NULL once no more is read
    uv_timer_t *deadline;
    ToolCallbacks callbacks;
    GString *output;
    size_t most_bytes;
    bool answered;
    char buffer[READ_BYTES];
};

void tool_call_abandon(ToolCall *call) {
    if (call->child.exit_signal)
        child_kill(&call->child);
    handle_close(call->child.exit_signal);
    handle_close(call->pipe);
    handle_close(call->deadline);
    g_string_free(call->output, TRUE);
    g_free(call);
}

static void answer(ToolCall *call, Span output) {
    if (!call->answered)
        call->callbacks.answered(output, call->callbacks.user);
    call->answered = true;
}

static void end_if_done(ToolCall *call) {
    if (call->child.exit_signal || call->pipe)
        return;
    answer(call, (Span){call->output->str, call->output->len});
    ToolCallbacks callbacks = call->callbacks;
    tool_call_abandon(call);
    callbacks.ended(callbacks.user);
}

static void give_up(ToolCall *call) {
    if (call->child.exit_signal)
        child_kill(&call->child);
    handle_close(g_steal_pointer(&call->pipe));
    answer(call, SPAN_NONE);
    end_if_done(call);
}

static void on_deadline(uv_timer_t *timer) {
    give_up(timer->data);
}

static void on_exited(int wait_status, void *call) {
    if (WIFSIGNALED(wait_status))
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
        handle_close(g_steal_pointer(&call->pipe));
        end_if_done(call);
    } else if (call->output->len + (size_t)size > call->most_bytes) {
        give_up(call);
    } else {
        g_string_append_len(call->output, buffer->base, size);
    }
}

int tool_call_start(uv_loop_t *loop, char **argv, ToolLimits limits, ToolCallbacks callbacks, ToolCall **started) {
    uv_file ends[2];
    int failure = uv_pipe(ends, UV_NONBLOCK_PIPE, 0);
    if (failure)
        return failure;
    ToolCall *call = g_new(ToolCall, 1);
    *call = (ToolCall){{.exited = on_exited, .user = call, .confine = limits.confine},
                       g_new0(uv_pipe_t, 1),
                       timer_new(loop, call),
                       callbacks,
                       .output = g_string_new(NULL),
                       .most_bytes = limits.most_bytes ?: MOST_OUTPUT_BYTES};
    uv_pipe_init(loop, call->pipe, 0);
    uv_pipe_open(call->pipe, ends[0]);
    call->pipe->data = call;
    failure = child_start(&call->child, loop, argv[0], argv, -1, ends[1]);
    close(ends[1]);
    if (failure) {
        tool_call_abandon(call);
        return failure;
    }
    uv_read_start((uv_stream_t *)call->pipe, on_allocate, on_read);
    uv_timer_start(call->deadline, on_deadline, limits.deadline_ms, 0);
    *started = call;
    return 0;
}
