#include "aggregator/report/bandwidth_json.h"

#include <string.h>

#include "aggregator/report/sheet.h"
#include "common/each.h"

// `nodes` is always whole.
enum { MOST_PROBLEMS = 1000, PROBLEMS_IN_TABLE = 8 };

static cJSON *check_json(const Check *check) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "id", check->id);
    json_add_phrase(json, "title", check->pool, check->title);
    cJSON_AddStringToObject(json, "status", check_status_name(check_status(check)));
    json_add_strings(json, "nodes", check->nodes);
    g_autoptr(GPtrArray) problems = g_ptr_array_copy(check->problems, NULL, NULL);
    g_ptr_array_set_size(problems, (int)MIN(problems->len, MOST_PROBLEMS));
    json_add_phrase_list(json, "problems", check->pool, problems);
    json_add_strings(json, "unread_nodes", check->unread);
    json_add_phrase(json, "note", check->pool, check->note ?: "");
    json_add_phrase(json, "remedy", check->pool, check->remedy);
    return json;
}

static bool has_status(const cJSON *check, CheckStatus status) {
    return strcmp(json_string(check, "status", ""), check_status_name(status)) == 0;
}

void bandwidth_json_add(cJSON *report, const GPtrArray *checks) {
    cJSON *listed = cJSON_GetObjectItem(report, "checks") ?: cJSON_AddArrayToObject(report, "checks");
    EACH (const Check, check, checks) {
        cJSON *earlier = listed->child;
        while (earlier && strcmp(json_string(earlier, "id", ""), check->id) != 0)
            earlier = earlier->next;
        if (!earlier)
            cJSON_AddItemToArray(listed, check_json(check));
        else if (!has_status(earlier, CHECK_FAIL) && check_status(check) != CHECK_UNKNOWN)
            cJSON_ReplaceItemViaPointer(listed, earlier, check_json(check));
    }
}

static void write_check(Sheet *sheet, const cJSON *check) {
    bool failed = has_status(check, CHECK_FAIL);
    sheet_row(sheet,
              failed                          ? _("FAIL")
              : has_status(check, CHECK_PASS) ? _("pass")
                                              : _("unknown"),
              json_string(check, "title", ""));
    sheet_list(sheet, _("  Nodes"), json_get(check, "nodes"), ", ", SHEET_LIST_ITEMS);
    sheet_list(sheet, _("  Found"), json_get(check, "problems"), "\n", PROBLEMS_IN_TABLE);
    sheet_list(sheet, _("  No reading from"), json_get(check, "unread_nodes"), ", ", SHEET_LIST_ITEMS);
    sheet_row(sheet, _("  Note"), json_string(check, "note", NULL));
    sheet_row(sheet, _("  To fix"), failed ? json_string(check, "remedy", NULL) : NULL);
}

char *bandwidth_table(const cJSON *report, int columns) {
    static const CheckStatus worst_first[] = {CHECK_FAIL, CHECK_UNKNOWN, CHECK_PASS};
    const cJSON *checks = json_get(report, "checks"), *check;
    Sheet sheet = {g_string_new(NULL), .columns = columns};
    sheet_list(&sheet, _("Jobs looked at"), json_get(report, "jobs"), ", ", SHEET_LIST_ITEMS);
    int counts[G_N_ELEMENTS(worst_first)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(worst_first); i++) {
        cJSON_ArrayForEach (check, checks) {
            if (!has_status(check, worst_first[i]))
                continue;
            if (!counts[i]++ || worst_first[i] == CHECK_FAIL)
                sheet_blank_line(&sheet);
            write_check(&sheet, check);
        }
    }
    g_autofree char *outcome = g_strdup_printf(_("Causes of low bandwidth: %d found, %d unknown, %d ruled out.\n"),
                                               counts[0], counts[1], counts[2]);
    return g_string_free(g_string_prepend(sheet.text, outcome), FALSE);
}
