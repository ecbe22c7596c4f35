#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "aggregator/alert/formats.h"
#include "common/log.h"
#include "common/text.h"

void journal_write(const cJSON *alert) {
    const char *job = json_string(alert, "job", ""), *status = json_string(alert, "status", "");
    int priority = g_str_equal(status, "firing") ? LOG_WARNING : LOG_NOTICE;
    g_autofree char *headline = alert_headline(alert), *devices = alert_devices(alert);
    g_autofree char *text =
        g_strdup_printf("%s%s%s. %s", headline, *job ? "; job " : "", job, json_string(alert, "summary", ""));
    g_autofree char *line = text_one_line(text);
    if (!g_log_writer_is_journald(STDERR_FILENO) ||
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "FAULTD_ALERT=%s", json_string(alert, "id", ""),
                        "FAULTD_STATUS=%s", status, "FAULTD_SEVERITY=%s", json_string(alert, "severity", ""),
                        "FAULTD_JOB=%s", job, "FAULTD_DEVICES=%s", devices, "FAULTD_ACTION=%s",
                        json_string(alert, "action", ""), NULL) < 0)
        log_at(priority, "%s", line);
}
