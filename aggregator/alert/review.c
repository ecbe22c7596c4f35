#include "aggregator/alert/review.h"

#include "common/each.h"
#include "common/text.h"

enum { ID_LENGTH = 10, NAME_BYTES = 256 };
// How long an incident keeps a culprit that the verdict has dropped, while the finding in its place is tentative.
#define DOUBT_US (30 * US_PER_S)
// More than any error in a time zone, which is unknown for logs whose writer no agent has seen.
#define OLD_LOGS_US (US_PER_S * 24 * 3600)

typedef struct {
    Incidents *incidents;
    const ReviewedAttempt *attempt; // NULL for idle devices
    const GPtrArray *findings;
    int64_t now_us;
    GPtrArray *unmatched; // Incident: those of the same subject that no finding has taken yet
} Review;

static void set_time(Incident *incident, int64_t *field, int64_t time_us) {
    incident->unsaved = incident->unsaved || *field != time_us;
    *field = time_us;
}

static void set_flag(Incident *incident, bool *field, bool value) {
    incident->unsaved = incident->unsaved || *field != value;
    *field = value;
}

// This and the next return whether that is news.
static bool set_name(char **field, const char *name) {
    g_autofree char *old = *field;
    *field = name && *name ? text_clean(span_of(name), NAME_BYTES) : NULL;
    return g_strcmp0(old, *field) != 0;
}

static bool place_in_attempt(Incident *incident, const ReviewedAttempt *attempt) {
    bool is_news = g_strcmp0(incident->job, attempt->job) != 0 || !incident->ended_us != !attempt->ended_us;
    if (is_news) {
        g_free(incident->job);
        incident->job = g_strdup(attempt->job);
        incident->job_key = attempt->job_key;
        incident->is_first_run = attempt->is_first_run;
        incident->attempt = attempt->number;
        incident->ended_us = attempt->ended_us;
    }
    bool is_renamed = set_name(&incident->job_name, attempt->job_name);
    return set_name(&incident->owner, attempt->owner) || is_renamed || is_news;
}

static void forget_acknowledgement(Incident *incident) {
    incident->acknowledged_us = 0;
    g_clear_pointer(&incident->acknowledged_by, g_free);
}

static void update(const Review *review, Incident *incident, AlertFinding *finding) {
    bool reopens = incident->resolved_us;
    // Late evidence goes into the report, and wakes nobody for an incident that is over.
    if (reopens && (finding->tentative || (incident->ended_us && !incident->withdrawn)))
        return;
    // Once its attempt has ended, it is for the idle device to show that the fault has cleared.
    if (!incident->ended_us || incident->withdrawn)
        set_time(incident, &incident->missing_us, 0);
    set_flag(incident, &incident->withdrawn, false);
    bool is_doubted =
        finding->tentative && incident->finding->culprits->len && !alert_findings_overlap(incident->finding, finding);
    incident->doubted_us = !is_doubted ? 0 : incident->doubted_us ? incident->doubted_us : review->now_us;
    if (finding->tentative)
        return;
    bool moved = review->attempt && place_in_attempt(incident, review->attempt);
    if (reopens || !alert_findings_blame_alike(incident->finding, finding))
        forget_acknowledgement(incident);
    if (reopens || moved || !alert_findings_agree(incident->finding, finding))
        incident_revise(incident, review->now_us);
    incident->resolved_us = 0;
    g_clear_pointer(&incident->resolution, g_free);
    incident->unsaved = incident->unsaved || !alert_findings_read_alike(incident->finding, finding);
    alert_finding_unref(incident->finding);
    incident->finding = alert_finding_ref(finding);
}

// Unique beyond one database, since several aggregators may feed one receiver.
static char *new_id(const Review *review, const AlertFinding *finding) {
    g_autofree char *seed =
        g_strdup_printf("%" G_GINT64_FORMAT " %u %s", review->now_us, review->incidents->all->len, finding->summary);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);
    return g_strndup(digest, ID_LENGTH);
}

static bool is_recent(const ReviewedAttempt *attempt, int64_t now_us) {
    return !attempt->ended_us || now_us - attempt->ended_us < INCIDENT_HOLD_US;
}

static bool is_of_attempt(const Incident *incident, const ReviewedAttempt *attempt) {
    return incident->job && incident->job_key == attempt->job_key && incident->attempt == attempt->number;
}

// A job that is started again looks for a moment as if its last attempt had resumed.
static bool is_from_before_the_end(const Review *review, const AlertFinding *finding) {
    EACH (const Incident, incident, review->incidents->all)
        if (is_of_attempt(incident, review->attempt) && incident->ended_us && finding->since_us <= incident->ended_us)
            return !review->attempt->ended_us && !alert_finding_is_advisory(finding);
    return false;
}

static bool is_too_old(const Review *review, const AlertFinding *finding) {
    const ReviewedAttempt *attempt = review->attempt;
    return attempt && (!is_recent(attempt, review->now_us) || is_from_before_the_end(review, finding) ||
                       (!attempt->watched && finding->latest_us && review->now_us - finding->latest_us > OLD_LOGS_US));
}

static void open_incident(const Review *review, AlertFinding *finding) {
    Incident *incident = g_new(Incident, 1);
    *incident =
        (Incident){.id = new_id(review, finding), .finding = alert_finding_ref(finding), .opened_us = review->now_us};
    if (review->attempt)
        place_in_attempt(incident, review->attempt);
    incident_revise(incident, review->now_us);
    g_ptr_array_add(review->incidents->all, incident);
}

static bool began_after_it_cleared(const Incident *incident, const AlertFinding *finding) {
    return incident->missing_us && finding->since_us > incident->missing_us;
}

static bool is_same_fault(G_GNUC_UNUSED const Review *review, const Incident *incident, const AlertFinding *finding) {
    if (alert_finding_is_advisory(finding))
        return g_str_equal(incident->finding->code, finding->code);
    if (incident->resolved_us &&
        (began_after_it_cleared(incident, finding) || !g_strcmp0(incident->resolution, "merged")))
        return false;
    return alert_findings_overlap(incident->finding, finding) ||
           (!finding->culprits->len && !incident->finding->culprits->len &&
            !g_strcmp0(incident->finding->reason, finding->reason));
}

static bool is_same_open_fault(const Review *review, const Incident *incident, const AlertFinding *finding) {
    return !incident->resolved_us && is_same_fault(review, incident, finding);
}

// A card with an alarm may also be where the job raised an exception.
static bool is_same_open_code(const Review *review, const Incident *incident, const AlertFinding *finding) {
    return is_same_open_fault(review, incident, finding) && g_str_equal(incident->finding->code, finding->code);
}

// One finding of an attempt went as another came: the engine has changed its mind about the same trouble.
static bool has_moved(const Review *review, const Incident *incident, const AlertFinding *finding) {
    if (finding->tentative && incident->doubted_us && ABS(review->now_us - incident->doubted_us) >= DOUBT_US)
        return false;
    return review->attempt && !alert_finding_is_advisory(finding) && (!incident->resolved_us || incident->ended_us) &&
           !began_after_it_cleared(incident, finding) && !incidents_fault_persists(review->incidents, incident);
}

typedef bool (*Match)(const Review *review, const Incident *incident, const AlertFinding *finding);
// In order of precedence.
static const Match MATCHES[] = {is_same_open_code, is_same_open_fault, is_same_fault, has_moved};

static bool give_to_match(const Review *review, Match match, AlertFinding *finding) {
    for (unsigned i = 0; i < review->unmatched->len; i++) {
        if (match(review, review->unmatched->pdata[i], finding)) {
            update(review, g_ptr_array_remove_index(review->unmatched, i), finding);
            return true;
        }
    }
    return false;
}

// An error of the job says nothing about the card on which it showed.
static bool is_apart_from_hardware(const AlertFinding *of_job, const AlertFinding *idle) {
    return of_job->blame == BLAME_JOB && alert_finding_blames_hardware(idle);
}

// Whether a job's incident and a finding on idle devices are about the same fault.
static bool covers(const Incident *incident, const AlertFinding *idle) {
    return incident->job && !incident->resolved_us && !alert_finding_is_advisory(incident->finding) &&
           !is_apart_from_hardware(incident->finding, idle) &&
           (!incident->ended_us || idle->since_us <= incident->ended_us) &&
           alert_findings_overlap(incident->finding, idle);
}

// A device passes between jobs and idleness with its fault, and keeps its incident. A job that only inherits
// an alarm opens no second one.
static bool give_across(const Review *review, AlertFinding *finding) {
    EACH (Incident, incident, review->incidents->all) {
        if (!review->attempt && covers(incident, finding))
            return true;
        if (review->attempt && incident->job && g_str_equal(finding->reason, REASON_STANDING_ALARM) &&
            is_same_open_code(review, incident, finding))
            return true;
        if (review->attempt && !incident->job && !alert_finding_is_advisory(finding) &&
            !is_apart_from_hardware(finding, incident->finding) && is_same_open_fault(review, incident, finding)) {
            update(review, incident, finding);
            return true;
        }
    }
    return false;
}

static bool any_overlaps(const GPtrArray *findings, const Incident *incident) {
    EACH (const AlertFinding, finding, findings)
        if (!finding->tentative && !alert_finding_is_advisory(finding) &&
            alert_findings_overlap(incident->finding, finding))
            return true;
    return false;
}

static void miss(const Review *review, Incident *incident) {
    if (incident->resolved_us)
        return;
    bool has_ended = review->attempt && review->attempt->ended_us;
    if (has_ended && place_in_attempt(incident, review->attempt))
        incident->unsaved = true;
    if (any_overlaps(review->findings, incident))
        incident_resolve(incident, "merged", review->now_us);
    else if (has_ended && alert_finding_is_advisory(incident->finding))
        incident_resolve(incident, "job-ended", review->now_us);
    else if (!incident->missing_us)
        set_time(incident, &incident->missing_us, review->now_us);
    set_flag(incident, &incident->withdrawn, has_ended && !incident->resolved_us);
}

static void reconcile(const Review *review) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_ptr_array_extend(left, (GPtrArray *)review->findings, NULL, NULL);
    for (size_t rule = 0; rule < G_N_ELEMENTS(MATCHES); rule++)
        for (unsigned i = 0; i < left->len; i++)
            if (left->pdata[i] && give_to_match(review, MATCHES[rule], left->pdata[i]))
                left->pdata[i] = NULL;
    EACH (AlertFinding, finding, left)
        if (finding && !is_too_old(review, finding) && !give_across(review, finding) && !finding->tentative)
            open_incident(review, finding);
    EACH (Incident, incident, review->unmatched)
        miss(review, incident);
}

static void review_attempt(Incidents *incidents, const ReviewedAttempt *attempt, bool slow, const GPtrArray *findings,
                           int64_t now_us) {
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    EACH (Incident, incident, incidents->all) {
        if (incident->ended_us && !attempt->ended_us)
            continue;
        // Late evidence can show that what looked like a new attempt was none.
        if (incident->job && incident->job_key == attempt->job_key && !attempt->replaced)
            incident->attempt = MIN(incident->attempt, attempt->number);
        if (is_of_attempt(incident, attempt) && alert_finding_is_advisory(incident->finding) == slow)
            g_ptr_array_add(own, incident);
    }
    reconcile(&(Review){incidents, attempt, findings, now_us, own});
}

void review_faults(Incidents *incidents, const ReviewedAttempt *attempt, const GPtrArray *findings, int64_t now_us) {
    review_attempt(incidents, attempt, false, findings, now_us);
    if (attempt->ended_us) {
        g_autoptr(GPtrArray) none = g_ptr_array_new();
        review_attempt(incidents, attempt, true, none, now_us);
    }
    EACH (Incident, incident, incidents->all)
        if (is_of_attempt(incident, attempt))
            incident->verdict_hash = attempt->verdict_hash;
}

void review_end(Incidents *incidents, const ReviewedAttempt *attempt, int64_t now_us) {
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    EACH (Incident, incident, incidents->all) {
        if (!is_of_attempt(incident, attempt) || incident->ended_us || incident->resolved_us)
            continue;
        if (alert_finding_is_advisory(incident->finding))
            miss(&(Review){incidents, attempt, none, now_us, NULL}, incident);
        else if (place_in_attempt(incident, attempt))
            incident_revise(incident, now_us);
    }
}

void review_recovery(Incidents *incidents, const ReviewedAttempt *attempt, bool recovered, int64_t now_us) {
    EACH (Incident, incident, incidents->all)
        if (is_of_attempt(incident, attempt) && !incident->resolved_us && recovered != (incident->recovered_us != 0))
            set_time(incident, &incident->recovered_us, recovered ? now_us : 0);
}

void review_slowness(Incidents *incidents, const ReviewedAttempt *attempt, const GPtrArray *findings, int64_t now_us) {
    review_attempt(incidents, attempt, true, findings, now_us);
}

static bool is_on_node(const Incident *incident, const char *node) {
    EACH_IN_ARRAY (const Place, culprit, incident->finding->culprits)
        if (g_strcmp0(culprit->node, node) == 0)
            return true;
    return false;
}

// An incident whose attempt has ended lasts as long as the idle device shows its fault.
static void follow_device(Incident *incident, const GPtrArray *findings, int64_t now_us) {
    bool on_idle_device = false;
    EACH (const AlertFinding, finding, findings)
        on_idle_device = on_idle_device || covers(incident, finding);
    if (on_idle_device || incident->on_idle_device)
        set_time(incident, &incident->missing_us, on_idle_device ? 0 : now_us);
    set_flag(incident, &incident->on_idle_device, on_idle_device);
}

void review_idle(Incidents *incidents, const char *node, const GPtrArray *findings, int64_t now_us) {
    g_autoptr(GPtrArray) own = g_ptr_array_new(), named = g_ptr_array_new();
    // With no job to explain, a finding that blames nothing is nobody's to act on.
    EACH (AlertFinding, finding, findings)
        if (finding->culprits->len)
            g_ptr_array_add(named, finding);
    EACH (Incident, incident, incidents->all) {
        if (!is_on_node(incident, node))
            continue;
        if (!incident->job)
            g_ptr_array_add(own, incident);
        else if (incident->ended_us && !incident->resolved_us)
            follow_device(incident, named, now_us);
    }
    reconcile(&(Review){incidents, NULL, named, now_us, own});
}

bool review_is_needed(const Incidents *incidents, const ReviewedAttempt *attempt, bool failed, int64_t now_us) {
    bool reviewed = false;
    EACH (const Incident, incident, incidents->all) {
        if (!is_of_attempt(incident, attempt))
            continue;
        bool may_change = !incident->resolved_us || incident->withdrawn;
        if (may_change && (!incident->ended_us || incident->verdict_hash != attempt->verdict_hash))
            return true;
        reviewed = reviewed || incident->ended_us;
    }
    return failed && !reviewed && is_recent(attempt, now_us);
}
