#include "fdctl/comm/write/text.h"

#include "aggregator/report/sheet.h"
#include "fdctl/comm/format.h"

enum { COLUMNS = 80, MOST_FINDINGS = 5 };

static void write_finding(Sheet *sheet, G_GNUC_UNUSED const char *label, const cJSON *finding) {
    sheet_blank_line(sheet);
    sheet_row(sheet, "Finding", json_string(finding, "text", NULL));
    sheet_row(sheet, "Cost", duration_text(cJSON_GetNumberValue(json_get(finding, "cost_ms"))).text);
    sheet_row(sheet, "Try", json_string(finding, "action", NULL));
}

static void write_checks(Sheet *sheet, const cJSON *checks) {
    if (!cJSON_GetArraySize(checks))
        return;
    sheet_heading(sheet, "Checks");
    const cJSON *check;
    cJSON_ArrayForEach (check, checks) {
        g_autofree char *label = g_strdelimit(g_strdup(json_string(check, "name", "")), "_", ' ');
        label[0] = g_ascii_toupper(label[0]);
        const char *status = json_string(check, "status", "");
        if (g_str_equal(status, "clear"))
            sheet_row(sheet, label, status);
        else
            sheet_rowf(sheet, label, "%s: %s %s", status, json_string(check, "text", ""),
                       json_string(check, "action", ""));
    }
}

// An item is a sentence, or an object that has one and may be about a step or an operator.
static void write_item(Sheet *sheet, G_GNUC_UNUSED const char *label, const cJSON *item) {
    if (json_get(item, "step"))
        sheet_row(sheet, json_string(item, "step", ""), json_string(item, "text", NULL));
    else
        sheet_paragraph(sheet, json_string(item, "text", cJSON_GetStringValue(item)));
}

char *result_text(const cJSON *result) {
    static const struct {
        const char *key, *heading, *if_empty;
        int limit;
    } sections[] = {
        {"critical_path", "Operators on the critical path", "None.", G_MAXINT},
        {"communication_bottleneck", "Longest operators", "None.", G_MAXINT},
        {"communication_time", "Communication time", "No operators.", SHEET_LIST_ITEMS},
        {"communication_matrix", "Communication matrix", "No traffic between cards is known.", SHEET_LIST_ITEMS},
        {"slow_rank", "Ranks that came far later than the others", "None. The test needs four ranks in a group.",
         SHEET_LIST_ITEMS},
        {"slow_link", "Operators that took far more or less time than their like", "None.", SHEET_LIST_ITEMS},
        {"notes", "Notes", NULL, G_MAXINT},
        {"files", "Written", NULL, G_MAXINT},
    };
    Sheet sheet = {g_string_new(NULL), COLUMNS};
    if (json_get(result, "summary"))
        sheet_paragraph(&sheet, json_string(result, "summary", ""));
    sheet_items(&sheet, "", json_get(result, "findings"), MOST_FINDINGS, write_finding);
    write_checks(&sheet, json_get(result, "checks"));
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const cJSON *items = json_get(result, sections[i].key);
        if (!items || (!items->child && !sections[i].if_empty))
            continue;
        sheet_heading(&sheet, sections[i].heading);
        sheet_items(&sheet, "", items, sections[i].limit, write_item);
        if (!items->child)
            sheet_paragraph(&sheet, sections[i].if_empty);
    }
    return g_strchug(g_string_free(sheet.text, FALSE));
}
