// Which incident each claim of a verdict belongs to.
#include "aggregator/alert/ledger.h"
#include "common/each.h"
#include "common/text.h"

enum { ID_LENGTH = 10, NAME_BYTES = 256 };
// How long an incident keeps a culprit that the verdict has dropped, while the finding in its place is tentative.
#define DOUBT_US (30 * US_PER_S)
// More than any error in a time zone, which is unknown for logs whose writer no agent has seen.
#define OLD_LOGS_US (US_PER_S * 24 * 3600)

typedef struct {
    Ledger *ledger;
    const AlertSubject *attempt; // NULL for idle devices
    const GPtrArray *claims;
    int64_t now_us;
    GPtrArray *unmatched; // Incident: those of the same subject that no claim has taken yet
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

static bool place_in_attempt(Incident *incident, const AlertSubject *attempt) {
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

static void update(const Review *review, Incident *incident, Claim *claim) {
    bool reopens = incident->resolved_us;
    // Late evidence goes into the report, and wakes nobody for an incident that is over.
    if (reopens && (claim->tentative || (incident->ended_us && !incident->withdrawn)))
        return;
    // Once its attempt has ended, it is for the idle device to show that the fault has cleared.
    if (!incident->ended_us || incident->withdrawn)
        set_time(incident, &incident->missing_us, 0);
    set_flag(incident, &incident->withdrawn, false);
    bool is_doubted = claim->tentative && incident->claim->culprits->len && !claims_overlap(incident->claim, claim);
    incident->doubted_us = !is_doubted ? 0 : incident->doubted_us ? incident->doubted_us : review->now_us;
    if (claim->tentative)
        return;
    bool moved = review->attempt && place_in_attempt(incident, review->attempt);
    if (reopens || !claims_blame_alike(incident->claim, claim))
        forget_acknowledgement(incident);
    if (reopens || moved || !claims_agree(incident->claim, claim))
        ledger_revise(incident, review->now_us);
    incident->resolved_us = 0;
    g_clear_pointer(&incident->resolution, g_free);
    incident->unsaved = incident->unsaved || !claims_read_alike(incident->claim, claim);
    claim_unref(incident->claim);
    incident->claim = claim_ref(claim);
}

// Unique beyond one database, since several aggregators may feed one receiver.
static char *new_id(const Review *review, const Claim *claim) {
    g_autofree char *seed =
        g_strdup_printf("%" G_GINT64_FORMAT " %u %s", review->now_us, review->ledger->incidents->len, claim->summary);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);
    return g_strndup(digest, ID_LENGTH);
}

static bool is_recent(const AlertSubject *attempt, int64_t now_us) {
    return !attempt->ended_us || now_us - attempt->ended_us < LEDGER_HOLD_US;
}

static bool is_of_attempt(const Incident *incident, const AlertSubject *attempt) {
    return incident->job && incident->job_key == attempt->job_key && incident->attempt == attempt->number;
}

// A job that is started again looks for a moment as if its last attempt had resumed.
static bool is_from_before_the_end(const Review *review, const Claim *claim) {
    EACH (const Incident, incident, review->ledger->incidents)
        if (is_of_attempt(incident, review->attempt) && incident->ended_us && claim->since_us <= incident->ended_us)
            return !review->attempt->ended_us && !claim_is_slow(claim);
    return false;
}

static bool is_history(const Review *review, const Claim *claim) {
    const AlertSubject *attempt = review->attempt;
    return attempt && (!is_recent(attempt, review->now_us) || is_from_before_the_end(review, claim) ||
                       (!attempt->watched && claim->latest_us && review->now_us - claim->latest_us > OLD_LOGS_US));
}

static void open_incident(const Review *review, Claim *claim) {
    Incident *incident = g_new(Incident, 1);
    *incident = (Incident){.id = new_id(review, claim), .claim = claim_ref(claim), .opened_us = review->now_us};
    if (review->attempt)
        place_in_attempt(incident, review->attempt);
    ledger_revise(incident, review->now_us);
    g_ptr_array_add(review->ledger->incidents, incident);
}

static bool began_after_it_cleared(const Incident *incident, const Claim *claim) {
    return incident->missing_us && claim->since_us > incident->missing_us;
}

static bool is_same_fault(G_GNUC_UNUSED const Review *review, const Incident *incident, const Claim *claim) {
    if (claim_is_slow(claim))
        return g_str_equal(incident->claim->code, claim->code);
    if (incident->resolved_us &&
        (began_after_it_cleared(incident, claim) || !g_strcmp0(incident->resolution, "merged")))
        return false;
    return claims_overlap(incident->claim, claim) || (!claim->culprits->len && !incident->claim->culprits->len &&
                                                      !g_strcmp0(incident->claim->reason, claim->reason));
}

static bool is_same_open_fault(const Review *review, const Incident *incident, const Claim *claim) {
    return !incident->resolved_us && is_same_fault(review, incident, claim);
}

// One finding of an attempt went as another came: the engine has changed its mind about the same trouble.
static bool has_moved(const Review *review, const Incident *incident, const Claim *claim) {
    if (claim->tentative && incident->doubted_us && ABS(review->now_us - incident->doubted_us) >= DOUBT_US)
        return false;
    return review->attempt && !claim_is_slow(claim) && (!incident->resolved_us || incident->ended_us) &&
           !began_after_it_cleared(incident, claim) && !ledger_persists(review->ledger, incident);
}

typedef bool (*Match)(const Review *review, const Incident *incident, const Claim *claim);
// In order of precedence.
static const Match MATCHES[] = {is_same_open_fault, is_same_fault, has_moved};

static bool give_to_match(const Review *review, Match match, Claim *claim) {
    for (unsigned i = 0; i < review->unmatched->len; i++) {
        if (match(review, review->unmatched->pdata[i], claim)) {
            update(review, g_ptr_array_remove_index(review->unmatched, i), claim);
            return true;
        }
    }
    return false;
}

// Whether a job's incident and a claim on idle devices are about the same fault.
static bool covers(const Incident *incident, const Claim *idle) {
    return incident->job && !incident->resolved_us && !claim_is_slow(incident->claim) &&
           (!incident->ended_us || idle->since_us <= incident->ended_us) && claims_overlap(incident->claim, idle);
}

// A device passes between jobs and idleness with its fault, and keeps its incident.
static bool give_across(const Review *review, Claim *claim) {
    EACH (Incident, incident, review->ledger->incidents) {
        if (!review->attempt && covers(incident, claim))
            return true;
        if (review->attempt && !incident->job && !claim_is_slow(claim) && is_same_open_fault(review, incident, claim)) {
            update(review, incident, claim);
            return true;
        }
    }
    return false;
}

static bool any_overlaps(const GPtrArray *claims, const Incident *incident) {
    EACH (const Claim, claim, claims)
        if (!claim->tentative && !claim_is_slow(claim) && claims_overlap(incident->claim, claim))
            return true;
    return false;
}

static void miss(const Review *review, Incident *incident) {
    if (incident->resolved_us)
        return;
    bool has_ended = review->attempt && review->attempt->ended_us;
    if (has_ended && place_in_attempt(incident, review->attempt))
        incident->unsaved = true;
    if (any_overlaps(review->claims, incident))
        ledger_resolve(incident, "merged", review->now_us);
    else if (has_ended && claim_is_slow(incident->claim))
        ledger_resolve(incident, "job-ended", review->now_us);
    else if (!incident->missing_us)
        set_time(incident, &incident->missing_us, review->now_us);
    set_flag(incident, &incident->withdrawn, has_ended && !incident->resolved_us);
}

static void reconcile(const Review *review) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_ptr_array_extend(left, (GPtrArray *)review->claims, NULL, NULL);
    for (size_t rule = 0; rule < G_N_ELEMENTS(MATCHES); rule++)
        for (unsigned i = 0; i < left->len; i++)
            if (left->pdata[i] && give_to_match(review, MATCHES[rule], left->pdata[i]))
                left->pdata[i] = NULL;
    EACH (Claim, claim, left)
        if (claim && !is_history(review, claim) && !give_across(review, claim) && !claim->tentative)
            open_incident(review, claim);
    EACH (Incident, incident, review->unmatched)
        miss(review, incident);
}

static void review_attempt(Ledger *ledger, const AlertSubject *attempt, bool slow, const GPtrArray *claims,
                           int64_t now_us) {
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    EACH (Incident, incident, ledger->incidents) {
        if (incident->ended_us && !attempt->ended_us)
            continue;
        // Late evidence can show that what looked like a new attempt was none.
        if (incident->job && incident->job_key == attempt->job_key && !attempt->replaced)
            incident->attempt = MIN(incident->attempt, attempt->number);
        if (is_of_attempt(incident, attempt) && claim_is_slow(incident->claim) == slow)
            g_ptr_array_add(own, incident);
    }
    reconcile(&(Review){ledger, attempt, claims, now_us, own});
}

void ledger_review_faults(Ledger *ledger, const AlertSubject *attempt, const GPtrArray *claims, int64_t now_us) {
    review_attempt(ledger, attempt, false, claims, now_us);
    if (attempt->ended_us) {
        g_autoptr(GPtrArray) none = g_ptr_array_new();
        review_attempt(ledger, attempt, true, none, now_us);
    }
    EACH (Incident, incident, ledger->incidents)
        if (is_of_attempt(incident, attempt))
            incident->verdict_hash = attempt->verdict_hash;
}

void ledger_review_recovery(Ledger *ledger, const AlertSubject *attempt, bool recovered, int64_t now_us) {
    EACH (Incident, incident, ledger->incidents)
        if (is_of_attempt(incident, attempt) && !incident->resolved_us && recovered != (incident->recovered_us != 0))
            set_time(incident, &incident->recovered_us, recovered ? now_us : 0);
}

void ledger_review_slowness(Ledger *ledger, const AlertSubject *attempt, const GPtrArray *claims, int64_t now_us) {
    review_attempt(ledger, attempt, true, claims, now_us);
}

static bool is_on_node(const Incident *incident, const char *node) {
    EACH_IN_ARRAY (const Culprit, culprit, incident->claim->culprits)
        if (g_strcmp0(culprit->node, node) == 0)
            return true;
    return false;
}

// An incident whose attempt has ended lasts as long as the idle device shows its fault.
static void follow_device(Incident *incident, const GPtrArray *claims, int64_t now_us) {
    bool standing = false;
    EACH (const Claim, claim, claims)
        standing = standing || covers(incident, claim);
    if (standing || incident->standing)
        set_time(incident, &incident->missing_us, standing ? 0 : now_us);
    set_flag(incident, &incident->standing, standing);
}

void ledger_review_idle(Ledger *ledger, const char *node, const GPtrArray *claims, int64_t now_us) {
    g_autoptr(GPtrArray) own = g_ptr_array_new(), named = g_ptr_array_new();
    // With no job to explain, a finding that blames nothing is nobody's to act on.
    EACH (Claim, claim, claims)
        if (claim->culprits->len)
            g_ptr_array_add(named, claim);
    EACH (Incident, incident, ledger->incidents) {
        if (!is_on_node(incident, node))
            continue;
        if (!incident->job)
            g_ptr_array_add(own, incident);
        else if (incident->ended_us && !incident->resolved_us)
            follow_device(incident, named, now_us);
    }
    reconcile(&(Review){ledger, NULL, named, now_us, own});
}

bool ledger_awaits(const Ledger *ledger, const AlertSubject *attempt, bool failed, int64_t now_us) {
    bool reviewed = false;
    EACH (const Incident, incident, ledger->incidents) {
        if (!is_of_attempt(incident, attempt))
            continue;
        bool may_change = !incident->resolved_us || incident->withdrawn;
        if (may_change && (!incident->ended_us || incident->verdict_hash != attempt->verdict_hash))
            return true;
        reviewed = reviewed || incident->ended_us;
    }
    return failed && !reviewed && is_recent(attempt, now_us);
}
