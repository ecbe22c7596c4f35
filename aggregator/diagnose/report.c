#include "aggregator/diagnose/report.h"

#include "common/each.h"

enum { MOST_NOTES_OF_A_KIND = 8 };

const char *verdict_state_name(VerdictState state) {
    static const char *const names[] = {
        [VERDICT_HEALTHY] = "healthy",     [VERDICT_CANCELLED] = "cancelled", [VERDICT_UNDETERMINED] = "undetermined",
        [VERDICT_SUSPECTED] = "suspected", [VERDICT_CONFIRMED] = "confirmed",
    };
    return names[state];
}

static void free_finding(void *data) {
    Finding *finding = data;
    g_array_unref(finding->places);
    g_array_unref(finding->evidence);
    g_free(finding);
}

static void clear_attempt(void *attempt) {
    g_ptr_array_unref(((AttemptSummary *)attempt)->devices);
}

Report *report_new(void) {
    Report *report = g_atomic_rc_box_new(Report);
    *report = (Report){
        .attempts = g_array_new(FALSE, FALSE, sizeof(AttemptSummary)),
        .nodes = g_ptr_array_new(),
        .processes = g_array_new(FALSE, FALSE, sizeof(Place)),
        .summary = "",
        .findings = g_ptr_array_new_with_free_func(free_finding),
        .unheard = g_ptr_array_new(),
        .notes = g_ptr_array_new(),
        .gaps = g_array_new(FALSE, FALSE, sizeof(ReportGap)),
        .timeline = g_array_new(FALSE, FALSE, sizeof(Evidence)),
        .symptom = "",
        .root_cause_devices = g_ptr_array_new(),
        .retransmissions = g_ptr_array_new(),
        .waiting_chain = g_ptr_array_new(),
        .inference_devices = g_ptr_array_new(),
        .vertices = g_array_new(FALSE, FALSE, sizeof(WaitVertex)),
        .edges = g_array_new(FALSE, FALSE, sizeof(WaitEdge)),
        .versions = g_array_new(FALSE, FALSE, sizeof(ReportVersion)),
        .strings = g_string_chunk_new(4096),
    };
    report->first_error = report->last_error = report->error_lines = (Evidence){.text = "", .file = ""};
    g_array_set_clear_func(report->attempts, clear_attempt);
    return report;
}

const char *report_keep(Report *report, const char *text) {
    return text ? g_string_chunk_insert(report->strings, text) : NULL;
}

void report_add_attempt(Report *report, const AttemptSummary *attempt) {
    AttemptSummary copy = *attempt;
    copy.summary = report_keep(report, attempt->summary);
    copy.devices = g_ptr_array_new();
    EACH (const char, name, attempt->devices)
        g_ptr_array_add(copy.devices, (void *)report_keep(report, name));
    g_array_append_val(report->attempts, copy);
}

const char *report_printf(Report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return report_keep(report, text);
}

Evidence report_keep_evidence(Report *report, Evidence evidence) {
    evidence.where = report_keep(report, evidence.where);
    evidence.text = report_keep(report, evidence.text);
    evidence.file = report_keep(report, evidence.file);
    return evidence;
}

void report_note(Report *report, unsigned *count, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (++*count <= MOST_NOTES_OF_A_KIND)
        g_ptr_array_add(report->notes, (void *)report_keep(report, text));
}

Finding *report_add_finding(Report *report, const Finding *finding) {
    Finding *copy = g_new(Finding, 1);
    *copy = *finding;
    copy->summary = report_keep(report, finding->summary ?: "");
    copy->advice = report_keep(report, finding->advice ?: "");
    copy->code = report_keep(report, finding->code);
    copy->places = g_array_new(FALSE, FALSE, sizeof(Place));
    copy->evidence = g_array_new(FALSE, FALSE, sizeof(Evidence));
    EACH_IN_ARRAY (const Place, place, finding->places) {
        Place kept = {report_keep(report, place->name), report_keep(report, place->node), place->device, place->rank,
                      place->pid};
        g_array_append_val(copy->places, kept);
    }
    EACH_IN_ARRAY (const Evidence, evidence, finding->evidence)
        g_array_append_vals(copy->evidence, (Evidence[]){report_keep_evidence(report, *evidence)}, 1);
    g_ptr_array_add(report->findings, copy);
    return copy;
}

void fault_events_free(FaultEvents *events) {
    if (!events)
        return;
    g_ptr_array_unref(events->faults);
    g_string_chunk_free(events->strings);
    g_free(events);
}

static void clear_report(void *data) {
    Report *report = data;
    GPtrArray *lists[] = {report->nodes,         report->findings,           report->unheard,
                          report->notes,         report->root_cause_devices, report->retransmissions,
                          report->waiting_chain, report->inference_devices};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    GArray *tables[] = {report->attempts, report->gaps,     report->timeline, report->vertices,
                        report->edges,    report->versions, report->processes};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_array_unref(tables[i]);
    fault_events_free(report->faults);
    slow_findings_free(report->slow);
    g_string_chunk_free(report->strings);
    g_clear_pointer(&report->place_names, g_ptr_array_unref);
}

Report *report_ref(Report *report) {
    return g_atomic_rc_box_acquire(report);
}

void report_unref(Report *report) {
    if (report)
        g_atomic_rc_box_release_full(report, clear_report);
}
