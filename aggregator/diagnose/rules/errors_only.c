// Failures where no rank timed out, and all there is to go by is who logged an error.
#include "aggregator/diagnose/attempt/survived.h"
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"
#include "aggregator/diagnose/rules/silence.h"

enum { LONGEST_QUOTE = 200 };

typedef struct {
    const Attempt *attempt;
    GHashTable *sharers;       // error_hash -> how many ranks began a burst with such a line
    GHashTable *last_waiting;  // Device -> the last mark (PlacedEvent) by which its host waits for it
    const PlacedEvent *failed; // the first failed exit, or NULL
} ErrorSurvey;

static void *key_of(const PlacedEvent *error) {
    return GUINT_TO_POINTER(error_hash(error->event));
}

static unsigned sharers_of(const ErrorSurvey *survey, const PlacedEvent *error) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(survey->sharers, key_of(error)));
}

static bool is_shared(const ErrorSurvey *survey, const PlacedEvent *error) {
    unsigned sharers = sharers_of(survey, error);
    return sharers > 1 && sharers * 2 > survey->attempt->rank_count;
}

static ErrorSurvey survey_errors(const Attempt *attempt, Pool *pool) {
    ErrorSurvey survey = {attempt, pool_table(pool), pool_table(pool), attempt_first_failed_exit(attempt)};
    g_autoptr(GHashTable) last_sharer = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        for (ErrorBurst burst = {0}; error_burst_next(attempt, rank->device, rank->run, &burst);) {
            void *key = key_of(&burst.first);
            if (g_hash_table_lookup(last_sharer, key) != rank->device)
                g_hash_table_insert(survey.sharers, key, GUINT_TO_POINTER(sharers_of(&survey, &burst.first) + 1));
            g_hash_table_insert(last_sharer, key, rank->device);
        }
    }
    EACH_IN_ARRAY (PlacedEvent, mark, attempt->marks)
        if (event_is_mark(mark->event, FD__MARK__KIND__HOST_WAITING))
            g_hash_table_insert(survey.last_waiting, mark->device, mark);
    return survey;
}

// A host that goes on to wait for its device has launched more work, and a failed process does not linger for long.
static bool may_have_ended_it(const ErrorSurvey *survey, const ErrorBurst *burst) {
    const PlacedEvent *waiting = g_hash_table_lookup(survey->last_waiting, burst->first.device);
    if (!burst->first.time_us || burst->is_physical)
        return true;
    return !(waiting && waiting->time_us > burst->last_us && g_hash_table_size(survey->last_waiting) > 1) &&
           !(survey->failed && survey->failed->time_us - burst->last_us > SILENCE_BEFORE_END_US);
}

// The device's first error that most ranks do not have, or else its first. No event if none can be the cause.
static PlacedEvent lead_of(const ErrorSurvey *survey, Device *device) {
    const Attempt *attempt = survey->attempt;
    PlacedEvent lead = {0};
    bool has_own_burst = false;
    for (ErrorBurst burst = {0}; error_burst_next(attempt, device, device->run, &burst);) {
        if (burst.last_us < device->own_error.time_us)
            continue;
        bool is_later = has_own_burst;
        has_own_burst = true;
        if (!may_have_ended_it(survey, &burst) || error_burst_was_survived(attempt, device->run, &burst) ||
            (is_later && attempt->teardown_us && burst.first.time_us > attempt->teardown_us))
            continue;
        if (!is_shared(survey, &burst.first))
            return burst.first;
        lead = lead.event ? lead : burst.first;
    }
    return has_own_burst ? lead : device->own_error;
}

static int compare_leads(const void *left, const void *right) {
    return placed_precedes(right, left) - placed_precedes(left, right);
}

static const char *quote(Pool *pool, const PlacedEvent *error) {
    Span message = error_words(error->event);
    g_autofree char *text = g_utf8_make_valid(message.at, (gssize)message.len);
    bool is_cut = g_utf8_strlen(text, -1) > LONGEST_QUOTE;
    if (is_cut)
        *g_utf8_offset_to_pointer(text, LONGEST_QUOTE) = '\0';
    return as_sentence(pool, pool_printf(pool, "%s%s", text, is_cut ? "..." : ""));
}

static Candidate *add_finding(const GArray *leads, const GPtrArray *blamed, Candidates *out) {
    const PlacedEvent *first = &g_array_index(leads, PlacedEvent, 0);
    const char *advice = *first->event->file
                             ? phrase(out->pool, "Start from that line and those after it, in %s on %s.",
                                      first->event->file, first->server->place.name)
                             : N_("Start from the first error line.");
    Candidate candidate = {BASIS_ERRORS_ONLY,
                           "own-error",
                           blamed && blamed->len ? VERDICT_SUSPECTED : VERDICT_UNDETERMINED,
                           ACTION_INVESTIGATE,
                           .since_us = first->time_us,
                           .advice = advice};
    Candidate *found = candidate_add(out, candidate, blamed);
    EACH_IN_ARRAY (const PlacedEvent, lead, leads)
        candidate_cite(found, lead, NULL);
    return found;
}

static void blame_erring(const ErrorSurvey *survey, GArray *leads, Candidates *out) {
    const Attempt *attempt = survey->attempt;
    const PlacedEvent *first = &g_array_index(leads, PlacedEvent, 0);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    unsigned count = 0;
    bool are_all_victims = true;
    EACH_IN_ARRAY (const PlacedEvent, lead, leads) {
        if (survey->failed && lead->time_us > first->time_us + SAME_FAILURE_US)
            break;
        count++;
        are_all_victims &= lead->device->kernel_waited;
        if (lead->device->place.device >= 0)
            g_ptr_array_add(devices, lead->device);
    }
    g_array_set_size(leads, count);
    // Ranks close their communicators after a failure too.
    bool may_have_finished = attempt_first_to_close(attempt) && !survey->failed && !attempt->launcher_failed;
    bool may_be_elsewhere = attempt->rank_count > 1 && any_rank_is_unread(attempt) &&
                            !(survey->failed && survey->failed->device == first->device);
    Candidate *found =
        add_finding(leads, may_have_finished || may_be_elsewhere || are_all_victims ? NULL : devices, out);
    const char *message = quote(out->pool, first);
    if (!devices->len) {
        candidate_says(out, found, "A process on %s logged an error, but not which device it used: %s",
                       first->server->place.name, message);
    } else if (are_all_victims) {
        found->advice =
            N_("Look for a rank that failed or fell behind first, in the plog and console output of the others.");
        candidate_says(out, found, "A kernel on %s gave up waiting for other ranks, and no log says for which: %s",
                       first->device->place.name, message);
    } else if (may_have_finished) {
        candidate_suspects(found, devices);
        candidate_says(out, found,
                       "All ranks closed down, and the logs do not say whether they had finished. Before "
                       "that, %s logged: %s",
                       first->device->place.name, message);
    } else if (may_be_elsewhere) {
        suspect_beside_unread(attempt, found, devices, out->pool);
        candidate_says(out, found,
                       "No rank timed out in the logs that were read, and the cause may be in the rest. %s logged: %s",
                       first->device->place.name, message);
    } else {
        candidate_says(out, found,
                       devices->len > 1 ? N_("logged errors, and no rank timed out: %s")
                                        : N_("logged an error, and no rank timed out: %s"),
                       message);
    }
}

// CANN logs errors that do no harm, so they count only for a job that has stopped, and not on request.
void rule_errors_only(const Attempt *attempt, Candidates *out) {
    if (attempt->cancelled_us || (attempt->running && !attempt_first_failed_exit(attempt)))
        return;
    ErrorSurvey survey = survey_errors(attempt, out->pool);
    GArray *own = pool_array(out->pool, sizeof(PlacedEvent)), *shared = pool_array(out->pool, sizeof(PlacedEvent));
    bool any_other_error = false;
    EACH (Device, device, attempt->devices)
        any_other_error |= device->own_error.event && !device->kernel_waited && lead_of(&survey, device).event;
    EACH (Device, device, attempt->devices) {
        PlacedEvent lead = device->own_error.event ? lead_of(&survey, device) : (PlacedEvent){0};
        if (lead.event && !(device->kernel_waited && any_other_error))
            g_array_append_val(is_shared(&survey, &lead) ? shared : own, lead);
    }
    g_array_sort(own, compare_leads);
    g_array_sort(shared, compare_leads);
    if (own->len) {
        blame_erring(&survey, own, out);
    } else if (shared->len) {
        const PlacedEvent *first = &g_array_index(shared, PlacedEvent, 0);
        candidate_says(out, add_finding(shared, NULL, out),
                       "%u of %u ranks logged the same error, so it points to no card: %s", sharers_of(&survey, first),
                       attempt->rank_count, quote(out->pool, first));
    }
}
