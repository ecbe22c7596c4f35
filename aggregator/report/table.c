// A report's JSON as a table: on one screen, or in full. Each section takes its own key, and bears with anything
// missing from it.
#include "aggregator/report/finding_text.h"
#include "aggregator/report/progress_text.h"
#include "aggregator/report/render.h"
#include "aggregator/report/screen.h"
#include "aggregator/report/table_rows.h"
#include "common/phrase.h"

enum { MAX_FINDINGS = 8, MAX_EVIDENCE = 3, MAX_GAPS = 8, MAX_ATTEMPTS = 8, MAX_TIMELINE = 10 };

// Times are shown to the second.
#define SECONDS "%.19s"

// Takes the text over.
static void write_text(Sheet *sheet, const char *label, char *text) {
    sheet_row(sheet, label, text);
    g_free(text);
}

static void write_names(Sheet *sheet, const char *label, const cJSON *names) {
    write_text(sheet, label, listed_names_text(names, SHEET_LIST_ITEMS, language_get()));
}

static void write_evidence(Sheet *sheet, const char *label, const cJSON *evidence) {
    g_autofree char *origin = row_origin(evidence);
    const SheetEntry entries[] = {{.text = origin},
                                  {.text = json_string(evidence, "file", ""), .kind = ENTRY_PATH},
                                  {.text = json_string(evidence, "text", "")}};
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (sheet_entry(sheet, &(SheetEntry){label, entries[i].text, .kind = entries[i].kind}))
            label = "";
}

static void write_finding(Sheet *sheet, const char *label, const cJSON *finding) {
    sheet_blank_line(sheet);
    // The opening sentences have told the first finding.
    bool is_first = *label;
    if (!is_first)
        write_text(sheet, _("Also"), row_opening(finding));
    write_text(sheet, _("Culprit"), row_culprits(finding, SHEET_LIST_ITEMS));
    write_text(sheet, _("Candidates"), places_text(json_get(finding, "candidates"), SHEET_LIST_ITEMS, language_get()));
    sheet_row(sheet, _("At fault"), blame_text(json_string(finding, "blame", ""), language_get()));
    g_autofree char *action = row_action(finding);
    sheet_entry(sheet, &(SheetEntry){_("Action"), action, .kind = ENTRY_ADVICE});
    sheet_items(sheet, _("Evidence"), json_get(finding, "evidence"), MAX_EVIDENCE, write_evidence);
    write_text(sheet, _("History"), history_text(json_get(finding, "history"), language_get()));
}

static void write_verdict(Sheet *sheet, const cJSON *verdict) {
    g_autofree char *opening = row_opening(verdict);
    sheet_entry(sheet, &(SheetEntry){.text = opening, .tone = row_opening_tone(verdict)});
    sheet_items(sheet, "Findings", json_get(verdict, "findings"), MAX_FINDINGS, write_finding);
    const cJSON *warnings = json_get(verdict, "warnings"), *warning;
    cJSON_ArrayForEach (warning, warnings)
        if (!cJSON_IsTrue(json_get(warning, "tentative")))
            write_finding(sheet, "", warning);
}

static void write_stacks(Sheet *sheet, const cJSON *verdict) {
    enum { MAX_FRAMES = 24 };
    if (cJSON_IsObject(json_get(verdict, "stacks")))
        sheet_heading(sheet, _("Stacks"));
    stacks_write(sheet, json_get(verdict, "stacks"), MAX_FRAMES);
    if (cJSON_IsObject(json_get(verdict, "samples")))
        sheet_heading(sheet, _("Samples"));
    samples_write(sheet, json_get(verdict, "samples"));
}

static void write_gap(Sheet *sheet, const char *label, const cJSON *gap) {
    write_text(sheet, label, row_gap(gap, json_string(gap, "file", "")));
}

static void write_left_out(Sheet *sheet, const char *label, const cJSON *item) {
    write_text(sheet, label, row_left_out(item));
}

static void write_input(Sheet *sheet, const cJSON *input) {
    const cJSON *left_out = json_get(input, "left_out");
    write_text(sheet, _("Read"), row_read(input));
    sheet_items(sheet, _("Left out"), left_out, G_MAXINT, write_left_out);
    int unlisted = json_id(input, "left_out_count") - cJSON_GetArraySize(left_out);
    if (unlisted > 0)
        sheet_rowf(sheet, "", _("and %d more"), unlisted);
}

static void write_attempt(Sheet *sheet, const char *label, const cJSON *attempt) {
    sheet_rowf(sheet, label, "%" G_GINT64_FORMAT ". " SECONDS ", %s: %s", json_int(attempt, "attempt", 0),
               json_string(attempt, "start", _("start unknown")),
               translate_word(language_get(), json_string(attempt, "state", "")), json_string(attempt, "summary", ""));
}

static void write_moment(Sheet *sheet, const char *label, const cJSON *moment) {
    enum { MAX_BYTES = 160 };
    const char *device = json_string(moment, "device", "");
    Span line = span_until(span_of(json_string(moment, "text", "")), "\n");
    sheet_rowf(sheet, label, SECONDS " %s%s%.*s%s", json_string(moment, "time", _("time unknown")), device,
               *device ? ": " : "", (int)MIN(line.len, MAX_BYTES), line.at, line.len > MAX_BYTES ? "..." : "");
}

static void write_job(Sheet *sheet, const cJSON *verdict) {
    sheet_row(sheet, _("Job"), json_string(verdict, "job", NULL));
    sheet_row(sheet, _("Name"), json_string(verdict, "job_name", NULL));
    sheet_row(sheet, _("Owner"), json_string(verdict, "owner", NULL));
    sheet_row(sheet, _("Instance"), json_string(verdict, "instance", NULL));
    write_names(sheet, _("Nodes"), json_get(verdict, "nodes"));
    if (json_int(verdict, "ranks", 0))
        sheet_rowf(sheet, _("Ranks"), "%" G_GINT64_FORMAT, json_int(verdict, "ranks", 0));
    const cJSON *attempts = json_get(verdict, "attempts");
    if (cJSON_GetArraySize(attempts) > 1) {
        sheet_rowf(sheet, _("Attempt"), _("%d of %d; --attempt shows another"), json_id(verdict, "attempt"),
                   cJSON_GetArraySize(attempts));
        sheet_items(sheet, "", attempts, MAX_ATTEMPTS, write_attempt);
    }
    write_text(sheet, _("Progress"), progress_text(json_get(verdict, "progress")));
    const cJSON *impact = json_get(verdict, "impact");
    write_text(sheet, _("Impact"), impact_text(impact, language_get()));
    write_names(sheet, _("Who waited"), json_get(impact, "waiting_devices"));
    sheet_items(sheet, _("Timeline"), json_get(verdict, "timeline"), MAX_TIMELINE, write_moment);
    write_names(sheet, _("Not heard from"), json_get(verdict, "unheard_nodes"));
    sheet_items(sheet, _("Missing evidence"), json_get(verdict, "gaps"), MAX_GAPS, write_gap);
    write_input(sheet, json_get(verdict, "input"));
}

enum { FULL_FAULTS = 3, MAX_FAULTS = 32, MAX_CHAINS = 3, MAX_ADVICE = 16 };

static void write_name(Sheet *sheet, const cJSON *fault) {
    sheet_row(sheet, _("Fault"), json_string(fault, "cause_en", NULL));
    sheet_list(sheet, _("Description"), json_get(fault, "description_en"), "\n", MAX_ADVICE);
}

static void write_advice(Sheet *sheet, const cJSON *fault) {
    sheet_list(sheet, _("Incorrect example"), json_get(fault, "error_case"), "\n", MAX_ADVICE);
    sheet_list(sheet, _("Correct example"), json_get(fault, "fixed_case"), "\n", MAX_ADVICE);
    sheet_list(sheet, _("Suggestion"), json_get(fault, "suggestion_en"), "\n", MAX_ADVICE);
}

static void write_chain(Sheet *sheet, const char *label, const cJSON *chain) {
    sheet_row(sheet, label, json_string(chain, "chains", NULL));
}

static void write_fault_event(Sheet *sheet, const cJSON *fault, int place) {
    const cJSON *devices = json_get(fault, "fault_source");
    bool is_wait = g_str_equal(json_string(fault, "role", ""), catalog_role_name(ROLE_WAIT));
    bool leads = place == 0 && cJSON_GetArraySize(devices) > 0 && !is_wait && !json_get(fault, "after_job_end");
    sheet_rowf(sheet, _("Status code"), "%s%s", json_string(fault, "code", ""),
               leads ? _(" (suspected root cause)") : "");
    if (*json_string(fault, "component", ""))
        sheet_rowf(sheet, _("Category"), "%s / %s / %s", json_string(fault, "class", ""),
                   json_string(fault, "component", ""), json_string(fault, "module", ""));
    write_names(sheet, _("Devices"), devices);
    write_name(sheet, fault);
    if (place >= FULL_FAULTS)
        return;
    write_advice(sheet, fault);
    const cJSON *first_event = cJSON_GetArrayItem(cJSON_GetArrayItem(json_get(fault, "event_attr"), 0), 0);
    sheet_row(sheet, _("Key log"), json_string(first_event, "key_info", NULL));
    sheet_items(sheet, _("Propagation"), json_get(fault, "fault_chains"), MAX_CHAINS, write_chain);
}

static void write_detail(Sheet *sheet, const char *label, const cJSON *detail) {
    sheet_row(sheet, label, json_string(detail, "summary", NULL));
}

static void write_slow_fault(Sheet *sheet, const cJSON *fault, G_GNUC_UNUSED int place) {
    sheet_row(sheet, _("Status code"), json_string(fault, "code", NULL));
    write_name(sheet, fault);
    sheet_items(sheet, _("Found"), json_get(fault, "fault_details"), SHEET_LIST_ITEMS, write_detail);
    write_advice(sheet, fault);
}

static void write_faults(Sheet *sheet, const cJSON *section, void (*write)(Sheet *, const cJSON *, int place)) {
    sheet_row(sheet, _("Analysis failed"), json_string(section, "err_msgs", NULL));
    const char *note = json_string(section, "note", "");
    sheet_row(sheet, _("Note"), note);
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
        sheet_rowf(sheet, "", _("and %d more"), count - MAX_FAULTS);
}

static void write_fault_events(Sheet *sheet, const cJSON *section) {
    sheet_row(sheet, _("Key propagation"), json_string(section, "key_fault_propagation", NULL));
    write_faults(sheet, section, write_fault_event);
}

static void write_slow_job(Sheet *sheet, const cJSON *section) {
    write_faults(sheet, section, write_slow_fault);
}

enum { MIN_COLUMNS = 40, MAX_LINKS = 8, CHAIN_END_HOPS = 8 };

static void write_waiting_chain(Sheet *sheet, const char *chain) {
    g_auto(GStrv) hops = g_strsplit(chain, " -> ", -1);
    unsigned count = g_strv_length(hops);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < count; i++) {
        if (i < CHAIN_END_HOPS || i + CHAIN_END_HOPS >= count)
            g_string_append_printf(text, "%s%s", i ? " -> " : "", hops[i]);
        else if (i == CHAIN_END_HOPS)
            g_string_append_printf(text, _(" -> (%u more)"), count - 2 * CHAIN_END_HOPS);
    }
    sheet_row(sheet, _("Waiting chain"), text->str);
}

static void write_root_cause(Sheet *sheet, const cJSON *cluster) {
    const cJSON *symptom = json_get(cluster, "fault_description");
    write_names(sheet, _("Root cause device"), json_get(cluster, "root_cause_device"));
    sheet_rowf(sheet, _("Symptom"), "%s (%" G_GINT64_FORMAT ")", json_string(symptom, "string", ""),
               json_int(symptom, "code", 0));
    sheet_list(sheet, _("Root cause chain"), json_get(cluster, "device_link"), "\n", MAX_LINKS);
    write_waiting_chain(sheet, json_string(cluster, "remote_link", ""));
    write_names(sheet, _("KV link ends"), json_get(cluster, "mindie_error_device"));
    sheet_row(sheet, _("First error"), json_string(cluster, "first_error_device", NULL));
    sheet_row(sheet, _("Last error"), json_string(cluster, "last_error_device", NULL));
    const cJSON *shown = json_get(cluster, "show_device_info");
    const char *culprit = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(cluster, "root_cause_device"), 0));
    if (g_strcmp0(culprit, UNKNOWN_DEVICE) == 0) {
        sheet_row(sheet, _("First error lines"), json_string(shown, "error_log", NULL));
        sheet_entry(sheet,
                    &(SheetEntry){_("Log file"), json_string(shown, "plog_file_path", NULL), .kind = ENTRY_PATH});
    }
    sheet_row(sheet, _("Note"), json_string(cluster, "note", NULL));
}

static void write_versions(Sheet *sheet, const cJSON *report) {
    static const struct {
        const char *key, *label;
    } products[] = {
        {"driver_version", N_("Driver")},   {"firm_version", N_("Firmware")}, {"nnae_version", "NNAE"},
        {"cann_version", "CANN toolkit"},   {"pytorch_version", "PyTorch"},   {"torch_npu_version", "torch_npu"},
        {"mindspore_version", "MindSpore"},
    };
    sheet_heading(sheet, _("Versions"));
    sheet_row(sheet, "faultd", json_string(report, "Version", NULL));
    const cJSON *versions = json_get(json_get(report, "Knowledge_Graph"), "version_info");
    for (size_t i = 0; i < G_N_ELEMENTS(products); i++)
        sheet_row(sheet, _(products[i].label), json_string(versions, products[i].key, NULL));
}

static void write_in_full(Sheet *sheet, const cJSON *report) {
    static const struct {
        const char *key, *title;
        void (*write)(Sheet *sheet, const cJSON *section);
    } sections[] = {
        {"Verdict", NULL, write_verdict},
        {"Verdict", NULL, write_stacks},
        {"Root_Cluster", N_("Root cause analysis"), write_root_cause},
        {"Knowledge_Graph", N_("Fault event analysis"), write_fault_events},
        {"Node_Anomaly", N_("Device resource analysis"), write_slow_job},
        {"Net_Congestion", N_("Network congestion analysis"), write_slow_job},
        {"Verdict", N_("Job"), write_job},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const cJSON *section = json_get(report, sections[i].key);
        if (!section)
            continue;
        if (sections[i].title)
            sheet_heading(sheet, _(sections[i].title));
        sections[i].write(sheet, section);
    }
    write_versions(sheet, report);
}

char *report_to_text(const cJSON *report, TableStyle style) {

    // The keys without a suffix are English already, and a large report is costly to copy.
    g_autoptr(cJSON) localized = language_get() == LANGUAGE_ENGLISH ? NULL : cJSON_Duplicate(report, true);
    json_localize(localized, language_get());
    Sheet sheet = {g_string_new(NULL), MAX(style.columns, MIN_COLUMNS), .has_colour = style.has_colour};
    if (style.form == TABLE_FULL)
        write_in_full(&sheet, localized ?: report);
    else
        screen_write(&sheet, localized ?: report, style.instances);
    return g_string_free(sheet.text, FALSE);
}

char *report_to_table(const cJSON *report, int columns) {
    return report_to_text(report, (TableStyle){TABLE_FULL, .columns = columns});
}
