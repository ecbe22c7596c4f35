// Decides which catalogue matches are faults of the job.
#include "aggregator/diagnose/faults/faults.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/catalog/npu_event.h"
#include "common/each.h"
#include "common/facts.h"
#include "common/source.h"
#include "common/walltime.h"
#include "common/wording.h"

// `known` is false where there are only the node's logs. Then every time counts.
typedef struct {
    bool known;
    int64_t from_us, to_us;
    int64_t near_us;    // some moment of the job, or 0
    int64_t success_us; // see find_success_us
} JobSpan;

static bool shows_failure(const FaultHit *hit) {
    FaultRole role = fault_hit_role(hit);
    return role != ROLE_WARNING && role != ROLE_HARMLESS && !hit->event->fault->incidental &&
           !hit->event->fault->cleared;
}

static JobSpan console_window(const GArray *hits, const FaultScope *scope) {
    JobSpan window = {true, scope->console_start_us - BOARD_CLOCK_ERROR_US,
                      scope->console_end_us + SILENCE_BEFORE_END_US, scope->console_end_us, 0};
    EACH_IN_ARRAY (const FaultHit, hit, hits) {
        if (!hit->event->fault->during_job || !shows_failure(hit))
            continue;
        window.from_us = scope->console_start_us - LONGEST_HANG_US;
        // An error after the console's last time may have come at any time since.
        if (!hit->time_us)
            window.to_us = INT64_MAX;
    }
    return window;
}

static JobSpan job_window(const GArray *hits, const FaultScope *scope) {
    if (scope->end_us)
        return (JobSpan){true, scope->start_us - BOARD_CLOCK_ERROR_US,
                         MAX(scope->end_us, scope->console_end_us) + SILENCE_BEFORE_END_US, scope->end_us, 0};
    // A console with one time says when something happened, but not how long the job ran.
    if (scope->console_end_us > scope->console_start_us)
        return console_window(hits, scope);
    return (JobSpan){.near_us = scope->console_end_us};
}

static void move_into_job_year(FaultHit *hit, const JobSpan *window) {
    if (!hit->event->fault->year_guessed || !window->near_us)
        return;
    int64_t middle_us =
        window->known && window->to_us != INT64_MAX ? window->from_us / 2 + window->to_us / 2 : window->near_us;
    hit->time_us += year_nearest(hit->event->wall_us, middle_us) - hit->event->wall_us;
}

static bool is_outside(const FaultHit *hit, const JobSpan *window) {
    return window->known && hit->time_us && !hit->event->fault->during_job && !hit->from_job &&
           (fault_hit_last_us(hit) < window->from_us || hit->time_us > window->to_us);
}

static bool is_stale(const FaultHit *hit, const JobSpan *window) {
    JobSpan around = {true, window->near_us - LONGEST_HANG_US, window->near_us + LONGEST_HANG_US, window->near_us, 0};
    return !window->known && window->near_us && is_outside(hit, &around);
}

// Collected logs give a container's pids and the kernel gives the host's, so there the program's name must decide.
static bool is_of_another_program(const FaultHit *hit, const FaultScope *scope) {
    return fault_hit_attribute(hit, "program") && !hit->from_job &&
           ((scope->host_pids_known && hit->event->pid >= 0) || !event_says(hit->event, SAYS_JOB_PROGRAM));
}

// Names what a clearing line applies to: one code at one place, or without a code one file.
static char *clearing_key(const char *node, const char *where, const char *code) {
    return g_strjoin("\n", node, where, code, NULL);
}

static char *clearing_key_of(const FaultHit *hit, const char *code) {
    return clearing_key(hit->event->node, *code ? hit->place.name : hit->event->file, code);
}

static bool ends_after(const FaultHit *a, const FaultHit *b) {
    if (a->time_us && b->time_us && fault_hit_last_us(a) != fault_hit_last_us(b))
        return fault_hit_last_us(a) > fault_hit_last_us(b);
    return a->event->offset > b->event->offset;
}

static GHashTable *find_latest_clearings(const GArray *hits, int64_t until_us) {
    GHashTable *clearings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH_IN_ARRAY (FaultHit, hit, hits) {
        if (!hit->event->fault->cleared || hit->time_us > until_us)
            continue;
        g_autofree char *key = clearing_key_of(hit, hit->event->fault->code);
        const FaultHit *latest = g_hash_table_lookup(clearings, key);
        if (!latest || ends_after(hit, latest))
            g_hash_table_replace(clearings, g_steal_pointer(&key), hit);
    }
    return clearings;
}

static bool is_cleared_by(const FaultHit *hit, GHashTable *clearings, const char *code) {
    g_autofree char *key = g_hash_table_size(clearings) ? clearing_key_of(hit, code) : NULL;
    const FaultHit *clearing = key ? g_hash_table_lookup(clearings, key) : NULL;
    return clearing && ends_after(clearing, hit);
}

static bool counts(const FaultHit *hit, const FaultScope *scope, const JobSpan *window, GHashTable *clearings) {
    const Fd__Fault *fault = hit->event->fault;
    if (fault->cleared || fault_hit_role(hit) == ROLE_HARMLESS || is_outside(hit, window))
        return false;
    if (is_cleared_by(hit, clearings, fault->code) || is_cleared_by(hit, clearings, ""))
        return false;
    if (window->known && !fault->second_name && is_of_another_program(hit, scope))
        return false;
    return hit->from_job || !scope->uses || scope->uses(&hit->place, scope->user);
}

// A link's history lists its outages, and ends none of them.
static bool is_outage(const FaultHit *hit) {
    return g_str_equal(hit->event->fault->code, FACT_LINK_DOWN_CODE);
}

// The driver's word is dated when it was asked, so no board's clock blurs whether that was before the job.
static bool is_earlier_alarm(const FaultHit *hit, const FaultScope *scope, const JobSpan *window) {
    if (!scope->earlier_alarms || !fault_hit_is_alarm(hit) || is_outage(hit))
        return false;
    if (hit->event->fault->during_job)
        return (window->known || scope->has_console) && fault_hit_attribute(hit, NPU_EVENT_PREDATES_JOB);
    if (fault_hit_is_polled(hit))
        return hit->time_us < scope->start_us;
    return window->known ? hit->time_us && fault_hit_last_us(hit) < window->from_us
                         : hit->stale && hit->time_us < window->near_us;
}

static bool was_reset_since(const FaultHit *alarm, GHashTable *clearings) {
    g_autofree char *key = clearing_key(alarm->event->node, alarm->event->node, CATALOG_RESET);
    const FaultHit *of_server = g_hash_table_lookup(clearings, key);
    return (of_server && of_server->time_us && ends_after(of_server, alarm)) ||
           is_cleared_by(alarm, clearings, CATALOG_RESET);
}

static bool still_stands(const FaultHit *alarm, const JobSpan *window, GHashTable *clearings) {
    if (is_cleared_by(alarm, clearings, alarm->event->fault->code))
        return false;
    return fault_hit_is_polled(alarm) ||
           (window->near_us - fault_hit_last_us(alarm) <= OLDEST_ALARM_US && !was_reset_since(alarm, clearings));
}

static bool was_outlived(const FaultHit *hit, const FaultScope *scope) {
    return fault_hit_role(hit) == ROLE_ECHO && hit->time_us && !g_str_equal(hit->event->source, SOURCE_PLOG) &&
           scope->console_end_us > fault_hit_last_us(hit) + LONGEST_HANG_US;
}

// The latest time at which a console said that the job had finished or been repaired, or 0.
static int64_t find_success_us(const GArray *hits) {
    int64_t success_us = 0;
    EACH_IN_ARRAY (const FaultHit, hit, hits)
        if (hit->event->fault->cleared && !*hit->event->fault->code)
            success_us = MAX(success_us, hit->time_us);
    return success_us;
}

static bool job_survived(const FaultHit *hit, const JobSpan *window) {
    FaultRole role = fault_hit_role(hit);
    return (role == ROLE_HOST || role == ROLE_OTHER) && !hit->from_job && !hit->event->fault->during_job &&
           hit->time_us && fault_hit_last_us(hit) < window->success_us;
}

// A warning, an error that the job outlived, or a line of the node that cannot be dated needs some other sign that
// the job failed. A launcher's stop tells how the job ended either way.
static bool needs_support(const FaultHit *hit, const FaultScope *scope, const JobSpan *window) {
    const Fd__Fault *fault = hit->event->fault;
    bool undated_host_fault =
        scope->has_console && !window->known && fault_hit_role(hit) == ROLE_HOST && (hit->stale || !window->near_us);
    if (g_str_equal(fault->code, CATALOG_LAUNCHER_STOPPED))
        return false;
    return (fault->incidental && !hit->stands_alone) || was_outlived(hit, scope) || job_survived(hit, window) ||
           undated_host_fault || (window->known && !hit->time_us && !fault->during_job && !hit->from_job);
}

// A card is reset once its job has gone. That clears the driver's alarm, which is the job's cause of death all the
// same.
static bool may_have_killed(const FaultHit *hit, const FaultScope *scope) {
    return fault_hit_is_polled(hit) && fault_hit_role(hit) == ROLE_DEVICE && hit->time_us &&
           hit->time_us <= scope->died_us;
}

void fault_hits_select(GArray *hits, const FaultScope *scope) {
    JobSpan window = job_window(hits, scope);
    EACH_IN_ARRAY (FaultHit, hit, hits) {
        move_into_job_year(hit, &window);
        hit->stale = is_stale(hit, &window);
        hit->stands_alone = !window.near_us && !scope->has_console && !hit->event->fault->during_job;
    }
    window.success_us = find_success_us(hits);
    g_array_sort(hits, (GCompareFunc)fault_hit_compare);

    g_autoptr(GHashTable) all_clearings = find_latest_clearings(hits, INT64_MAX);
    g_autoptr(GHashTable) clearings_before_death = find_latest_clearings(hits, scope->died_us);
    g_autoptr(GArray) counted = g_array_new(false, false, sizeof(FaultHit));
    bool failed = false;
    EACH_IN_ARRAY (FaultHit, hit, hits) {
        GHashTable *clearings = may_have_killed(hit, scope) ? clearings_before_death : all_clearings;
        if (is_earlier_alarm(hit, scope, &window)) {
            hit->is_standing = still_stands(hit, &window, clearings);
            hit->stale = false;
            if (hit->is_standing)
                g_array_append_vals(scope->earlier_alarms, hit, 1);
        } else if (counts(hit, scope, &window, clearings)) {
            g_array_append_vals(counted, hit, 1);
            failed |= shows_failure(hit) && !needs_support(hit, scope, &window);
        }
    }
    g_array_set_size(hits, 0);
    EACH_IN_ARRAY (const FaultHit, hit, counted)
        if (failed || !needs_support(hit, scope, &window))
            g_array_append_vals(hits, hit, 1);
}
