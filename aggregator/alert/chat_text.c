#include "aggregator/alert/chat_text.h"

#include "aggregator/report/alert_text.h"
#include "common/each.h"
#include "common/event_json.h"
#include "common/order.h"
#include "common/text.h"

#define ELLIPSIS "…"

enum { LONGEST_FIELD = 1000, SHORTEST_FIELD = 40, NAME_BYTES = 100, SUMMARY_BYTES = 200, FOOTER_BYTES = 128 };

// `text` is valid UTF-8, and stays so.
static void cut(GString *text, size_t limit) {
    if (text->len <= limit)
        return;
    const char *end = g_utf8_find_prev_char(text->str, text->str + limit - strlen(ELLIPSIS) + 1);
    g_string_append(g_string_truncate(text, (size_t)(end - text->str)), ELLIPSIS);
}

static void append_safely(GString *text, const char *label, const char *value, size_t limit) {
    // Full-width forms read the same and mean nothing to any of the four services.
    static const char *const replacements[][2] = {{"<", "＜"},   {">", "＞"},    {"@", "＠"},
                                                  {"](", "]（"}, {"**", "＊＊"}, {"~~", "～～"}};
    if (!*value)
        return;
    g_autofree char *line = text_one_line(value);
    g_autoptr(GString) safe = g_string_new(line);
    for (size_t i = 0; i < G_N_ELEMENTS(replacements); i++)
        g_string_replace(safe, replacements[i][0], replacements[i][1], 0);
    cut(safe, limit);
    g_string_append_printf(text, "%s%s", label, safe->str);
}

// The longest fields give way first, so that the link and the file's path stay.
static void append_in_full(GString *text, const cJSON *alert, size_t limit) {
    g_autofree char *headline = alert_headline(alert);
    g_autoptr(GArray) lines = alert_lines(alert);
    size_t start = g_string_append(text, headline)->len;
    for (size_t field = LONGEST_FIELD; field >= SHORTEST_FIELD; field -= field / 8) {
        g_string_truncate(text, start);
        EACH_IN_ARRAY (const AlertLine, line, lines) {
            g_string_append_c(text, '\n');
            if (line->is_link)
                g_string_append(text, line->value);
            else
                append_safely(text, line->label, line->value, field);
        }
        if (text->len <= limit)
            return;
    }
    cut(text, limit);
}

// Each holds what the one before it does.
typedef enum { DETAIL_CULPRITS, DETAIL_VERDICT, DETAIL_JOB, DETAIL_SUMMARY } Detail;

static void append_line(GString *text, const cJSON *alert, Detail detail) {
    g_autofree char *headline = alert_headline(alert), *culprits = alert_culprits(alert, 2);
    const char *job = json_string(alert, "job_name", json_string(alert, "job", ""));
    if (detail >= DETAIL_VERDICT)
        g_string_append_printf(text, "\n%s", headline);
    else
        g_string_append_printf(text, "\n%s %s", alert_state(alert), json_string(alert, "id", ""));
    append_safely(text, "; ", culprits, NAME_BYTES);
    if (detail >= DETAIL_JOB) {
        append_safely(text, translate(alert_language(alert), N_("; job ")), job, NAME_BYTES);
        append_safely(text, translate(alert_language(alert), N_(", owner ")), json_string(alert, "owner", ""),
                      NAME_BYTES);
    }
    if (detail >= DETAIL_SUMMARY)
        append_safely(text, ". ", json_string(alert, "summary", ""), SUMMARY_BYTES);
}

// In the order of a digest.
typedef enum { URGENCY_CRITICAL, URGENCY_WARNING, URGENCY_RESOLVED } Urgency;

typedef struct {
    const cJSON *alert;
    Urgency urgency;
    int64_t opened_us;
} DigestItem;

static int compare_entries(const void *a, const void *b) {
    const DigestItem *first = a, *second = b;
    return first->urgency != second->urgency ? ORDER(first->urgency, second->urgency)
                                             : ORDER(second->opened_us, first->opened_us);
}

// The latest message about each incident.
static GArray *list_entries(const GPtrArray *alerts) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(DigestItem));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = alerts->len; i-- > 0;) {
        const cJSON *alert = alerts->pdata[i];
        Urgency urgency = json_string(alert, "resolution", NULL)                        ? URGENCY_RESOLVED
                          : g_str_equal(json_string(alert, "severity", ""), "critical") ? URGENCY_CRITICAL
                                                                                        : URGENCY_WARNING;
        if (g_hash_table_add(seen, (void *)json_string(alert, "id", "")))
            g_array_append_vals(entries, (&(DigestItem){alert, urgency, json_utc(alert, "opened")}), 1);
    }
    g_array_sort(entries, compare_entries);
    return entries;
}

static Language language_of(const GArray *entries) {
    return alert_language(g_array_index(entries, DigestItem, 0).alert);
}

// "37 alerts: 30 firing, 7 resolved", of those from `first` on.
static char *count_text(const GArray *entries, unsigned first) {
    unsigned count = entries->len - first, resolved = 0;
    for (unsigned i = first; i < entries->len; i++)
        resolved += g_array_index(entries, DigestItem, i).urgency == URGENCY_RESOLVED;
    Language language = language_of(entries);
    if (count == 1)
        return g_strdup_printf(translate(language, N_("1 alert: %u firing, %u resolved")), count - resolved, resolved);
    return g_strdup_printf(translate(language, N_("%u alerts: %u firing, %u resolved")), count, count - resolved,
                           resolved);
}

// Returns the index of the first that did not fit.
static unsigned append_lines(GString *text, const GArray *entries, unsigned first, Detail detail, size_t limit) {
    for (unsigned i = first; i < entries->len; i++) {
        size_t before = text->len;
        append_line(text, g_array_index(entries, DigestItem, i).alert, detail);
        if (text->len > limit) {
            g_string_truncate(text, before);
            return i;
        }
    }
    return entries->len;
}

// In the most detail, up to `detail`, at which they all fit.
static void append_list(GString *text, const GArray *entries, unsigned first, Detail detail, size_t limit) {
    size_t start = text->len;
    unsigned end;
    while ((end = append_lines(text, entries, first, detail, limit - FOOTER_BYTES)) < entries->len &&
           detail > DETAIL_CULPRITS) {
        g_string_truncate(text, start);
        detail--;
    }
    if (end < entries->len) {
        g_autofree char *count = count_text(entries, end);
        g_string_append_printf(g_string_append_c(text, '\n'),
                               translate(language_of(entries), N_("No room for %s. `fdctl alerts` lists them.")),
                               count);
    }
}

GString *chat_text(const Message *message, size_t limit) {
    g_autoptr(GArray) entries = list_entries(message->alerts);
    const cJSON *first = g_array_index(entries, DigestItem, 0).alert;
    GString *text = g_string_new("faultd ");
    if (entries->len == 1 && !message->bare) {
        append_in_full(text, first, limit);
        return text;
    }
    g_autofree char *count = count_text(entries, 0);
    g_string_append_printf(text, translate(language_of(entries), N_("DIGEST of %s")), count);
    if (message->bare) {
        g_string_append_printf(
            text, "\n%s",
            translate(language_of(entries), N_("The service refused the full text; `fdctl alerts list ID` shows it.")));
        append_list(text, entries, 0, DETAIL_VERDICT, limit);
    } else {
        append_in_full(g_string_append_c(text, '\n'), first, limit / 2);
        append_list(g_string_append_c(text, '\n'), entries, 1, DETAIL_SUMMARY, limit);
    }
    return text;
}
