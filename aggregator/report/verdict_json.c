#include "aggregator/report/verdict_json.h"

#include "common/each.h"
#include "common/walltime.h"

static void add_time(cJSON *object, const char *key, int64_t time_us) {
    json_add_nullable(object, key, time_us ? walltime_format(time_us, ' ').text : NULL);
}

static void add_evidence(cJSON *object, const char *key, const GArray *pieces) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH_IN_ARRAY (const Evidence, piece, pieces) {
        cJSON *json = json_append_object(array);
        json_add_nullable(json, "device", piece->where);
        add_time(json, "time", piece->time_us);
        add_time(json, "log_time", piece->wall_us);
        json_add_nullable(json, "text", piece->text);
        json_add_nullable(json, "file", piece->file);
    }
}

static void add_place_objects(cJSON *object, const char *key, const GArray *places) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH_IN_ARRAY (const Place, place, places) {
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "name", place->name);
        json_add_nullable(json, "node", place->node);
        json_add_id(json, "device", place->device);
        json_add_id(json, "rank", place->rank);
        json_add_id(json, "pid", place->pid);
    }
}

static void add_places(cJSON *object, const GArray *places) {
    cJSON *devices = cJSON_AddArrayToObject(object, "devices");
    cJSON *nodes = cJSON_AddArrayToObject(object, "nodes");
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_IN_ARRAY (const Place, place, places) {
        cJSON_AddItemToArray(devices, cJSON_CreateString(place->name));
        if (place->node && g_hash_table_add(listed, (void *)place->node))
            cJSON_AddItemToArray(nodes, cJSON_CreateString(place->node));
    }
}

static void add_findings(cJSON *verdict, const GPtrArray *findings) {
    cJSON *array = cJSON_AddArrayToObject(verdict, "findings");
    EACH (const Finding, finding, findings) {
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "state", verdict_state_name(finding->state));
        cJSON_AddStringToObject(json, "reason", finding->reason);
        cJSON_AddStringToObject(json, "summary", finding->summary);
        add_places(json, finding->places);
        add_place_objects(json, "places", finding->places);
        json_add_id(json, "rank", finding->rank);
        json_add_id(json, "pid", finding->places->len ? g_array_index(finding->places, Place, 0).pid : -1);
        cJSON_AddStringToObject(json, "blame", blame_name(finding->blame));
        cJSON_AddStringToObject(json, "action", action_name(finding->action));
        cJSON_AddStringToObject(json, "advice", finding->advice);
        json_add_nullable(json, "code", finding->code);
        add_time(json, "since", finding->since_us);
        cJSON_AddBoolToObject(json, "tentative", finding->tentative);
        add_evidence(json, "evidence", finding->evidence);
    }
}

static void add_gaps(cJSON *verdict, const GArray *gaps) {
    cJSON *array = cJSON_AddArrayToObject(verdict, "gaps");
    EACH_IN_ARRAY (const ReportGap, gap, gaps) {
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "node", gap->node);
        cJSON_AddStringToObject(json, "file", gap->file);
        cJSON_AddStringToObject(json, "reason", gap->reason);
        cJSON_AddNumberToObject(json, "lost", (double)gap->lost);
    }
}

static void add_attempts(cJSON *verdict, const GArray *attempts) {
    cJSON *array = cJSON_AddArrayToObject(verdict, "attempts");
    EACH_IN_ARRAY (const AttemptSummary, attempt, attempts) {
        cJSON *json = json_append_object(array);
        cJSON_AddNumberToObject(json, "attempt", attempt->number);
        cJSON_AddStringToObject(json, "state", verdict_state_name(attempt->state));
        cJSON_AddStringToObject(json, "summary", attempt->summary);
        json_add_strings(json, "devices", attempt->devices);
        cJSON_AddNumberToObject(json, "ranks", attempt->ranks);
        add_time(json, "start", attempt->start_us);
        add_time(json, "end", attempt->end_us);
    }
}

// The place of `label` in `labels`, to which it is added on first use. `places` holds each place plus one.
static int label_index(cJSON *labels, GHashTable *places, const char *label) {
    unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(places, label));
    if (!place) {
        place = g_hash_table_size(places) + 1;
        g_hash_table_insert(places, (void *)label, GUINT_TO_POINTER(place));
        cJSON_AddItemToArray(labels, cJSON_CreateString(label));
    }
    return (int)place - 1;
}

static void add_graph(cJSON *verdict, const Report *report) {
    cJSON *graph = cJSON_AddObjectToObject(verdict, "waiting_graph");
    cJSON *vertices = cJSON_AddArrayToObject(graph, "vertices");
    cJSON *communicators = cJSON_AddArrayToObject(graph, "communicators");
    cJSON *culprits = cJSON_AddArrayToObject(graph, "culprits");
    int index = 0;
    EACH_IN_ARRAY (const WaitVertex, vertex, report->vertices) {
        cJSON_AddItemToArray(vertices, cJSON_CreateString(vertex->place.name));
        if (vertex->is_communicator)
            cJSON_AddItemToArray(communicators, cJSON_CreateNumber(index));
        if (vertex->is_culprit)
            cJSON_AddItemToArray(culprits, cJSON_CreateNumber(index));
        index++;
    }
    cJSON *labels = cJSON_AddArrayToObject(graph, "labels");
    cJSON *edges = cJSON_AddArrayToObject(graph, "edges");
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_IN_ARRAY (const WaitEdge, edge, report->edges) {
        int comm = label_index(labels, places, edge->comm);
        const int row[] = {(int)edge->from, (int)edge->to, comm, label_index(labels, places, edge->op)};
        cJSON_AddItemToArray(edges, cJSON_CreateIntArray(row, G_N_ELEMENTS(row)));
    }
}

cJSON *verdict_to_json(const Report *report, bool brief) {
    const Finding *strongest = report->findings->len ? report->findings->pdata[0] : NULL;
    cJSON *verdict = cJSON_CreateObject();
    cJSON_AddStringToObject(verdict, "state", verdict_state_name(report->state));
    cJSON_AddStringToObject(verdict, "summary", report->summary);
    json_add_nullable(verdict, "reason", strongest ? strongest->reason : NULL);
    json_add_nullable(verdict, "action", strongest ? action_name(strongest->action) : NULL);
    json_add_nullable(verdict, "blame", strongest ? blame_name(strongest->blame) : NULL);
    add_findings(verdict, report->findings);
    json_add_strings(verdict, "unheard_nodes", report->unheard);
    add_gaps(verdict, report->gaps);
    json_add_strings(verdict, "notes", report->notes);
    json_add_nullable(verdict, "job", report->job);
    json_add_nullable(verdict, "job_name", report->job_name);
    json_add_nullable(verdict, "owner", report->owner);
    json_add_nullable(verdict, "instance", report->instance);
    cJSON_AddBoolToObject(verdict, "provisional", report->provisional);
    cJSON_AddNumberToObject(verdict, "ranks", report->ranks);
    json_add_strings(verdict, "nodes", report->nodes);
    if (!brief)
        add_place_objects(verdict, "processes", report->processes);
    cJSON_AddNumberToObject(verdict, "attempt", report->attempt);
    add_attempts(verdict, report->attempts);
    add_evidence(verdict, "timeline", report->timeline);
    add_graph(verdict, report);
    return verdict;
}
