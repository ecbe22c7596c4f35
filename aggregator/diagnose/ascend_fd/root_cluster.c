#include "aggregator/diagnose/ascend_fd/root_cluster.h"

#include "aggregator/diagnose/ascend_fd/symptom.h"
#include "aggregator/diagnose/rules/queries.h"

enum { ERROR_LINES_SHOWN = 10 };

static int compare_device_ids(const void *a, const void *b) {
    return ORDER(((const Device *)a)->place.device, ((const Device *)b)->place.device);
}

// ascend-fd's list holds devices. It names a server only for a fault of the host, or if no device of it is known.
static void list_place(Report *report, const Attempt *attempt, const Findings *findings, const Candidate *finding,
                       const Place *place) {
    bool is_server = place->node && g_str_equal(place->name, place->node);
    const Server *server = is_server ? g_hash_table_lookup(attempt->servers_by_name, place->node) : NULL;
    bool is_of_host = finding->basis == BASIS_FAULT_WITHOUT_DEVICE || finding->basis == BASIS_SILENT_NODE;
    GPtrArray *names = report->root_cause_devices;
    unsigned listed = names->len;
    g_autoptr(GList) devices =
        server && !is_of_host ? g_list_sort(g_hash_table_get_values(server->devices), compare_device_ids) : NULL;
    for (const GList *item = devices; item; item = item->next) {
        const Device *device = item->data;
        if (finding_against(findings, device) == finding && device->run)
            g_ptr_array_add(names, (void *)device->place.name);
    }
    if (names->len == listed)
        g_ptr_array_add(names, (void *)report_keep(report, place->name));
}

static void list_culprits(Report *report, const Attempt *attempt, const Findings *findings) {
    unsigned ranks_blamed = 0;
    EACH (const Device, device, attempt->devices)
        ranks_blamed += device->run && finding_against(findings, device);
    EACH (const Candidate, finding, findings->list) {
        EACH_IN_ARRAY (const Place, place, finding->places)
            list_place(report, attempt, findings, finding, place);
        // With no ranks, nothing says that a second fault has to do with any job.
        if (!attempt->rank_count)
            break;
    }
    if (report->root_cause_devices->len > 1 && attempt->world && (int)ranks_blamed == attempt->world->size) {
        g_ptr_array_set_size(report->root_cause_devices, 0);
        g_ptr_array_add(report->root_cause_devices, (void *)"ALL Device");
    }
    if (!report->root_cause_devices->len)
        g_ptr_array_add(report->root_cause_devices, (void *)UNKNOWN_DEVICE);
}

static const Device *first_culprit(const Attempt *attempt, const Findings *findings) {
    const Device *first = NULL;
    const Candidate *finding = first_finding(findings);
    EACH (const Device, device, finding ? attempt->devices : NULL)
        if (finding_against(findings, device) == finding &&
            (!first || (!first->first_error.event && device->first_error.event)))
            first = device;
    return first;
}

// Returns the device with the first, or NULL.
static const Device *find_first_and_last_error(Report *report, const Attempt *attempt) {
    const PlacedEvent *first = NULL, *last = NULL;
    EACH (const Device, device, attempt->devices) {
        const PlacedEvent *error = &device->first_error;
        first = error->event && (!first || placed_precedes(error, first)) ? error : first;
        last = error->event && (!last || error->time_us >= last->time_us) ? error : last;
    }
    if (!first || !last)
        return NULL;
    report->first_error = report_keep_evidence(report, evidence_of(first, NULL));
    report->last_error = report_keep_evidence(report, evidence_of(last, NULL));
    return first->device;
}

static void show_error_lines(Report *report, const Attempt *attempt, const Device *device) {
    g_autoptr(GString) lines = g_string_new(NULL);
    unsigned shown = 0;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks)
        EACH (const Fd__Event, event, rank->device == device ? rank->run->evidence : NULL)
            if (event->fact_case == FD__EVENT__FACT_ERROR && shown < ERROR_LINES_SHOWN)
                g_string_append_printf(lines, "%s%s", shown++ ? "\n" : "", event->text);
    report->error_lines = report_keep_evidence(report, evidence_of(&device->first_error, lines->str));
}

static void list_retransmissions(Report *report, const Attempt *attempt, const Findings *findings) {
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const PathFailure, failure, attempt->ended_cleanly ? NULL : attempt->path_failures) {
        if (!failure->is_cqe || !failure->from || !(failure->stands || finding_against(findings, failure->from)))
            continue;
        void *link = (void *)pool_printf(report->pool, "%s -> %s", failure->from->place.name, failure->to->place.name);
        if (g_hash_table_add(listed, link))
            g_ptr_array_add(report->retransmissions, link);
    }
}

static void list_kv_link_ends(Report *report, const Attempt *attempt) {
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const PathFailure, link, attempt->kv_links) {
        Device *ends[] = {link->from, link->to};
        for (size_t i = 0; link->to && i < G_N_ELEMENTS(ends); i++)
            if (g_hash_table_add(listed, ends[i]))
                g_ptr_array_add(report->inference_devices, (void *)ends[i]->place.name);
    }
}

typedef struct {
    bool visited;
    unsigned edges_tried;
} WalkState;

// Depth first, so that each device's earliest wait is followed first. Leaves the path empty if no culprit is reached.
static void walk_to_culprit(const Attempt *attempt, const Findings *findings, unsigned from, GArray *path) {
    g_autofree WalkState *states = g_new0(WalkState, attempt->graph->vertex_count);
    states[from].visited = true;
    g_array_append_val(path, from);
    while (path->len) {
        unsigned vertex = g_array_index(path, unsigned, path->len - 1);
        if (path->len > 1 && finding_against(findings, waitgraph_device(attempt, vertex)))
            return;
        int target = next_awaited(attempt->graph, vertex, &states[vertex].edges_tried);
        if (target < 0) {
            g_array_set_size(path, path->len - 1);
        } else if (!states[target].visited) {
            states[target].visited = true;
            g_array_append_val(path, target);
        }
    }
}

// Along each vertex's earliest wait, to a dead end or once round a loop.
static void walk_to_end(const WaitGraph *graph, unsigned from, GArray *path) {
    g_autofree unsigned *edges_tried = g_new0(unsigned, graph->vertex_count);
    for (int vertex = (int)from; vertex >= 0; vertex = next_awaited(graph, (unsigned)vertex, &edges_tried[vertex])) {
        g_array_append_val(path, vertex);
        if (edges_tried[vertex])
            break;
    }
}

// The first victim to give up, unless the finding knows better.
static const Device *chain_start(const Attempt *attempt, const Findings *findings) {
    const WaitGraph *graph = attempt->graph;
    const Device *start = NULL;
    if (first_finding(findings) && first_finding(findings)->chain_start)
        return first_finding(findings)->chain_start;
    for (unsigned i = 0; i < graph->device_count; i++) {
        const Device *device = attempt->devices->pdata[i];
        if (device->wait.event && graph->first_edge[i] != graph->first_edge[i + 1] &&
            (!start || device->wait.time_us < start->wait.time_us) && !finding_against(findings, device))
            start = device;
    }
    return start;
}

static void trace_chain(Report *report, const Attempt *attempt, const Findings *findings) {
    const Device *start = chain_start(attempt, findings);
    if (!start)
        return;
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(unsigned));
    walk_to_culprit(attempt, findings, start->index, path);
    if (!path->len)
        walk_to_end(attempt->graph, start->index, path);
    EACH_IN_ARRAY (const unsigned, vertex, path)
        if (waitgraph_device(attempt, *vertex))
            g_ptr_array_add(report->waiting_chain, (void *)waitgraph_device(attempt, *vertex)->place.name);
    if (report->waiting_chain->len < 2)
        g_ptr_array_set_size(report->waiting_chain, 0);
}

void root_cluster_fill(Report *report, const Attempt *attempt, const Findings *findings) {
    list_culprits(report, attempt, findings);
    const Device *first_to_err = find_first_and_last_error(report, attempt),
                 *culprit = first_culprit(attempt, findings);
    if (first_to_err)
        show_error_lines(report, attempt, culprit && culprit->first_error.event ? culprit : first_to_err);
    symptom_state(report, attempt, findings, culprit, first_to_err);
    list_retransmissions(report, attempt, findings);
    list_kv_link_ends(report, attempt);
    trace_chain(report, attempt, findings);
}
