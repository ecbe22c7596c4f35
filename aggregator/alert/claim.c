#include "aggregator/alert/claim.h"

#include "common/each.h"
#include "common/event_json.h"
#include "common/text.h"
#include "common/walltime.h"

enum { MOST_CULPRITS = 256, TEXT_BYTES = 1000 };
#define QUIET_US (5 * US_PER_S)

static void culprit_clear(void *data) {
    Culprit *culprit = data;
    g_free(culprit->name);
    g_free(culprit->node);
}

static char *keep(const char *text) {
    return text_clean(span_of(text ? text : ""), TEXT_BYTES);
}

static Claim *claim_new(const Finding *finding, const Evidence *decisive) {
    Claim *claim = g_rc_box_new(Claim);
    *claim = (Claim){
        .state = finding->state,
        .action = finding->action,
        .blame = finding->blame,
        .rank = finding->rank,
        .reason = keep(finding->reason),
        .code = keep(finding->code),
        .summary = keep(finding->summary),
        .advice = keep(finding->advice),
        .evidence = keep(decisive ? decisive->text : NULL),
        .evidence_file = keep(decisive ? decisive->file : NULL),
        .culprits = g_array_new(FALSE, FALSE, sizeof(Culprit)),
        .since_us = finding->since_us,
        .tentative = finding->tentative,
    };
    g_array_set_clear_func(claim->culprits, culprit_clear);
    return claim;
}

static void claim_clear(void *data) {
    Claim *claim = data;
    g_free(claim->reason);
    g_free(claim->code);
    g_free(claim->summary);
    g_free(claim->advice);
    g_free(claim->evidence);
    g_free(claim->evidence_file);
    g_array_unref(claim->culprits);
}

Claim *claim_ref(Claim *claim) {
    return g_rc_box_acquire(claim);
}

void claim_unref(Claim *claim) {
    g_rc_box_release_full(claim, claim_clear);
}

static void add_culprit(Claim *claim, const Place *place) {
    if (claim->culprits->len == MOST_CULPRITS)
        return;
    Culprit culprit = {keep(place->name), g_strdup(place->node), place->device, place->rank, place->pid};
    g_array_append_val(claim->culprits, culprit);
}

static int first_pid(const Claim *claim) {
    return claim->culprits->len ? g_array_index(claim->culprits, Culprit, 0).pid : -1;
}

static Claim *claim_of_finding(const Finding *finding) {
    Claim *claim = claim_new(finding, finding->evidence->len ? &g_array_index(finding->evidence, Evidence, 0) : NULL);
    EACH_IN_ARRAY (const Place, place, finding->places)
        add_culprit(claim, place);
    claim->latest_us = finding->since_us;
    EACH_IN_ARRAY (const Evidence, evidence, finding->evidence)
        claim->latest_us = MAX(claim->latest_us, evidence->time_us);
    return claim;
}

// A finding that blames nobody is often the first echo of news that is still on its way.
static bool is_premature(const Report *report, const Finding *finding, int64_t now_us) {
    return report->provisional && finding->state == VERDICT_UNDETERMINED &&
           (ABS(now_us - finding->since_us) < QUIET_US || ABS(now_us - report->last_error.time_us) < QUIET_US);
}

GPtrArray *claims_of_report(const Report *report, int64_t now_us) {
    GPtrArray *claims = g_ptr_array_new_with_free_func((GDestroyNotify)claim_unref);
    const GPtrArray *findings = report ? report->findings : NULL;
    EACH (const Finding, finding, findings) {
        Claim *claim = claim_of_finding(finding);
        claim->tentative = claim->tentative || is_premature(report, finding, now_us);
        g_ptr_array_add(claims, claim);
    }
    return claims;
}

static Claim *claim_of_slow_finding(const SlowFinding *finding) {
    static const Blame blames[SLOW_KIND_COUNT] = {
        [SLOW_CLOCK_HOT] = BLAME_NODE, // its cooling
        [SLOW_CLOCK] = BLAME_DEVICE,   [SLOW_CPU_ALL] = BLAME_NODE,       [SLOW_CPU_ONE] = BLAME_NODE,
        [SLOW_CPU_SOME] = BLAME_NODE,  [SLOW_CONGESTION] = BLAME_NETWORK,
    };
    const SlowKindInfo *kind = slow_kind_info(finding->kind);
    g_autofree char *summary = g_strconcat(finding->summary, ".", NULL);
    return claim_new(&(Finding){REASON_SLOW, VERDICT_SUSPECTED, kind->action, blames[finding->kind], .rank = -1,
                                .summary = summary, .advice = kind->advice, .code = kind->code},
                     NULL);
}

GPtrArray *claims_of_slowness(const SlowFindings *slow) {
    GPtrArray *claims = g_ptr_array_new_with_free_func((GDestroyNotify)claim_unref);
    Claim *by_kind[SLOW_KIND_COUNT] = {0};
    const GPtrArray *findings = slow ? slow->findings : NULL;
    EACH (const SlowFinding, finding, findings) {
        if (!finding->lasting)
            continue;
        if (!by_kind[finding->kind])
            g_ptr_array_add(claims, by_kind[finding->kind] = claim_of_slow_finding(finding));
        g_autofree char *name = finding->device < 0 ? g_strdup(finding->node)
                                                    : g_strdup_printf("%s device-%d", finding->node, finding->device);
        Place place = place_of(name, finding->node, finding->device);
        place.pid = finding->pids->len == 1 ? g_array_index(finding->pids, int, 0) : -1;
        add_culprit(by_kind[finding->kind], &place);
    }
    return claims;
}

Claim *claim_of_test(void) {
    return claim_new(&(Finding){"test", VERDICT_HEALTHY, .rank = -1, .summary = "This is a test of faultd's alerts."},
                     NULL);
}

bool claim_is_slow(const Claim *claim) {
    return g_str_equal(claim->reason, REASON_SLOW);
}

bool claim_blames_hardware(const Claim *claim) {
    return (claim->blame != BLAME_JOB && claim->blame != BLAME_UNKNOWN) || claim->action == ACTION_DRAIN_NODE ||
           claim->action == ACTION_CHECK_NETWORK;
}

static bool culprits_overlap(const Culprit *a, const Culprit *b) {
    if (!a->node || !b->node)
        return g_str_equal(a->name, b->name);
    return (a->device == b->device || a->device < 0 || b->device < 0) && g_str_equal(a->node, b->node);
}

bool claims_overlap(const Claim *a, const Claim *b) {
    EACH_IN_ARRAY (const Culprit, ours, a->culprits)
        EACH_IN_ARRAY (const Culprit, theirs, b->culprits)
            if (culprits_overlap(ours, theirs))
                return true;
    return false;
}

bool claims_blame_alike(const Claim *a, const Claim *b) {
    bool alike = a->culprits->len == b->culprits->len;
    for (unsigned i = 0; alike && i < a->culprits->len; i++)
        alike = g_str_equal(g_array_index(a->culprits, Culprit, i).name, g_array_index(b->culprits, Culprit, i).name);
    return alike;
}

bool claims_agree(const Claim *a, const Claim *b) {
    return a->state == b->state && a->action == b->action && a->blame == b->blame && a->rank == b->rank &&
           g_str_equal(a->reason, b->reason) && g_str_equal(a->code, b->code) && claims_blame_alike(a, b);
}

bool claims_read_alike(const Claim *a, const Claim *b) {
    return claims_agree(a, b) && g_str_equal(a->summary, b->summary) && first_pid(a) == first_pid(b);
}

void claim_write(const Claim *claim, cJSON *object) {
    cJSON *devices = cJSON_AddArrayToObject(object, "devices");
    cJSON_AddStringToObject(object, "summary", claim->summary);
    cJSON_AddStringToObject(object, "action", action_name(claim->action));
    cJSON_AddStringToObject(object, "advice", claim->advice);
    cJSON_AddStringToObject(object, "verdict", verdict_state_name(claim->state));
    cJSON_AddStringToObject(object, "reason", claim->reason);
    json_add_text(object, "code", claim->code);
    cJSON_AddStringToObject(object, "blame", blame_name(claim->blame));
    json_add_id(object, "rank", claim->rank);
    json_add_id(object, "pid", first_pid(claim));
    json_add_text(object, "evidence", claim->evidence);
    json_add_text(object, "evidence_file", claim->evidence_file);
    json_add_utc(object, "since", claim->since_us);
    cJSON *places = cJSON_AddArrayToObject(object, "places");
    EACH_IN_ARRAY (const Culprit, culprit, claim->culprits) {
        cJSON_AddItemToArray(devices, cJSON_CreateString(culprit->name));
        cJSON *place = json_append_object(places);
        cJSON_AddStringToObject(place, "name", culprit->name);
        json_add_text(place, "node", culprit->node);
        json_add_id(place, "device", culprit->device);
        json_add_id(place, "rank", culprit->rank);
        json_add_id(place, "pid", culprit->pid);
    }
}

Claim *claim_read(const cJSON *object) {
    Finding finding = {
        .reason = json_string(object, "reason", ""),
        .blame = blame_from_name(json_string(object, "blame", "")),
        .rank = (int)json_int(object, "rank", -1),
        .code = json_string(object, "code", ""),
        .summary = json_string(object, "summary", ""),
        .advice = json_string(object, "advice", ""),
        .since_us = json_utc(object, "since"),
    };
    action_from_name(json_string(object, "action", ""), &finding.action);
    for (VerdictState state = VERDICT_UNDETERMINED; state <= VERDICT_CONFIRMED; state++)
        if (g_str_equal(verdict_state_name(state), json_string(object, "verdict", "")))
            finding.state = state;
    Evidence decisive = {.text = json_string(object, "evidence", ""), .file = json_string(object, "evidence_file", "")};
    Claim *claim = claim_new(&finding, &decisive);
    const cJSON *places = json_get(object, "places"), *place;
    cJSON_ArrayForEach (place, places)
        add_culprit(claim, &(Place){json_string(place, "name", ""), json_string(place, "node", NULL),
                                    (int)json_int(place, "device", -1), (int)json_int(place, "rank", -1),
                                    (int)json_int(place, "pid", -1)});
    return claim;
}
