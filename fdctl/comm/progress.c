#include "fdctl/comm/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { FIRST_AFTER_US = 1000000, TERMINAL_EVERY_US = 100000, LOG_EVERY_US = 5000000 };

static gint64 due_at_us;
static bool line_is_open;

void progress_show(const char *activity, guint done, guint total) {
    gint64 now_us = g_get_monotonic_time();
    if (!due_at_us)
        due_at_us = now_us + FIRST_AFTER_US;
    if (now_us < due_at_us)
        return;
    progress_end();
    line_is_open = isatty(STDERR_FILENO);
    fprintf(stderr, _("%s: %u of %u"), _(activity), done, total);
    if (!line_is_open)
        fputc('\n', stderr);
    due_at_us = now_us + (line_is_open ? TERMINAL_EVERY_US : LOG_EVERY_US);
}

void progress_end(void) {
    if (line_is_open)
        fputs("\r\033[K", stderr);
    line_is_open = false;
}
