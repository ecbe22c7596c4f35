// Running a collector on a real event loop.
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "common/event.h"

// Runs the default loop until the condition holds, and fails the test if it never does.
#define RUN_UNTIL(condition)                                                                                           \
    for (int64_t give_up_us_ = g_get_monotonic_time() + 60 * G_USEC_PER_SEC; !(condition);                             \
         uv_run(uv_default_loop(), UV_RUN_ONCE))                                                                       \
    cr_assert_lt(g_get_monotonic_time(), give_up_us_, "never: " #condition)
