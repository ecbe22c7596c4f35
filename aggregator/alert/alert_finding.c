#include "aggregator/alert/alert_finding.h"

#include "aggregator/report/impact_json.h"
#include "aggregator/report/progress_json.h"
#include "common/each.h"
#include "common/event_json.h"
#include "common/phrase.h"
#include "common/text.h"
#include "common/walltime.h"

enum { MOST_CULPRITS = 256, TEXT_BYTES = 1000, CHUNK_BYTES = 512 };
#define QUIET_US (5 * US_PER_S)

static const char *keep(GStringChunk *strings, const char *text) {
    g_autofree char *clean = text_clean(span_of(text), TEXT_BYTES);
    return g_string_chunk_insert(strings, clean);
}

// `phrases` knows the Chinese of the summary and the advice; it may be NULL.
static AlertFinding *alert_finding_new(const Finding *source, const Evidence *decisive, const Pool *phrases) {
    GStringChunk *strings = g_string_chunk_new(CHUNK_BYTES);
    AlertFinding *finding = g_rc_box_new(AlertFinding);
    *finding = (AlertFinding){
        .state = source->state,
        .action = source->action,
        .blame = source->blame,
        .rank = source->rank,
        .reason = keep(strings, source->reason),
        .code = keep(strings, source->code),
        .summary = keep(strings, source->summary),
        .advice = keep(strings, source->advice),
        .summary_zh = keep(strings, phrase_chinese(phrases, source->summary)),
        .advice_zh = keep(strings, phrase_chinese(phrases, source->advice)),
        .evidence = keep(strings, decisive ? decisive->text : NULL),
        .evidence_zh = keep(strings, decisive ? phrase_chinese(phrases, decisive->text) : NULL),
        .evidence_file = keep(strings, decisive ? decisive->file : NULL),
        .culprits = g_array_new(FALSE, FALSE, sizeof(Place)),
        .since_us = source->since_us,
        .tentative = source->tentative,
        .strings = strings,
    };
    return finding;
}

static void alert_finding_clear(void *data) {
    AlertFinding *finding = data;
    g_string_chunk_free(finding->strings);
    g_array_unref(finding->culprits);
    cJSON_Delete(finding->impact);
    cJSON_Delete(finding->history);
    cJSON_Delete(finding->stack);
}

AlertFinding *alert_finding_ref(AlertFinding *finding) {
    return g_rc_box_acquire(finding);
}

void alert_finding_unref(AlertFinding *finding) {
    g_rc_box_release_full(finding, alert_finding_clear);
}

static void add_culprit(AlertFinding *finding, const Place *place) {
    if (finding->culprits->len == MOST_CULPRITS)
        return;
    Place culprit = *place;
    culprit.name = keep(finding->strings, place->name);
    culprit.node = place->node ? g_string_chunk_insert(finding->strings, place->node) : NULL;
    g_array_append_val(finding->culprits, culprit);
}

static int first_pid(const AlertFinding *finding) {
    return finding->culprits->len ? g_array_index(finding->culprits, Place, 0).pid : -1;
}

static AlertFinding *alert_finding_of_finding(const Report *report, const Finding *source) {
    AlertFinding *finding = alert_finding_new(
        source, source->evidence->len ? &g_array_index(source->evidence, Evidence, 0) : NULL, report->pool);
    // The impact is the whole attempt's, so it goes with the strongest finding alone.
    finding->impact =
        report->findings->len && source == report->findings->pdata[0] ? impact_to_json(&report->impact) : NULL;
    finding->history = history_to_json(report, source);
    finding->stack = stack_to_json(source->stack);
    EACH_IN_ARRAY (const Place, place, source->places)
        add_culprit(finding, place);
    finding->latest_us = source->since_us;
    EACH_IN_ARRAY (const Evidence, evidence, source->evidence)
        finding->latest_us = MAX(finding->latest_us, evidence->time_us);
    return finding;
}

// A finding that blames nobody often comes from a victim, while the evidence of the cause is still on its way.
static bool is_premature(const Report *report, const Finding *source, int64_t now_us) {
    return report->provisional && source->state == VERDICT_UNDETERMINED &&
           (ABS(now_us - source->since_us) < QUIET_US || ABS(now_us - report->last_error.time_us) < QUIET_US);
}

GPtrArray *alert_findings_of_report(const Report *report, int64_t now_us) {
    GPtrArray *findings = g_ptr_array_new_with_free_func((GDestroyNotify)alert_finding_unref);
    const GPtrArray *sources = report ? report->findings : NULL;
    EACH (const Finding, source, sources) {
        AlertFinding *finding = alert_finding_of_finding(report, source);
        finding->tentative = finding->tentative || is_premature(report, source, now_us);
        g_ptr_array_add(findings, finding);
    }
    return findings;
}

static AlertFinding *alert_finding_of_slow_finding(const SlowFindings *slow, const SlowFinding *source) {
    static const Blame blames[SLOW_KIND_COUNT] = {
        [SLOW_CLOCK_HOT] = BLAME_NODE, // its cooling
        [SLOW_CLOCK] = BLAME_DEVICE,   [SLOW_CPU_ALL] = BLAME_NODE,       [SLOW_CPU_ONE] = BLAME_NODE,
        [SLOW_CPU_SOME] = BLAME_NODE,  [SLOW_CONGESTION] = BLAME_NETWORK,
    };
    const SlowKindInfo *kind = slow_kind_info(source->kind);
    g_autoptr(Pool) phrases = phrases_beside(slow->pool);
    const char *summary = phrase(phrases, "%s.", source->summary);
    return alert_finding_new(&(Finding){REASON_SLOW, VERDICT_SUSPECTED, kind->action, blames[source->kind], .rank = -1,
                                        .summary = summary, .advice = source->advice ?: kind->advice,
                                        .code = kind->code},
                             NULL, phrases);
}

GPtrArray *alert_findings_of_slowness(const Report *report, const SlowFindings *slow) {
    GPtrArray *findings = g_ptr_array_new_with_free_func((GDestroyNotify)alert_finding_unref);
    EACH (const Finding, warning, report && report->provisional ? report->progress.warnings : NULL)
        g_ptr_array_add(findings, alert_finding_of_finding(report, warning));
    AlertFinding *by_kind[SLOW_KIND_COUNT] = {0};
    const GPtrArray *sources = slow ? slow->findings : NULL;
    EACH (const SlowFinding, source, sources) {
        if (!source->lasting)
            continue;
        if (!by_kind[source->kind])
            g_ptr_array_add(findings, by_kind[source->kind] = alert_finding_of_slow_finding(slow, source));
        g_autofree char *name =
            source->device < 0 ? g_strdup(source->node) : g_strdup_printf("%s device-%d", source->node, source->device);
        Place place = place_of(name, source->node, source->device);
        place.pid = source->pids->len == 1 ? g_array_index(source->pids, int, 0) : -1;
        add_culprit(by_kind[source->kind], &place);
    }
    return findings;
}

AlertFinding *alert_finding_of_test(void) {
    return alert_finding_new(
        &(Finding){"test", VERDICT_HEALTHY, .rank = -1, .summary = N_("This is a test of faultd's alerts.")}, NULL,
        NULL);
}

bool alert_finding_is_advisory(const AlertFinding *finding) {
    return g_str_equal(finding->reason, REASON_SLOW) || g_str_equal(finding->reason, REASON_NAN_LOSS);
}

bool alert_finding_is_critical(const AlertFinding *finding) {
    return !alert_finding_is_advisory(finding) &&
           (finding->blame != BLAME_JOB || g_str_equal(finding->reason, REASON_HUNG));
}

bool alert_finding_blames_hardware(const AlertFinding *finding) {
    // The first release stored no blame.
    return blame_is_hardware(finding->blame) || finding->action == ACTION_DRAIN_NODE ||
           finding->action == ACTION_CHECK_NETWORK;
}

static bool culprits_overlap(const Place *a, const Place *b) {
    if (!a->node || !b->node)
        return g_str_equal(a->name, b->name);
    return (a->device == b->device || a->device < 0 || b->device < 0) && g_str_equal(a->node, b->node);
}

bool alert_findings_overlap(const AlertFinding *a, const AlertFinding *b) {
    EACH_IN_ARRAY (const Place, ours, a->culprits)
        EACH_IN_ARRAY (const Place, theirs, b->culprits)
            if (culprits_overlap(ours, theirs))
                return true;
    return false;
}

bool alert_findings_blame_alike(const AlertFinding *a, const AlertFinding *b) {
    bool alike = a->culprits->len == b->culprits->len;
    for (unsigned i = 0; alike && i < a->culprits->len; i++)
        alike = g_str_equal(g_array_index(a->culprits, Place, i).name, g_array_index(b->culprits, Place, i).name);
    return alike;
}

bool alert_findings_agree(const AlertFinding *a, const AlertFinding *b) {
    return a->state == b->state && a->action == b->action && a->blame == b->blame && a->rank == b->rank &&
           g_str_equal(a->reason, b->reason) && g_str_equal(a->code, b->code) && alert_findings_blame_alike(a, b);
}

// NULL stands for a JSON null.
static bool are_alike(const cJSON *a, const cJSON *b) {
    return a && a->child ? cJSON_Compare(a, b, true) : !b || !b->child;
}

static void add_copy(cJSON *object, const char *key, const cJSON *value) {
    cJSON_AddItemToObject(object, key, value ? cJSON_Duplicate(value, true) : cJSON_CreateNull());
}

bool alert_findings_read_alike(const AlertFinding *a, const AlertFinding *b) {
    return alert_findings_agree(a, b) && g_str_equal(a->summary, b->summary) && first_pid(a) == first_pid(b) &&
           are_alike(a->impact, b->impact) && are_alike(a->history, b->history);
}

void alert_finding_write(const AlertFinding *finding, cJSON *object) {
    cJSON *devices = cJSON_AddArrayToObject(object, "devices");
    cJSON_AddStringToObject(object, "summary", finding->summary);
    cJSON_AddStringToObject(object, "summary_zh", finding->summary_zh);
    cJSON_AddStringToObject(object, "action", action_name(finding->action));
    cJSON_AddStringToObject(object, "advice", finding->advice);
    cJSON_AddStringToObject(object, "advice_zh", finding->advice_zh);
    cJSON_AddStringToObject(object, "verdict", verdict_state_name(finding->state));
    cJSON_AddStringToObject(object, "reason", finding->reason);
    json_add_text(object, "code", finding->code);
    cJSON_AddStringToObject(object, "blame", blame_name(finding->blame));
    json_add_id(object, "rank", finding->rank);
    json_add_id(object, "pid", first_pid(finding));
    add_copy(object, "stack", finding->stack);
    json_add_text(object, "evidence", finding->evidence);
    if (!g_str_equal(finding->evidence, finding->evidence_zh))
        json_add_text(object, "evidence_zh", finding->evidence_zh);
    json_add_text(object, "evidence_file", finding->evidence_file);
    json_add_utc(object, "since", finding->since_us);
    add_copy(object, "impact", finding->impact);
    add_copy(object, "history", finding->history);
    cJSON *places = cJSON_AddArrayToObject(object, "places");
    EACH_IN_ARRAY (const Place, culprit, finding->culprits) {
        cJSON_AddItemToArray(devices, cJSON_CreateString(culprit->name));
        cJSON *place = json_append_object(places);
        cJSON_AddStringToObject(place, "name", culprit->name);
        json_add_text(place, "node", culprit->node);
        json_add_id(place, "device", culprit->device);
        json_add_id(place, "rank", culprit->rank);
        json_add_id(place, "pid", culprit->pid);
    }
}

AlertFinding *alert_finding_read(const cJSON *object) {
    g_autoptr(Pool) phrases = pool_new();
    Finding source = {
        .reason = json_string(object, "reason", ""),
        .blame = blame_from_name(json_string(object, "blame", "")),
        .rank = (int)json_int(object, "rank", -1),
        .code = json_string(object, "code", ""),
        .summary = phrase_pair(phrases, json_string(object, "summary", ""), json_string(object, "summary_zh", NULL)),
        .advice = phrase_pair(phrases, json_string(object, "advice", ""), json_string(object, "advice_zh", NULL)),
        .since_us = json_utc(object, "since"),
    };
    action_from_name(json_string(object, "action", ""), &source.action);
    source.state = verdict_state_from_name(json_string(object, "verdict", ""));
    Evidence decisive = {
        .text = phrase_pair(phrases, json_string(object, "evidence", ""), json_string(object, "evidence_zh", NULL)),
        .file = json_string(object, "evidence_file", "")};
    AlertFinding *finding = alert_finding_new(&source, &decisive, phrases);
    finding->impact = cJSON_Duplicate(json_get(object, "impact"), true);
    finding->history = cJSON_Duplicate(json_get(object, "history"), true);
    finding->stack = cJSON_Duplicate(json_get(object, "stack"), true);
    const cJSON *places = json_get(object, "places"), *place;
    cJSON_ArrayForEach (place, places)
        add_culprit(finding, &(Place){json_string(place, "name", ""), json_string(place, "node", NULL),
                                      (int)json_int(place, "device", -1), (int)json_int(place, "rank", -1),
                                      (int)json_int(place, "pid", -1)});
    return finding;
}
