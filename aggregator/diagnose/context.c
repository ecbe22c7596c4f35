#include "aggregator/diagnose/context.h"

#include <stdlib.h>

#include "common/each.h"

enum { MOST_GAPS = 1000 };

static void add_gap(Report *report, const Server *server, const char *file, const char *reason, uint64_t lost) {
    if (report->gaps->len >= MOST_GAPS)
        return;
    ReportGap gap = {server->place.name, report_keep(report, file), phrase_of_recorded(report->pool, reason), lost};
    EACH_IN_ARRAY (const ReportGap, known, lost ? NULL : report->gaps)
        if (known->node == gap.node && g_str_equal(known->file, gap.file) && g_str_equal(known->reason, gap.reason))
            return;
    g_array_append_val(report->gaps, gap);
}

static void read_node(Report *report, const Attempt *attempt, const Server *server, GHashTable *version_keys) {
    EACH (const Fd__Event, event, server->events) {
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
    if (server->node->dropped)
        add_gap(report, server, "", DROPPED_EVENTS_REASON, server->node->dropped);
}

static void list_nodes(Report *report, const Attempt *attempt) {
    g_autoptr(GHashTable) version_keys = g_hash_table_new(NULL, NULL);
    EACH (const Server, server, attempt->servers) {
        if (server->node) {
            g_ptr_array_add(report->nodes, (void *)server->place.name);
            read_node(report, attempt, server, version_keys);
        }
        if (server->silent.event || (!server->node && attempt->world))
            g_ptr_array_add(report->unheard, (void *)server->place.name);
    }
    report->ranks = attempt->rank_count;
}

// As unsigned, an unknown rank comes last.
static int compare_ranks(const void *a, const void *b) {
    return ORDER((unsigned)((const Place *)a)->rank, (unsigned)((const Place *)b)->rank);
}

static void list_processes(Report *report, const Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (device->run)
            g_array_append_vals(report->processes, &device->place, 1);
    g_array_sort(report->processes, compare_ranks);
}

static int compare_times(const void *a, const void *b) {
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

// How far a device's printed times are ahead of the job's clock, through its zone or its node's clock.
static int64_t printed_offset(const Device *device) {
    EACH (const Fd__Event, event, device->run->process->filed.events)
        if (event->wall_us && event->fact_case == FD__EVENT__FACT_IDENTITY)
            return event->wall_us - node_time(device->server->node, event->time_us);
    return INT64_MIN;
}

static void note_clocks(Report *report, const Attempt *attempt, Pool *scratch) {
    GArray *offsets = pool_array(scratch, sizeof(int64_t));
    GPtrArray *servers = pool_list(scratch);
    GHashTable *seen = pool_table(scratch);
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
            report_note(report, &count,
                        skew_us > 0 ? N_("Log times on %s are %lld s ahead of the other nodes' (clock or time zone); "
                                         "the diagnosis corrects for that.")
                                    : N_("Log times on %s are %lld s behind the other nodes' (clock or time zone); the "
                                         "diagnosis corrects for that."),
                        ((const Server *)servers->pdata[i])->place.name, (llabs(skew_us) + US_PER_S / 2) / US_PER_S);
    }
}

static void note_recoveries(Report *report, const Attempt *attempt) {
    g_autoptr(GHashTable) noted = g_hash_table_new(NULL, NULL);
    unsigned count = 0;
    EACH_IN_ARRAY (const PlacedEvent, recovery, attempt->recoveries)
        if (event_is_mark(recovery->event, FD__MARK__KIND__RETRY_SUCCEEDED) &&
            g_hash_table_add(noted, recovery->device))
            report_note(report, &count, "%s recovered from a failed operator by retrying it at %s; watch its link.",
                        recovery->device->place.name, walltime_format_seconds(recovery->event->wall_us).text);
}

static void note_missing_logs(Report *report, const Attempt *attempt) {
    unsigned count = 0, on_stdout = 0;
    if (attempt->world && attempt->world->size > (int)attempt->rank_count)
        report_note(report, &count, "There are logs of %u of the job's %d ranks.", attempt->rank_count,
                    attempt->world->size);
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks)
        on_stdout += rank->run->start && rank->run->start->start->logs_to_stdout;
    if (on_stdout)
        report_note(report, &count,
                    on_stdout == 1
                        ? N_("%u rank prints its CANN log instead of saving it (ASCEND_LOG_PRINT_TO_STDOUT).")
                        : N_("%u ranks print their CANN log instead of saving it (ASCEND_LOG_PRINT_TO_STDOUT)."),
                    on_stdout);
}

static void add_moment(Report *report, const PlacedEvent *seen, const char *text) {
    if (!seen || !seen->event || !seen->time_us)
        return;
    Evidence moment = report_keep_evidence(report, evidence_of(seen, text));
    g_array_append_val(report->timeline, moment);
}

// The finding quotes the line itself.
static void add_first_evidence(Report *report, const Finding *finding) {
    Evidence moment = finding->evidence->len ? g_array_index(finding->evidence, Evidence, 0) : (Evidence){0};
    moment.text = phrase(report->pool, "evidence for the finding (%s)", finding->reason);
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

static void draw_timeline(Report *report, const Attempt *attempt, Pool *scratch) {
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
    add_moment(report, cqes.first, N_("first to run out of retransmissions"));
    add_moment(report, lost.first, N_("first to hear of a lost heartbeat"));
    add_moment(report, waits.first, N_("first to give up waiting"));
    add_moment(report, waits.last == waits.first ? NULL : waits.last, N_("last to give up waiting"));
    if (exits.first)
        add_moment(report, exits.first,
                   phrase(scratch, "first to end: %s", exit_text(scratch, exits.first->event->exit)));
    if (exits.last && exits.last != exits.first && !attempt->running)
        add_moment(report, exits.last, phrase(scratch, "last to end: %s", exit_text(scratch, exits.last->event->exit)));
    g_array_sort(report->timeline, compare_moments);
}

void context_add(Report *report, const Attempt *attempt, Pool *scratch) {
    list_nodes(report, attempt);
    list_processes(report, attempt);
    note_missing_logs(report, attempt);
    note_clocks(report, attempt, scratch);
    note_recoveries(report, attempt);
    draw_timeline(report, attempt, scratch);
}

static unsigned export_vertex(Report *report, const Attempt *attempt, const Findings *findings, unsigned *numbers,
                              unsigned vertex) {
    if (!numbers[vertex]) {
        const Device *device = waitgraph_device(attempt, vertex);
        WaitVertex exported = {.is_communicator = !device, .is_culprit = finding_against(findings, device) != NULL};
        exported.place = device ? device->place
                                : place_of(report_keep(report, waitgraph_group(attempt, vertex)->comm->name), NULL, -1);
        g_array_append_val(report->vertices, exported);
        numbers[vertex] = report->vertices->len;
    }
    return numbers[vertex] - 1;
}

void context_add_graph(Report *report, const Attempt *attempt, const Findings *findings) {
    g_autofree unsigned *numbers = g_new0(unsigned, attempt->graph->vertex_count + 1);
    g_autofree unsigned *last_source = g_new0(unsigned, attempt->graph->vertex_count + 1);
    EACH_IN_ARRAY (const Edge, edge, attempt->graph->edges) {
        if (last_source[edge->to] == edge->from + 1)
            continue;
        last_source[edge->to] = edge->from + 1;
        Span name = operator_of(edge->block ? edge->block->wait.tag : "", edge->comm);
        g_autofree char *op = g_strndup(name.at, name.len);
        WaitEdge exported = {.from = export_vertex(report, attempt, findings, numbers, edge->from),
                             .comm = pool_string(report->pool, edge->comm ? edge->comm->name : ""),
                             .op = pool_string(report->pool, op)};
        exported.to = export_vertex(report, attempt, findings, numbers, edge->to);
        g_array_append_val(report->edges, exported);
    }
}
