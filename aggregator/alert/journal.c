#include "aggregator/alert/journal.h"

#include <sys/uio.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "aggregator/report/alert_text.h"
#include "common/each.h"
#include "common/log.h"
#include "common/text.h"

static char *describe(const cJSON *alert) {
    const char *job = json_string(alert, "job", "");
    g_autofree char *headline = alert_headline(alert);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "faultd %s%s%s.", headline, *job ? translate(alert_language(alert), N_("; job ")) : "", job);
    g_autoptr(GArray) lines = alert_lines(alert);
    EACH_IN_ARRAY (const AlertLine, line, lines)
        if (!line->is_link && !g_str_equal(line->value, job))
            g_string_append_printf(text, " %s%s%s", *line->label ? "| " : "", line->label, line->value);
    return text_one_line(text->str);
}

static void add_field(GArray *fields, char *field) {
    g_array_append_vals(fields, (&(struct iovec){field, strlen(field)}), 1);
}

static void field_clear(void *field) {
    g_free(((struct iovec *)field)->iov_base);
}

static bool send_entry(const cJSON *alert, const char *line, int priority) {
    static const char *const keys[] = {"status", "severity", "job", "action",        "job_name",  "owner",
                                       "blame",  "rank",     "pid", "evidence_file", "resolution"};
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct iovec));
    g_array_set_clear_func(fields, field_clear);
    g_autofree char *devices = alert_devices(alert);
    add_field(fields, g_strconcat("MESSAGE=", line, NULL));
    add_field(fields, g_strdup_printf("PRIORITY=%d", priority));
    add_field(fields, g_strconcat("FAULTD_ALERT=", json_string(alert, "id", ""), NULL));
    add_field(fields, g_strconcat("FAULTD_DEVICES=", devices, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const cJSON *value = json_get(alert, keys[i]);
        g_autofree char *name = g_ascii_strup(keys[i], -1);
        g_autofree char *number = cJSON_IsNumber(value) ? cJSON_PrintUnformatted(value) : NULL;
        add_field(fields, g_strdup_printf("FAULTD_%s=%s", name, number ? number : json_string(alert, keys[i], "")));
    }
    return sd_journal_sendv((const struct iovec *)(void *)fields->data, (int)fields->len) >= 0;
}

void journal_write(const cJSON *alert) {
    int priority = g_str_equal(json_string(alert, "status", ""), "firing") ? LOG_WARNING : LOG_NOTICE;
    g_autofree char *line = describe(alert);
    if (!g_log_writer_is_journald(STDERR_FILENO) || !send_entry(alert, line, priority))
        log_at(priority, "%s", line);
}
