#include "fdctl/node_check.h"

#include "common/phrase.h"
#include "common/wrap.h"
#include "fdctl/api/listing.h"

enum { TOPIC_COLUMNS = 11, STATUS_COLUMNS = 10 };

static void append_cell(GString *line, const char *word, int columns) {
    const char *shown = word_shown(word);
    g_string_append_printf(line, "%s%*s", shown, MAX(columns - wrap_width(span_of(shown)), 1), "");
}

// Lines are never wrapped, so that commands can be pasted and scripts can read them.
static void print_topic(const cJSON *check) {
    g_autoptr(GString) line = g_string_new(NULL);
    append_cell(line, json_string(check, "topic", ""), TOPIC_COLUMNS);
    append_cell(line, json_string(check, "status", ""), STATUS_COLUMNS);
    const char *advice = json_string(cJSON_GetArrayItem(json_get(check, "findings"), 0), "advice", NULL);
    const char *summary = json_string(check, "summary", "");
    if (advice)
        g_string_append_printf(line, _("%s. %s"), summary, advice);
    else
        g_string_append(line, summary);
    command_print_line("%s", g_strchomp(line->str));
}

// The result in a line, and then one for each topic, in the language of this process.
static void print_result(const cJSON *result) {
    g_autoptr(cJSON) shown = cJSON_Duplicate(result, true);
    json_localize(shown, language_get());
    command_print_line("%s %s: %s", json_string(shown, "node", ""), word_shown(json_string(shown, "result", "")),
                       json_string(shown, "summary", ""));
    const cJSON *checks = json_get(shown, "checks"), *check;
    cJSON_ArrayForEach (check, checks)
        print_topic(check);
}

int node_check_command(const char *node, bool json) {
    g_autofree char *path = client_path("nodes", node, "/check");
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) answer = client_call("POST", path, &error);
    if (!answer)
        return command_failed(error);
    (json ? listing_print_json : print_result)(answer);
    const char *result = json_string(answer, "result", "");
    return g_str_equal(result, "passed") ? EXIT_DONE : g_str_equal(result, "fault") ? EXIT_FAULT_FOUND : EXIT_FAILED;
}
