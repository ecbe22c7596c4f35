// The order of the table's sections, and the root cause and version sections.
#include "aggregator/report/render.h"
#include "aggregator/report/table_sections.h"

enum { MIN_COLUMNS = 40, MAX_LINKS = 8, CHAIN_END_HOPS = 8 };

static void write_waiting_chain(Sheet *sheet, const char *chain) {
    g_auto(GStrv) hops = g_strsplit(chain, " -> ", -1);
    unsigned count = g_strv_length(hops);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < count; i++) {
        if (i < CHAIN_END_HOPS || i + CHAIN_END_HOPS >= count)
            g_string_append_printf(text, "%s%s", i ? " -> " : "", hops[i]);
        else if (i == CHAIN_END_HOPS)
            g_string_append_printf(text, " -> (%u more)", count - 2 * CHAIN_END_HOPS);
    }
    sheet_row(sheet, "Waiting chain", text->str);
}

static void write_root_cause(Sheet *sheet, const cJSON *cluster) {
    const cJSON *symptom = json_get(cluster, "fault_description");
    sheet_list(sheet, "Root cause device", json_get(cluster, "root_cause_device"), ", ", SHEET_LIST_ITEMS);
    sheet_rowf(sheet, "Symptom", "%s (%" G_GINT64_FORMAT ")", json_string(symptom, "string", ""),
               json_int(symptom, "code", 0));
    sheet_list(sheet, "Root cause chain", json_get(cluster, "device_link"), "\n", MAX_LINKS);
    write_waiting_chain(sheet, json_string(cluster, "remote_link", ""));
    sheet_list(sheet, "KV link ends", json_get(cluster, "mindie_error_device"), ", ", SHEET_LIST_ITEMS);
    sheet_row(sheet, "First error", json_string(cluster, "first_error_device", NULL));
    sheet_row(sheet, "Last error", json_string(cluster, "last_error_device", NULL));
    const cJSON *shown = json_get(cluster, "show_device_info");
    const char *culprit = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(cluster, "root_cause_device"), 0));
    if (g_strcmp0(culprit, UNKNOWN_DEVICE) == 0) {
        sheet_row(sheet, "First error lines", json_string(shown, "error_log", NULL));
        sheet_row(sheet, "Log file", json_string(shown, "plog_file_path", NULL));
    }
    sheet_row(sheet, "Note", json_string(cluster, "note", NULL));
}

static void write_versions(Sheet *sheet, const cJSON *report) {
    static const struct {
        const char *key, *label;
    } products[] = {
        {"driver_version", "Driver"},       {"firm_version", "Firmware"},   {"nnae_version", "NNAE"},
        {"cann_version", "CANN toolkit"},   {"pytorch_version", "PyTorch"}, {"torch_npu_version", "torch_npu"},
        {"mindspore_version", "MindSpore"},
    };
    sheet_heading(sheet, "Versions");
    sheet_row(sheet, "faultd", json_string(report, "Version", NULL));
    const cJSON *versions = json_get(json_get(report, "Knowledge_Graph"), "version_info");
    for (size_t i = 0; i < G_N_ELEMENTS(products); i++)
        sheet_row(sheet, products[i].label, json_string(versions, products[i].key, NULL));
}

char *report_to_table(const cJSON *report, int columns) {
    static const struct {
        const char *key, *title;
        void (*write)(Sheet *sheet, const cJSON *section);
    } sections[] = {
        {"Verdict", NULL, table_verdict},
        {"Root_Cluster", "Root cause analysis", write_root_cause},
        {"Knowledge_Graph", "Fault event analysis", table_fault_events},
        {"Node_Anomaly", "Device resource analysis", table_slow_job},
        {"Net_Congestion", "Network congestion analysis", table_slow_job},
        {"Verdict", "Job", table_job},
    };
    Sheet sheet = {g_string_new(NULL), MAX(columns, MIN_COLUMNS)};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const cJSON *section = json_get(report, sections[i].key);
        if (!section)
            continue;
        if (sections[i].title)
            sheet_heading(&sheet, sections[i].title);
        sections[i].write(&sheet, section);
    }
    write_versions(&sheet, report);
    return g_string_free(sheet.text, FALSE);
}
