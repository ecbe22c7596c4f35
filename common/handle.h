// libuv handles that are allocated apart from their owners, so that an owner can be freed at once.
#pragma once

#include <glib.h>
#include <uv.h>

static inline void handle_free(uv_handle_t *handle) {
    g_free(handle);
}

// Closes and frees a handle from g_new, which may be NULL. None of its callbacks runs after this.
static inline void handle_close(void *handle) {
    if (handle)
        uv_close(handle, handle_free);
}

static inline uv_timer_t *timer_new(uv_loop_t *loop, void *data) {
    uv_timer_t *timer = g_new0(uv_timer_t, 1);
    uv_timer_init(loop, timer);
    timer->data = data;
    return timer;
}

// Starts a timer, unless it is already due within `delay_ms`.
static inline void timer_hasten(uv_timer_t *timer, uv_timer_cb callback, uint64_t delay_ms) {
    if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > delay_ms)
        uv_timer_start(timer, callback, delay_ms, 0);
}

static inline uv_idle_t *idle_new(uv_loop_t *loop, void *data) {
    uv_idle_t *idle = g_new0(uv_idle_t, 1);
    uv_idle_init(loop, idle);
    idle->data = data;
    return idle;
}

// Calls back whenever `fd` can be read. Close the handle before the descriptor.
static inline uv_poll_t *poll_new(uv_loop_t *loop, int fd, uv_poll_cb callback, void *data) {
    uv_poll_t *poll = g_new0(uv_poll_t, 1);
    uv_poll_init(loop, poll, fd);
    poll->data = data;
    uv_poll_start(poll, UV_READABLE, callback);
    return poll;
}
