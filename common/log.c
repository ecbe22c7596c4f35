#include "common/log.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/language.h"
#include "common/text.h"

static bool show_debug;

void log_set_verbose(bool verbose) {
    show_debug = verbose;
}

void log_at(int priority, const char *format, ...) {
    if (priority == LOG_DEBUG && !show_debug)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_one_line(message);

    if (g_log_writer_is_journald(STDERR_FILENO) && sd_journal_print(priority, "%s", line) >= 0)
        return;
    const char *label = priority <= LOG_ERR ? _("error: ") : priority == LOG_WARNING ? _("warning: ") : "";
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, label, line);
}
