#include "aggregator/diagnose/conclude.h"
#include "aggregator/diagnose/rules/rules.h"

enum { ERROR_LINES_SHOWN = 10 };

static int compare_device_ids(const void *a, const void *b) {
    return ORDER(((const Device *)a)->place.device, ((const Device *)b)->place.device);
}

// ascend-fd's list holds devices. It names a server only for a fault of the host, or if no device of it is known.
static void list_place(Attempt *attempt, const Finding *finding, const Place *place) {
    bool is_server = place->node && g_str_equal(place->name, place->node);
    const Server *server = is_server ? g_hash_table_lookup(attempt->servers_by_name, place->node) : NULL;
    bool is_of_host = g_str_equal(finding->reason, "host-fault") || g_str_equal(finding->reason, "node-silent");
    GPtrArray *names = attempt->report->root_cause_devices;
    unsigned listed = names->len;
    g_autoptr(GList) devices =
        server && !is_of_host ? g_list_sort(g_hash_table_get_values(server->devices), compare_device_ids) : NULL;
    for (const GList *item = devices; item; item = item->next) {
        const Device *device = item->data;
        if (device->blamed == finding && device->run)
            g_ptr_array_add(names, (void *)device->place.name);
    }
    if (names->len == listed)
        g_ptr_array_add(names, (void *)place->name);
}

static void list_culprits(Attempt *attempt) {
    Report *report = attempt->report;
    unsigned ranks_blamed = 0;
    EACH (const Device, device, attempt->devices)
        ranks_blamed += device->blamed && device->run;
    EACH (const Finding, finding, report->findings) {
        EACH_IN_ARRAY (const Place, place, finding->places)
            list_place(attempt, finding, place);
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

static const Device *first_culprit(const Attempt *attempt) {
    const Device *first = NULL;
    const Finding *finding = attempt->report->findings->len ? attempt->report->findings->pdata[0] : NULL;
    EACH (const Device, device, finding ? attempt->devices : NULL)
        if (device->blamed == finding && (!first || (!first->first_error.event && device->first_error.event)))
            first = device;
    return first;
}

// A failed KV-cache pull replaces the code; a failed link only adds to its text.
static void state_symptom(const Attempt *attempt, Symptom symptom) {
    Report *report = attempt->report;
    symptom = attempt->kv_symptom == SYMPTOM_KV_PULL ? SYMPTOM_KV_PULL : symptom;
    report->symptom_code = (int)symptom;
    report->symptom = attempt->kv_symptom == SYMPTOM_KV_LINK
                          ? report_printf(report, "%s %s", symptom_text(symptom), symptom_text(SYMPTOM_KV_LINK))
                          : symptom_text(symptom);
}

static const Device *find_first_and_last_error(Attempt *attempt) {
    const PlacedEvent *first = NULL, *last = NULL;
    EACH (const Device, device, attempt->devices) {
        const PlacedEvent *error = &device->first_error;
        first = error->event && (!first || placed_precedes(error, first)) ? error : first;
        last = error->event && (!last || error->time_us >= last->time_us) ? error : last;
    }
    if (!first || !last)
        return NULL;
    attempt->report->first_error = evidence_of(attempt, first, NULL);
    attempt->report->last_error = evidence_of(attempt, last, NULL);
    return first->device;
}

static void show_error_lines(Attempt *attempt, const Device *device) {
    g_autoptr(GString) lines = g_string_new(NULL);
    unsigned shown = 0;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks)
        EACH (const Fd__Event, event, rank->device == device ? rank->run->evidence : NULL)
            if (event->fact_case == FD__EVENT__FACT_ERROR && shown < ERROR_LINES_SHOWN)
                g_string_append_printf(lines, "%s%s", shown++ ? "\n" : "", event->text);
    attempt->report->error_lines = evidence_of(attempt, &device->first_error, lines->str);
}

static void list_retransmissions(Attempt *attempt) {
    GHashTable *listed = pool_table(attempt->pool);
    EACH_IN_ARRAY (const PathFailure, failure, attempt->ended_cleanly ? NULL : attempt->path_failures) {
        if (!failure->is_cqe || !failure->from || !(failure->stands || failure->from->blamed))
            continue;
        const char *link = pool_printf(attempt->pool, "%s -> %s", failure->from->place.name, failure->to->place.name);
        if (g_hash_table_add(listed, (void *)link))
            g_ptr_array_add(attempt->report->retransmissions, (void *)report_keep(attempt->report, link));
    }
}

// The chain starts at the first victim to give up.
static void trace_chain(Attempt *attempt) {
    const WaitGraph *graph = attempt->graph;
    const Device *start = attempt->chain_start;
    for (unsigned i = 0; i < graph->device_count && !attempt->chain_start; i++) {
        const Device *device = attempt->devices->pdata[i];
        bool is_victim = !device->blamed && device->wait.event && graph->first_edge[i] != graph->first_edge[i + 1];
        start = is_victim && (!start || device->wait.time_us < start->wait.time_us) ? device : start;
    }
    const GArray *path = start ? waitgraph_walk(attempt, start->index) : NULL;
    EACH_IN_ARRAY (const unsigned, vertex, path)
        if (waitgraph_device(attempt, *vertex))
            g_ptr_array_add(attempt->report->waiting_chain, (void *)waitgraph_device(attempt, *vertex)->place.name);
    if (attempt->report->waiting_chain->len < 2)
        g_ptr_array_set_size(attempt->report->waiting_chain, 0);
}

static unsigned export_vertex(Attempt *attempt, unsigned *numbers, unsigned vertex) {
    if (!numbers[vertex]) {
        const Device *device = waitgraph_device(attempt, vertex);
        WaitVertex exported = {.is_communicator = !device, .is_culprit = device && device->blamed};
        exported.place =
            device ? device->place
                   : place_of(report_keep(attempt->report, waitgraph_group(attempt, vertex)->comm->name), NULL, -1);
        g_array_append_val(attempt->report->vertices, exported);
        numbers[vertex] = attempt->report->vertices->len;
    }
    return numbers[vertex] - 1;
}

static void export_graph(Attempt *attempt) {
    Report *report = attempt->report;
    g_autofree unsigned *numbers = g_new0(unsigned, attempt->graph->vertex_count + 1);
    g_autofree unsigned *last_source = g_new0(unsigned, attempt->graph->vertex_count + 1);
    EACH_IN_ARRAY (const Edge, edge, attempt->graph->edges) {
        if (last_source[edge->to] == edge->from + 1)
            continue;
        last_source[edge->to] = edge->from + 1;
        Span name = operator_of(edge->block ? edge->block->wait.tag : "", edge->comm);
        g_autofree char *op = g_strndup(name.at, name.len);
        WaitEdge exported = {.from = export_vertex(attempt, numbers, edge->from),
                             .comm = g_string_chunk_insert_const(report->strings, edge->comm ? edge->comm->name : ""),
                             .op = g_string_chunk_insert_const(report->strings, op)};
        exported.to = export_vertex(attempt, numbers, edge->to);
        g_array_append_val(report->edges, exported);
    }
}

void conclude_root_cluster(Attempt *attempt) {
    list_culprits(attempt);
    const Device *first_to_err = find_first_and_last_error(attempt), *culprit = first_culprit(attempt);
    if (first_to_err)
        show_error_lines(attempt, culprit && culprit->first_error.event ? culprit : first_to_err);
    state_symptom(attempt, symptom_of_attempt(attempt, culprit, first_to_err));
    list_retransmissions(attempt);
    trace_chain(attempt);
    export_graph(attempt);
}
