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

VerdictState verdict_state_from_name(const char *name) {
    VerdictState state = VERDICT_CONFIRMED;
    while (state > VERDICT_HEALTHY && !g_str_equal(name, verdict_state_name(state)))
        state--;
    return state;
}

const char *progress_state_name(ProgressState state) {
    static const char *const names[] = {
        [PROGRESS_UNKNOWN] = NC_("word", "unknown"), [PROGRESS_RUNNING] = NC_("word", "running"),
        [PROGRESS_IDLE] = NC_("word", "idle"),       [PROGRESS_PAUSED] = NC_("word", "paused"),
        [PROGRESS_STALLED] = NC_("word", "stalled"), [PROGRESS_HUNG] = NC_("word", "hung"),
    };
    return names[state];
}

Report *report_new(void) {
    Pool *pool = pool_new();
    Report *report = g_atomic_rc_box_new(Report);
    *report = (Report){
        .attempts = pool_array(pool, sizeof(AttemptSummary)),
        .nodes = pool_list(pool),
        .processes = pool_array(pool, sizeof(Place)),
        .summary = "",
        .findings = pool_list(pool),
        .unheard = pool_list(pool),
        .notes = pool_list(pool),
        .gaps = pool_array(pool, sizeof(ReportGap)),
        .crashes = pool_array(pool, sizeof(KernelCrash)),
        .timeline = pool_array(pool, sizeof(Evidence)),
        .alarms = pool_array(pool, sizeof(DriverAlarm)),
        .progress = {.step = -1, .total = -1},
        .symptom = "",
        .root_cause_devices = pool_list(pool),
        .retransmissions = pool_list(pool),
        .waiting_chain = pool_list(pool),
        .inference_devices = pool_list(pool),
        .vertices = pool_array(pool, sizeof(WaitVertex)),
        .edges = pool_array(pool, sizeof(WaitEdge)),
        .versions = pool_array(pool, sizeof(ReportVersion)),
        .faults = pool_list(pool),
        .pool = pool,
    };
    report->first_error = report->last_error = report->error_lines = (Evidence){.text = "", .file = ""};
    return report;
}

const char *report_keep(Report *report, const char *text) {
    return text ? pool_string(report->pool, text) : NULL;
}

const char *report_keep_phrase(Report *report, const char *text) {
    return phrase_copy(report->pool, report->pool, text);
}

void report_add_attempt(Report *report, const AttemptSummary *attempt) {
    AttemptSummary copy = *attempt;
    copy.summary = phrase_pair(report->pool, attempt->summary, attempt->summary_chinese);
    copy.summary_chinese = report_keep(report, attempt->summary_chinese);
    copy.devices = pool_list(report->pool);
    EACH (const char, name, attempt->devices)
        g_ptr_array_add(copy.devices, (void *)report_keep(report, name));
    g_array_append_val(report->attempts, copy);
}

Evidence report_keep_evidence(Report *report, Evidence evidence) {
    evidence.where = report_keep(report, evidence.where);
    evidence.text = report_keep_phrase(report, evidence.text);
    evidence.file = report_keep(report, evidence.file);
    return evidence;
}

void report_note(Report *report, unsigned *count, const char *format, ...) {
    if (++*count > MOST_NOTES_OF_A_KIND)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(report->notes, (void *)phrase_v(report->pool, format, arguments));
    va_end(arguments);
}

static GArray *keep_places(Report *report, const GArray *places) {
    GArray *copy = pool_array(report->pool, sizeof(Place));
    EACH_IN_ARRAY (const Place, place, places) {
        Place kept = {report_keep(report, place->name), report_keep(report, place->node), place->device, place->rank,
                      place->pid};
        g_array_append_val(copy, kept);
    }
    return copy;
}

GArray *report_keep_stack(Report *report, const GArray *stack) {
    GArray *copy = stack ? pool_array(report->pool, sizeof(StackFrame)) : NULL;
    EACH_IN_ARRAY (const StackFrame, frame, stack)
        g_array_append_vals(
            copy, &(StackFrame){report_keep(report, frame->function), report_keep(report, frame->file), frame->line},
            1);
    return copy;
}

Finding *report_keep_finding(Report *report, const Finding *finding) {
    Finding *copy = POOL_NEW(report->pool, Finding);
    *copy = *finding;
    copy->summary = report_keep_phrase(report, finding->summary ?: "");
    copy->advice = report_keep_phrase(report, finding->advice ?: "");
    copy->phrases = report->pool;
    copy->code = report_keep(report, finding->code);
    copy->places = keep_places(report, finding->places);
    copy->suspects = keep_places(report, finding->suspects);
    copy->evidence = pool_array(report->pool, sizeof(Evidence));
    EACH_IN_ARRAY (const Evidence, evidence, finding->evidence)
        g_array_append_vals(copy->evidence, (Evidence[]){report_keep_evidence(report, *evidence)}, 1);
    copy->stack = report_keep_stack(report, finding->stack);
    return copy;
}

Finding *report_add_finding(Report *report, const Finding *finding) {
    Finding *copy = report_keep_finding(report, finding);
    g_ptr_array_add(report->findings, copy);
    return copy;
}

static void clear_report(void *data) {
    Report *report = data;
    slow_findings_free(report->slow);
    pool_free(report->pool);
    g_clear_pointer(&report->place_names, g_ptr_array_unref);
}

Report *report_ref(Report *report) {
    return g_atomic_rc_box_acquire(report);
}

void report_unref(Report *report) {
    if (report)
        g_atomic_rc_box_release_full(report, clear_report);
}
