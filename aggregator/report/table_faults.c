// The sections that list faults by status code.
#include "aggregator/report/table_sections.h"
#include "common/catalog/catalog.h"

enum { FULL_FAULTS = 3, MAX_FAULTS = 32, MAX_CHAINS = 3, MAX_ADVICE = 16 };

static void write_name(Sheet *sheet, const cJSON *fault) {
    sheet_row(sheet, "Fault", json_string(fault, "cause_en", NULL));
    sheet_list(sheet, "Description", json_get(fault, "description_en"), "\n", MAX_ADVICE);
}

static void write_advice(Sheet *sheet, const cJSON *fault) {
    sheet_list(sheet, "Incorrect example", json_get(fault, "error_case"), "\n", MAX_ADVICE);
    sheet_list(sheet, "Correct example", json_get(fault, "fixed_case"), "\n", MAX_ADVICE);
    sheet_list(sheet, "Suggestion", json_get(fault, "suggestion_en"), "\n", MAX_ADVICE);
}

static void write_chain(Sheet *sheet, const char *label, const cJSON *chain) {
    sheet_row(sheet, label, json_string(chain, "chains", NULL));
}

static void write_fault_event(Sheet *sheet, const cJSON *fault, int place) {
    const cJSON *devices = json_get(fault, "fault_source");
    bool is_wait = g_str_equal(json_string(fault, "role", ""), catalog_role_name(ROLE_WAIT));
    bool leads = place == 0 && cJSON_GetArraySize(devices) > 0 && !is_wait;
    sheet_rowf(sheet, "Status code", "%s%s", json_string(fault, "code", ""), leads ? " (suspected root cause)" : "");
    if (*json_string(fault, "component", ""))
        sheet_rowf(sheet, "Category", "%s / %s / %s", json_string(fault, "class", ""),
                   json_string(fault, "component", ""), json_string(fault, "module", ""));
    sheet_list(sheet, "Devices", devices, ", ", SHEET_LIST_ITEMS);
    write_name(sheet, fault);
    if (place >= FULL_FAULTS)
        return;
    write_advice(sheet, fault);
    const cJSON *first_event = cJSON_GetArrayItem(cJSON_GetArrayItem(json_get(fault, "event_attr"), 0), 0);
    sheet_row(sheet, "Key log", json_string(first_event, "key_info", NULL));
    sheet_items(sheet, "Propagation", json_get(fault, "fault_chains"), MAX_CHAINS, write_chain);
}

static void write_detail(Sheet *sheet, const char *label, const cJSON *detail) {
    sheet_row(sheet, label, json_string(detail, "summary", NULL));
}

static void write_slow_fault(Sheet *sheet, const cJSON *fault, G_GNUC_UNUSED int place) {
    sheet_row(sheet, "Status code", json_string(fault, "code", NULL));
    write_name(sheet, fault);
    sheet_items(sheet, "Found", json_get(fault, "fault_details"), SHEET_LIST_ITEMS, write_detail);
    write_advice(sheet, fault);
}

static void write_faults(Sheet *sheet, const cJSON *section, void (*write)(Sheet *, const cJSON *, int place)) {
    sheet_row(sheet, "Analysis failed", json_string(section, "err_msgs", NULL));
    const char *note = json_string(section, "note", "");
    sheet_row(sheet, "Note", note);
    int count = 0;
    const cJSON *fault;
    cJSON_ArrayForEach (fault, json_get(section, "fault")) {
        if ((count > 0 || *note) && count <= MAX_FAULTS)
            sheet_blank_line(sheet);
        if (count < MAX_FAULTS)
            write(sheet, fault, count);
        count++;
    }
    if (count > MAX_FAULTS)
        sheet_rowf(sheet, "", "and %d more faults", count - MAX_FAULTS);
}

void table_fault_events(Sheet *sheet, const cJSON *section) {
    sheet_row(sheet, "Key propagation", json_string(section, "key_fault_propagation", NULL));
    write_faults(sheet, section, write_fault_event);
}

void table_slow_job(Sheet *sheet, const cJSON *section) {
    write_faults(sheet, section, write_slow_fault);
}
