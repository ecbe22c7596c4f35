#include <stdlib.h>

#include "aggregator/diagnose/conclude.h"
#include "aggregator/diagnose/faults/hit.h"
#include "aggregator/diagnose/rules/rules.h"

enum { MOST_NOTES_OF_A_KIND = 8, MOST_GAPS = 1000 };

static void add_note(Attempt *attempt, unsigned *count, const char *text) {
    if (++*count <= MOST_NOTES_OF_A_KIND)
        g_ptr_array_add(attempt->report->notes, (void *)report_keep(attempt->report, text));
}

static void add_gap(Report *report, const Server *server, const char *file, const char *reason, uint64_t lost) {
    if (report->gaps->len < MOST_GAPS)
        g_array_append_vals(
            report->gaps,
            &(ReportGap){server->place.name, report_keep(report, file), report_keep(report, reason), lost}, 1);
}

static void read_node(Attempt *attempt, const Server *server, GHashTable *version_keys) {
    Report *report = attempt->report;
    EACH (const Fd__Event, event, server->node->ledger.events) {
        bool predates_job =
            event->time_us && attempt->now_us && node_time(server->node, event->time_us) < attempt->start_us;
        if (event->fact_case == FD__EVENT__FACT_GAP && !predates_job)
            add_gap(report, server, event->file, event->gap->reason, event->gap->lost);
        if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_has_suffix(event->setting->name, "_version") &&
            g_hash_table_add(version_keys, event->setting->name))
            g_array_append_vals(
                report->versions,
                &(ReportVersion){report_keep(report, event->setting->name), report_keep(report, event->setting->value)},
                1);
    }
    if (server->node->ledger.dropped)
        add_gap(report, server, "", "sent more distinct events than are kept for one process",
                server->node->ledger.dropped);
}

static void list_nodes(Attempt *attempt) {
    GHashTable *version_keys = pool_table(attempt->pool);
    EACH (const Server, server, attempt->servers) {
        if (server->node) {
            g_ptr_array_add(attempt->report->nodes, (void *)server->place.name);
            read_node(attempt, server, version_keys);
        }
        if (server->silent.event || (!server->node && attempt->world))
            g_ptr_array_add(attempt->report->unheard, (void *)server->place.name);
    }
    attempt->report->ranks = attempt->rank_count;
}

// As unsigned, an unknown rank comes last.
static int compare_ranks(const void *a, const void *b) {
    return ORDER((unsigned)((const Place *)a)->rank, (unsigned)((const Place *)b)->rank);
}

static void list_processes(Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (device->run)
            g_array_append_vals(attempt->report->processes, &device->place, 1);
    g_array_sort(attempt->report->processes, compare_ranks);
}

static int compare_times(const void *a, const void *b) {
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

// How far a device's printed times are ahead of the job's clock, through its zone or its node's clock.
static int64_t printed_offset(const Device *device) {
    EACH (const Fd__Event, event, device->run->process->ledger.events)
        if (event->wall_us && event->fact_case == FD__EVENT__FACT_IDENTITY)
            return event->wall_us - node_time(device->server->node, event->time_us);
    return INT64_MIN;
}

static void note_clocks(Attempt *attempt) {
    GArray *offsets = pool_array(attempt->pool, sizeof(int64_t));
    GPtrArray *servers = pool_list(attempt->pool);
    GHashTable *seen = pool_table(attempt->pool);
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        int64_t offset_us =
            g_hash_table_contains(seen, rank->device->server) ? INT64_MIN : printed_offset(rank->device);
        if (offset_us != INT64_MIN && g_hash_table_add(seen, rank->device->server)) {
            g_array_append_val(offsets, offset_us);
            g_ptr_array_add(servers, rank->device->server);
        }
    }
    g_autoptr(GArray) sorted = g_array_copy(offsets);
    g_array_sort(sorted, compare_times);
    unsigned count = 0;
    for (unsigned i = 0; i < offsets->len; i++) {
        int64_t skew_us = g_array_index(offsets, int64_t, i) - g_array_index(sorted, int64_t, (sorted->len - 1) / 2);
        if (llabs(skew_us) >= NOTABLE_SKEW_US)
            add_note(attempt, &count,
                     pool_printf(attempt->pool,
                                 "Log times on %s are %lld s %s the other nodes' (clock or time zone); the diagnosis "
                                 "corrects for that.",
                                 ((const Server *)servers->pdata[i])->place.name,
                                 (llabs(skew_us) + US_PER_S / 2) / US_PER_S, skew_us > 0 ? "ahead of" : "behind"));
    }
}

static void note_recoveries(Attempt *attempt) {
    GHashTable *noted = pool_table(attempt->pool);
    unsigned count = 0;
    EACH_IN_ARRAY (const PlacedEvent, recovery, attempt->recoveries)
        if (event_is_mark(recovery->event, FD__MARK__KIND__RETRY_SUCCEEDED) &&
            g_hash_table_add(noted, recovery->device))
            add_note(attempt, &count,
                     pool_printf(attempt->pool,
                                 "%s recovered from a failed operator by retrying it at %s; watch its link.",
                                 recovery->device->place.name, walltime_format_seconds(recovery->event->wall_us).text));
}

// Where the cause is unknown, any exception may be a lead.
static bool is_harmless(const Attempt *attempt, const FaultHit *hit, bool has_stopped) {
    const GPtrArray *findings = attempt->report->findings;
    FaultRole role = fault_hit_role(hit);
    if (findings->len)
        return hit->caught && ((const Finding *)findings->pdata[0])->state != VERDICT_UNDETERMINED;
    bool is_of_job = role == ROLE_OTHER || role == ROLE_PROCESS || role == ROLE_ECHO || role == ROLE_WAIT;
    if (attempt->cancelled_us)
        return hit->caught || (is_of_job && hit->event->fault->console && hit->time_us >= attempt->cancelled_us);
    return !has_stopped && (hit->caught || (attempt->ended_cleanly && is_of_job && *hit_exception(hit) &&
                                            (attempt->is_watched || hit_is_job_error(hit))));
}

void conclude_harmless_exceptions(Attempt *attempt) {
    bool has_stopped = attempt_has_stopped(attempt);
    GHashTable *noted = pool_table(attempt->pool);
    GArray *kept = pool_array(attempt->pool, sizeof(FaultHit));
    unsigned count = 0;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        if (!is_harmless(attempt, hit, has_stopped))
            g_array_append_vals(kept, hit, 1);
        else if (!hit->fatal && *hit_exception(hit) && g_hash_table_add(noted, (void *)hit_exception(hit)))
            add_note(attempt, &count,
                     pool_printf(attempt->pool, "An exception was printed on %s and did not end the job: %s",
                                 hit->place.name, hit_exception(hit)));
    }
    attempt->hits = kept;
}

static void note_missing_logs(Attempt *attempt) {
    unsigned count = 0, on_stdout = 0;
    if (attempt->world && attempt->world->size > (int)attempt->rank_count)
        add_note(attempt, &count,
                 pool_printf(attempt->pool, "There are logs of %u of the job's %d ranks.", attempt->rank_count,
                             attempt->world->size));
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks)
        on_stdout += rank->run->start && rank->run->start->start->logs_to_stdout;
    if (on_stdout)
        add_note(attempt, &count,
                 pool_printf(attempt->pool,
                             "%u ranks print their CANN log instead of saving it (ASCEND_LOG_PRINT_TO_STDOUT).",
                             on_stdout));
}

static void add_moment(Attempt *attempt, const PlacedEvent *seen, const char *text) {
    if (!seen || !seen->event || !seen->time_us)
        return;
    Evidence moment = evidence_of(attempt, seen, text);
    g_array_append_val(attempt->report->timeline, moment);
}

// The finding quotes the line itself.
static void add_first_evidence(Report *report, const Finding *finding) {
    Evidence moment = finding->evidence->len ? g_array_index(finding->evidence, Evidence, 0) : (Evidence){0};
    moment.text = report_printf(report, "evidence for the finding (%s)", finding->reason);
    if (moment.time_us)
        g_array_append_val(report->timeline, moment);
}

static int compare_moments(const void *a, const void *b) {
    return ORDER(((const Evidence *)a)->time_us, ((const Evidence *)b)->time_us);
}

// The first and the last of a kind of moment.
typedef struct {
    const PlacedEvent *first, *last;
} Extent;

static void stretch(Extent *extent, const PlacedEvent *seen) {
    if (!seen->event)
        return;
    extent->first = !extent->first || seen->time_us < extent->first->time_us ? seen : extent->first;
    extent->last = !extent->last || seen->time_us > extent->last->time_us ? seen : extent->last;
}

static void draw_timeline(Attempt *attempt) {
    Report *report = attempt->report;
    EACH (const Finding, finding, report->findings)
        add_first_evidence(report, finding);
    Extent waits = {0}, exits = {0}, cqes = {0}, lost = {0};
    EACH (const Device, device, attempt->devices) {
        stretch(&waits, &device->wait);
        stretch(&exits, &device->exit);
    }
    EACH_IN_ARRAY (const PathFailure, failure, report->findings->len ? attempt->path_failures : NULL)
        if (failure->stands)
            stretch(failure->is_cqe ? &cqes : &lost, &failure->seen);
    add_moment(attempt, cqes.first, "first to run out of retransmissions");
    add_moment(attempt, lost.first, "first to hear of a lost heartbeat");
    add_moment(attempt, waits.first, "first to give up waiting");
    add_moment(attempt, waits.last == waits.first ? NULL : waits.last, "last to give up waiting");
    if (exits.first)
        add_moment(attempt, exits.first,
                   pool_printf(attempt->pool, "first to end: %s", exit_text(attempt, exits.first->event->exit)));
    if (exits.last && exits.last != exits.first && !attempt->running)
        add_moment(attempt, exits.last,
                   pool_printf(attempt->pool, "last to end: %s", exit_text(attempt, exits.last->event->exit)));
    g_array_sort(report->timeline, compare_moments);
}

void conclude_context(Attempt *attempt) {
    list_nodes(attempt);
    list_processes(attempt);
    note_missing_logs(attempt);
    note_clocks(attempt);
    note_recoveries(attempt);
    draw_timeline(attempt);
}
