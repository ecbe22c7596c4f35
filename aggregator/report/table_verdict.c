#include "aggregator/report/culprit_text.h"
#include "aggregator/report/table_sections.h"

enum { MAX_FINDINGS = 8, MAX_EVIDENCE = 3, MAX_GAPS = 8, MAX_ATTEMPTS = 8, MAX_TIMELINE = 10 };

// Times are shown to the second.
#define SECONDS "%.19s"

static void write_evidence(Sheet *sheet, const char *label, const cJSON *evidence) {
    const char *device = json_string(evidence, "device", "");
    const char *file = json_string(evidence, "file", "");
    const char *time = json_string(evidence, "log_time", json_string(evidence, "time", ""));
    g_autofree char *source = g_strdup_printf(SECONDS " %s%s%s", time, device, *device && *file ? ", " : "", file);
    sheet_rowf(sheet, label, "%s%s%s", g_strchug(source), *source ? ":\n" : "", json_string(evidence, "text", ""));
}

// "worker-0 device-3 (rank 3, pid 4103)". A report of the first release has the names alone.
static void write_culprits(Sheet *sheet, const cJSON *finding) {
    g_autoptr(cJSON) culprits = cJSON_CreateArray();
    const cJSON *name, *place = cJSON_GetArrayItem(json_get(finding, "places"), 0);
    cJSON_ArrayForEach (name, json_get(finding, "devices")) {
        g_autofree char *culprit = culprit_text(cJSON_IsString(name) ? name->valuestring : "", place);
        cJSON_AddItemToArray(culprits, cJSON_CreateString(culprit));
        place = place ? place->next : NULL;
    }
    sheet_list(sheet, "Culprit", culprits, ", ", SHEET_LIST_ITEMS);
}

static void write_finding(Sheet *sheet, const char *label, const cJSON *finding) {
    sheet_blank_line(sheet);
    // The opening sentences have told the first finding.
    bool is_first = *label;
    if (!is_first)
        sheet_rowf(sheet, "Also", "%s: %s", json_string(finding, "state", ""), json_string(finding, "summary", ""));
    write_culprits(sheet, finding);
    sheet_rowf(sheet, "Action", "%s: %s", json_string(finding, "action", ""), json_string(finding, "advice", ""));
    sheet_items(sheet, "Evidence", json_get(finding, "evidence"), MAX_EVIDENCE, write_evidence);
}

void table_verdict(Sheet *sheet, const cJSON *verdict) {
    g_autofree char *state = g_ascii_strup(json_string(verdict, "state", ""), -1);
    bool provisional = cJSON_IsTrue(json_get(verdict, "provisional"));
    g_autofree char *opening =
        g_strdup_printf("%s%s: %s", state, provisional ? " (provisional, the job still runs)" : "",
                        json_string(verdict, "summary", ""));
    sheet_paragraph(sheet, opening);
    sheet_items(sheet, "Findings", json_get(verdict, "findings"), MAX_FINDINGS, write_finding);
}

static void write_gap(Sheet *sheet, const char *label, const cJSON *gap) {
    const char *file = json_string(gap, "file", "");
    int64_t lost = json_int(gap, "lost", 0);
    g_autofree char *count = lost ? g_strdup_printf(" (%" G_GINT64_FORMAT " lost)", lost) : g_strdup("");
    sheet_rowf(sheet, label, "%s%s%s: %s%s", json_string(gap, "node", ""), *file ? " " : "", file,
               json_string(gap, "reason", ""), count);
}

static void write_attempt(Sheet *sheet, const char *label, const cJSON *attempt) {
    sheet_rowf(sheet, label, "%" G_GINT64_FORMAT ". " SECONDS ", %s: %s", json_int(attempt, "attempt", 0),
               json_string(attempt, "start", "start unknown"), json_string(attempt, "state", ""),
               json_string(attempt, "summary", ""));
}

static void write_moment(Sheet *sheet, const char *label, const cJSON *moment) {
    enum { MAX_BYTES = 160 };
    const char *device = json_string(moment, "device", "");
    Span line = span_until(span_of(json_string(moment, "text", "")), "\n");
    sheet_rowf(sheet, label, SECONDS " %s%s%.*s%s", json_string(moment, "time", "time unknown"), device,
               *device ? ": " : "", (int)MIN(line.len, MAX_BYTES), line.at, line.len > MAX_BYTES ? "..." : "");
}

void table_job(Sheet *sheet, const cJSON *verdict) {
    sheet_row(sheet, "Job", json_string(verdict, "job", NULL));
    sheet_row(sheet, "Name", json_string(verdict, "job_name", NULL));
    sheet_row(sheet, "Owner", json_string(verdict, "owner", NULL));
    sheet_row(sheet, "Instance", json_string(verdict, "instance", NULL));
    sheet_list(sheet, "Nodes", json_get(verdict, "nodes"), ", ", SHEET_LIST_ITEMS);
    if (json_int(verdict, "ranks", 0))
        sheet_rowf(sheet, "Ranks", "%" G_GINT64_FORMAT, json_int(verdict, "ranks", 0));
    const cJSON *attempts = json_get(verdict, "attempts");
    if (cJSON_GetArraySize(attempts) > 1) {
        sheet_rowf(sheet, "Attempt", "%" G_GINT64_FORMAT " of %d; --attempt shows another",
                   json_int(verdict, "attempt", 0), cJSON_GetArraySize(attempts));
        sheet_items(sheet, "", attempts, MAX_ATTEMPTS, write_attempt);
    }
    sheet_items(sheet, "Timeline", json_get(verdict, "timeline"), MAX_TIMELINE, write_moment);
    sheet_list(sheet, "Not heard from", json_get(verdict, "unheard_nodes"), ", ", SHEET_LIST_ITEMS);
    sheet_items(sheet, "Missing evidence", json_get(verdict, "gaps"), MAX_GAPS, write_gap);
}
