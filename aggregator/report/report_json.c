// The report's top level, ascend-fd's Root_Cluster and the Verdict.
#include "aggregator/report/impact_json.h"
#include "aggregator/report/progress_json.h"
#include "aggregator/report/render.h"
#include "common/each.h"
#include "common/embed.h"
#include "common/walltime.h"

static void add_chain(cJSON *cluster, const GPtrArray *names) {
    g_autoptr(GString) chain = g_string_new(NULL);
    EACH (const char, name, names)
        g_string_append_printf(chain, "%s%s", chain->len ? " -> " : "", name);
    cJSON_AddStringToObject(cluster, "remote_link", chain->str);
}

static void add_error_device(cJSON *cluster, const char *key, const Evidence *error) {
    if (!error->where) {
        cJSON_AddNullToObject(cluster, key);
        return;
    }
    g_autofree char *text = g_strdup_printf(
        "%s: %s", error->where, error->wall_us ? walltime_format(error->wall_us, '-').text : "time unknown");
    cJSON_AddStringToObject(cluster, key, text);
}

static void add_note(cJSON *cluster, const Report *report) {
    g_autoptr(Pool) pool = phrases_beside(report->pool);
    GPtrArray *numbered = pool_list(pool);
    EACH (const char, note, report->notes)
        g_ptr_array_add(numbered,
                        (void *)(report->notes->len > 1 ? phrase(pool, "%u. %s", numbered->len + 1, note) : note));
    json_add_phrase(cluster, "note", pool, phrase_join(pool, numbered, "\n"));
}

static void add_error_lines(cJSON *cluster, const Report *report) {
    cJSON *info = cJSON_AddObjectToObject(cluster, "show_device_info");
    const Evidence *lines = &report->error_lines;
    if (!lines->where)
        return;
    bool blamed = g_ptr_array_find_with_equal_func(report->root_cause_devices, lines->where, g_str_equal, NULL);
    cJSON_AddStringToObject(info, "device_type", blamed ? "first_root_device" : "first_error_device");
    cJSON_AddStringToObject(info, "device", lines->where);
    cJSON_AddStringToObject(info, "plog_file_path", lines->file);
    cJSON_AddStringToObject(info, "error_log", lines->text);
}

// The blamed devices by worker, or every worker if none is blamed. An empty list stands for all of its devices.
static void add_examined_devices(cJSON *cluster, const Report *report) {
    cJSON *workers = cJSON_AddObjectToObject(cluster, "detect_workers_devices");
    g_autoptr(GHashTable) lists = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Finding, finding, report->findings) {
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (!place->node)
                continue;
            if (!g_hash_table_contains(lists, place->node))
                g_hash_table_insert(lists, (void *)place->node, cJSON_AddArrayToObject(workers, place->node));
            g_autofree char *id = g_strdup_printf("%d", place->device);
            if (place->device >= 0)
                cJSON_AddItemToArray(g_hash_table_lookup(lists, place->node), cJSON_CreateString(id));
        }
    }
    if (g_hash_table_size(lists) == 0)
        EACH (const char, node, report->nodes)
            cJSON_AddArrayToObject(workers, node);
}

static void add_root_cluster(cJSON *json, const Report *report) {
    cJSON *cluster = cJSON_AddObjectToObject(json, "Root_Cluster");
    cJSON_AddTrueToObject(cluster, "analyze_success");
    cJSON *symptom = cJSON_AddObjectToObject(cluster, "fault_description");
    cJSON_AddNumberToObject(symptom, "code", report->symptom_code);
    json_add_phrase(symptom, "string", report->pool, report->symptom);
    json_add_strings(cluster, "root_cause_device", report->root_cause_devices);
    json_add_strings(cluster, "device_link", report->retransmissions);
    add_chain(cluster, report->waiting_chain);
    add_error_device(cluster, "first_error_device", &report->first_error);
    add_error_device(cluster, "last_error_device", &report->last_error);
    add_note(cluster, report);
    cJSON_AddArrayToObject(cluster, "fault_description_list");
    json_add_strings(cluster, "mindie_error_device", report->inference_devices);
    add_error_lines(cluster, report);
    add_examined_devices(cluster, report);
}

static void add_time(cJSON *object, const char *key, int64_t time_us) {
    json_add_nullable(object, key, time_us ? walltime_format(time_us, ' ').text : NULL);
}

static void add_evidence(cJSON *object, const char *key, const Pool *phrases, const GArray *pieces) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH_IN_ARRAY (const Evidence, piece, pieces) {
        cJSON *json = json_append_object(array);
        json_add_nullable(json, "device", piece->where);
        add_time(json, "time", piece->time_us);
        add_time(json, "log_time", piece->wall_us);
        json_add_phrase(json, "text", phrases, piece->text);
        json_add_nullable(json, "file", piece->file);
    }
}

static void add_place_objects(cJSON *object, const char *key, const GArray *places) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH_IN_ARRAY (const Place, place, places)
        cJSON_AddItemToArray(array, place_to_json(place));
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

static void add_findings(cJSON *verdict, const char *key, const Report *report, const GPtrArray *findings) {
    cJSON *array = cJSON_AddArrayToObject(verdict, key);
    EACH (const Finding, finding, findings) {
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "state", verdict_state_name(finding->state));
        cJSON_AddStringToObject(json, "reason", finding->reason);
        json_add_phrase(json, "summary", finding->phrases, finding->summary);
        add_places(json, finding->places);
        add_place_objects(json, "places", finding->places);
        add_place_objects(json, "candidates", finding->suspects);
        json_add_id(json, "rank", finding->rank);
        json_add_id(json, "pid", finding->pid);
        cJSON_AddItemToObject(json, "stack", stack_to_json(finding->stack));
        cJSON_AddStringToObject(json, "blame", blame_name(finding->blame));
        cJSON_AddStringToObject(json, "action", action_name(finding->action));
        json_add_phrase(json, "advice", finding->phrases, finding->advice);
        json_add_nullable(json, "code", finding->code);
        add_time(json, "since", finding->since_us);
        cJSON_AddBoolToObject(json, "tentative", finding->tentative);
        add_evidence(json, "evidence", finding->phrases, finding->evidence);
        cJSON_AddItemToObject(json, "history", history_to_json(report, finding));
    }
}

static void add_gaps(cJSON *verdict, const Report *report) {
    cJSON *array = cJSON_AddArrayToObject(verdict, "gaps");
    EACH_IN_ARRAY (const ReportGap, gap, report->gaps) {
        cJSON *json = json_append_object(array);
        cJSON_AddStringToObject(json, "node", gap->node);
        cJSON_AddStringToObject(json, "file", gap->file);
        json_add_phrase(json, "reason", report->pool, gap->reason);
        cJSON_AddNumberToObject(json, "lost", (double)gap->lost);
    }
}

static void add_attempts(cJSON *verdict, const Report *report) {
    cJSON *array = cJSON_AddArrayToObject(verdict, "attempts");
    EACH_IN_ARRAY (const AttemptSummary, attempt, report->attempts) {
        cJSON *json = json_append_object(array);
        cJSON_AddNumberToObject(json, "attempt", attempt->number);
        cJSON_AddStringToObject(json, "state", verdict_state_name(attempt->state));
        json_add_phrase(json, "summary", report->pool, attempt->summary);
        json_add_strings(json, "devices", attempt->devices);
        cJSON_AddNumberToObject(json, "ranks", attempt->ranks);
        add_time(json, "start", attempt->start_us);
        add_time(json, "end", attempt->end_us);
        cJSON_AddBoolToObject(json, "running", attempt->is_running);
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

static void add_impact(cJSON *verdict, const JobImpact *impact) {
    cJSON *json = impact_to_json(impact);
    if (cJSON_IsObject(json))
        json_add_strings(json, "waiting_devices", impact->waiting);
    cJSON_AddItemToObject(verdict, "impact", json);
}

// All that ascend-fd's keys have no place for; docs/report.md describes it. A brief one lists no processes.
static cJSON *verdict_to_json(const Report *report, bool brief) {
    const Finding *strongest = report->findings->len ? report->findings->pdata[0] : NULL;
    cJSON *verdict = cJSON_CreateObject();
    cJSON_AddStringToObject(verdict, "state", verdict_state_name(report->state));
    json_add_phrase(verdict, "summary", report->pool, report->summary);
    json_add_nullable(verdict, "reason", strongest ? strongest->reason : NULL);
    json_add_nullable(verdict, "action", strongest ? action_name(strongest->action) : NULL);
    json_add_nullable(verdict, "blame", strongest ? blame_name(strongest->blame) : NULL);
    add_findings(verdict, "findings", report, report->findings);
    add_findings(verdict, "warnings", report, report->progress.warnings);
    cJSON_AddItemToObject(verdict, "progress", progress_to_json(&report->progress));
    cJSON_AddItemToObject(verdict, "stacks", stacks_to_json(report));
    cJSON_AddItemToObject(verdict, "samples", samples_to_json(report));
    json_add_strings(verdict, "unheard_nodes", report->unheard);
    add_gaps(verdict, report);
    json_add_phrase_list(verdict, "notes", report->pool, report->notes);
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
    add_attempts(verdict, report);
    add_evidence(verdict, "timeline", report->pool, report->timeline);
    add_impact(verdict, &report->impact);
    add_graph(verdict, report);
    return verdict;
}

static cJSON *to_json(const Report *report, const char *task_id, bool brief) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "Version", FAULTD_VERSION);
    cJSON_AddStringToObject(json, "Build_Time", build_date);
    cJSON_AddStringToObject(json, "Task_id", task_id);
    add_root_cluster(json, report);
    cJSON_AddItemToObject(json, "Knowledge_Graph", fault_events_to_json(report, brief));
    if (report->slow)
        slow_json_add(json, report->slow);
    cJSON_AddItemToObject(json, "Verdict", verdict_to_json(report, brief));
    return json;
}

cJSON *report_to_json(const Report *report, const char *task_id) {
    return to_json(report, task_id, false);
}

cJSON *report_to_brief_json(const Report *report, const char *task_id) {
    return to_json(report, task_id, true);
}

bool report_shows_fault(const cJSON *report) {
    return verdict_state_from_name(json_string(json_get(report, "Verdict"), "state", "")) >= VERDICT_UNDETERMINED;
}
