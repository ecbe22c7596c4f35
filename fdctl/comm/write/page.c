#include "fdctl/comm/write/page.h"

#include "aggregator/report/html_shell.h"
#include "common/each.h"
#include "common/file_write.h"
#include "fdctl/comm/analyse/advice.h"
#include "fdctl/comm/analyse/critical_path.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/statistics.h"

// What the advice is judged by.
typedef struct {
    const Reference *reference;
    const FindingIndex *named;
} AdviceBasis;

// The place in link_advice, or -1 for NULL.
static int advice_index(const char *advice) {
    for (int i = 0; link_advice[i]; i++) {
        if (link_advice[i] == advice)
            return i;
    }
    return -1;
}

static void append_flow(GString *json, const RankTraffic *row, LinkType link, const AdviceBasis *basis) {
    const Traffic *traffic = row->traffic;
    const Flow *flow = traffic->flows[link];
    g_string_append_printf(json, "[\"%s\",%.7g,%.6g,%g,%d,[", link_name(link), flow->size_mb, flow->time_ms,
                           traffic_large_ratio(traffic, link),
                           advice_index(advise_on_flow(row, link, basis->reference, basis->named)));
    for (const Packets *packets = flow->sizes; packets < flow->sizes + flow->size_count; packets++)
        g_string_append_printf(json, "%s[%.10g,%.0f,%.6g]", packets > flow->sizes ? "," : "", packets->size_mb,
                               packets->count, packets->time_ms);
    g_string_append(json, "]]");
}

// Rows are many, so they are written as text and not built from cJSON's nodes.
static cJSON *row_json(const RankTraffic *row, const AdviceBasis *basis) {
    const Traffic *traffic = row->traffic;
    g_autoptr(GString) json = g_string_new(NULL);
    g_string_printf(json, "[%d,%.7g,%.7g,%.7g,%.7g,[", row->rank->id, traffic->elapse_ms, traffic->transit_ms,
                    traffic->wait_ms, traffic->sync_ms);
    const char *separator = "";
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        if (!traffic->flows[link])
            continue;
        append_flow(g_string_append(json, separator), row, link, basis);
        separator = ",";
    }
    return cJSON_CreateRaw(g_string_append(json, "]]")->str);
}

static cJSON *edge_json(const MatrixEdge *edge) {
    g_autoptr(cJSON) group = cJSON_CreateStringReference(edge->local ? edge->local->key : "");
    g_autofree char *quoted = cJSON_PrintUnformatted(group);
    g_autofree char *json =
        g_strdup_printf("[%d,%d,\"%s\",%.7g,%.6g,%.4g,%s]", edge->src, edge->dst, link_name(edge->link), edge->size_mb,
                        edge->time_ms, edge->large_ratio, quoted);
    return cJSON_CreateRaw(json);
}

// A View of assets/model.js, without its name, from arrays of RankTraffic and of MatrixEdges.
static cJSON *page_view(const GArray *rows, const GArray *edges, const AdviceBasis *basis) {
    cJSON *view = cJSON_CreateObject();
    cJSON *packed_rows = cJSON_AddArrayToObject(view, "rows"), *packed_edges = cJSON_AddArrayToObject(view, "edges");
    EACH_IN_ARRAY (const RankTraffic, row, rows)
        cJSON_AddItemToArray(packed_rows, row_json(row, basis));
    EACH_IN_ARRAY (const MatrixEdge, edge, edges)
        cJSON_AddItemToArray(packed_edges, edge_json(edge));
    g_autoptr(Pool) pool = pool_new();
    g_autoptr(GPtrArray) on_links = advise_on_matrix(pool, edges, basis->reference, basis->named);
    json_add_phrase(view, "time_advice", pool, advise_on_waiting(pool, rows, basis->named));
    json_add_sentences(view, "link_advice", pool, on_links);
    return view;
}

extern const EmbeddedFile embedded_fdctl_comm_assets[];

// The page holds the totals, and single operators until they come to this many records.
enum { MOST_RECORDS = 40000 };

// What decides whether an operator gets a place on the page.
typedef struct {
    bool in_verdict;
    guint critical_ranks;
    double longest_ms;
} PageOperator;

static GHashTable *list_candidates(const Profile *profile, const FindingIndex *named) {
    GHashTable *candidates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    EACH (Operator, op, profile->operators) {
        PageOperator candidate = {.in_verdict = finding_index_has_operator(named, op)};
        EACH (const OpRecord, record, op->records)
            candidate.longest_ms = MAX(candidate.longest_ms, record->traffic.elapse_ms);
        g_hash_table_insert(candidates, op, g_memdup2(&candidate, sizeof candidate));
    }
    return candidates;
}

static char *operator_id(const Operator *op) {
    return g_strdup_printf("%s/%s@%s", step_name(op->step), op->name, op->group->key);
}

// Adds each rank with the operators of its critical path.
static void add_ranks(cJSON *data, Profile *profile, GHashTable *candidates) {
    cJSON *ranks = cJSON_AddArrayToObject(data, "ranks");
    for (guint i = 0; i < profile->ranks->len; i++) {
        ProfileRank *rank = profile->ranks->pdata[i];
        progress_show(N_("Finding critical paths"), i, profile->ranks->len);
        g_autoptr(GPtrArray) critical = critical_operators(profile, rank);
        g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
        EACH (const Operator, op, critical) {
            ((PageOperator *)g_hash_table_lookup(candidates, op))->critical_ranks++;
            g_ptr_array_add(ids, operator_id(op));
        }
        cJSON *entry = json_append_object(ranks);
        cJSON_AddNumberToObject(entry, "id", rank->id);
        cJSON_AddStringToObject(entry, "host", rank->host);
        json_add_strings(entry, "critical", ids);
    }
}

static int most_notable_first(const void *a, const void *b, void *candidates) {
    const PageOperator *x = g_hash_table_lookup(candidates, *(Operator *const *)a),
                       *y = g_hash_table_lookup(candidates, *(Operator *const *)b);
    if (x->in_verdict != y->in_verdict)
        return ORDER(y->in_verdict, x->in_verdict);
    return ORDER(y->critical_ranks, x->critical_ranks) ?: ORDER(y->longest_ms, x->longest_ms);
}

// Maps each Operator that gets a place to an empty array for its MatrixEdges.
static GHashTable *choose(const Profile *profile, GHashTable *candidates) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(profile->operators, NULL, NULL);
    g_ptr_array_sort_with_data(sorted, most_notable_first, candidates);
    GHashTable *chosen = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    guint records = 0;
    EACH (Operator, op, sorted) {
        if ((records += op->records->len) > MOST_RECORDS)
            break;
        g_hash_table_insert(chosen, op, ARRAY_OF(MatrixEdge));
    }
    return chosen;
}

static void gather_edges(Profile *profile, ProfileRank *rank, GHashTable *chosen) {
    g_autoptr(GHashTable) sent = g_hash_table_new(NULL, NULL);
    EACH (OpRecord, record, rank->records)
        g_hash_table_insert(sent, record->op, &record->traffic);
    g_autoptr(GArray) cells = operator_cells(profile, rank, chosen);
    EACH_IN_ARRAY (Cell, cell, cells) {
        cell->op_name = cell->name;
        const Operator *op = profile_operator_of(profile, cell);
        MatrixEdge edge = edge_of(cell, g_hash_table_lookup(sent, op));
        g_array_append_val(g_hash_table_lookup(chosen, op), edge);
    }
}

static cJSON *operator_view(const Operator *op, GArray *edges, const AdviceBasis *basis) {
    g_autoptr(GArray) rows = ARRAY_OF(RankTraffic);
    EACH (const OpRecord, record, op->records)
        g_array_append_vals(rows, &(RankTraffic){record->rank, &record->traffic}, 1);
    edges_merge(edges);
    cJSON *view = page_view(rows, edges, basis);
    g_autofree char *id = operator_id(op);
    cJSON_AddStringToObject(view, "id", id);
    cJSON_AddStringToObject(view, "name", op->name);
    cJSON_AddStringToObject(view, "step", step_name(op->step));
    cJSON_AddStringToObject(view, "group", *op->group->role ? op->group->role : op->group->key);
    return view;
}

// `step` may be EVERY_STEP.
static cJSON *total_view(const Profile *profile, int step, const AdviceBasis *basis) {
    g_autoptr(GArray) rows = traffic_of_step(profile, step);
    g_autoptr(GArray) edges = matrix_of_step(profile, step);
    return page_view(rows, edges, basis);
}

static void add_step(cJSON *steps, const Profile *profile, int step, GHashTable *chosen, const AdviceBasis *basis) {
    cJSON *entry = json_append_object(steps);
    cJSON_AddStringToObject(entry, "name", step_name(step));
    cJSON_AddItemToObject(entry, "total", total_view(profile, step, basis));
    cJSON *operators = cJSON_AddArrayToObject(entry, "operators");
    guint count = 0;
    EACH (const Operator, op, profile->operators) {
        count += op->step == step;
        if (op->step == step && g_hash_table_contains(chosen, op))
            cJSON_AddItemToArray(operators, operator_view(op, g_hash_table_lookup(chosen, op), basis));
    }
    cJSON_AddNumberToObject(entry, "operator_count", count);
}

bool page_write(const char *path, Profile *profile, const Reference *reference, cJSON *result, int rank_id,
                GError **error) {
    static const char *const files[] = {"comm.css", "model.js",     "findings.js", "widgets.js", "verdict.js",
                                        "bars.js",  "durations.js", "heat_map.js", "matrix.js",  "main.js",
                                        NULL};
    g_autoptr(cJSON) data = cJSON_CreateObject();
    g_autoptr(FindingIndex) named = finding_index_new(json_get(result, "findings"));
    const AdviceBasis basis = {reference, named};
    g_autoptr(GHashTable) candidates = list_candidates(profile, named);
    add_ranks(data, profile, candidates);
    g_autoptr(GHashTable) chosen = choose(profile, candidates);
    for (guint i = 0; i < profile->ranks->len; i++) {
        progress_show(N_("Reading links"), i, profile->ranks->len);
        gather_edges(profile, profile->ranks->pdata[i], chosen);
    }
    cJSON *steps = cJSON_AddArrayToObject(data, "steps");
    EACH_IN_ARRAY (const int, step, profile->steps)
        add_step(steps, profile, *step, chosen, &basis);
    if (profile->steps->len > 1)
        cJSON_AddItemToObject(data, "total", total_view(profile, EVERY_STEP, &basis));
    cJSON_AddNumberToObject(data, "path_rank", rank_id);
    cJSON_AddItemReferenceToObject(data, "result", result);
    json_add_sentences(data, "notes", profile->pool, profile->notes);
    json_add_phrases(data, "flow_advice", NULL, link_advice);
    g_autofree char *json = cJSON_PrintUnformatted(data);
    g_autofree char *html = html_shell_render(&(HtmlPage){
        .title = "Communication analysis", .assets = embedded_fdctl_comm_assets, .files = files, .data_json = json});
    return file_write(path, span_of(html), G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}
