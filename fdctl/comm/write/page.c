#include "fdctl/comm/write/page.h"

#include "aggregator/report/html_shell.h"
#include "common/each.h"
#include "fdctl/comm/analyse/advice.h"
#include "fdctl/comm/analyse/critical_path.h"
#include "fdctl/comm/analyse/operator_links.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/write/page_view.h"

extern const EmbeddedFile embedded_fdctl_comm_assets[];

// The page holds the totals, and single operators until they come to this many records.
enum { MOST_RECORDS = 40000 };

// An operator, and its claim to a place on the page.
typedef struct {
    Operator *op;
    guint critical_ranks;
    double longest_ms;
    GArray *edges; // NULL if it gets no place
} Candidate;

static void free_candidate(void *candidate) {
    g_clear_pointer(&((Candidate *)candidate)->edges, g_array_unref);
    g_free(candidate);
}

static GHashTable *list_candidates(const Profile *profile) {
    GHashTable *candidates = g_hash_table_new_full(NULL, NULL, NULL, free_candidate);
    EACH (Operator, op, profile->operators) {
        Candidate candidate = {.op = op};
        EACH (const Record, record, op->records)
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
        Rank *rank = profile->ranks->pdata[i];
        progress_show("Finding critical paths", i, profile->ranks->len);
        g_autoptr(GPtrArray) critical = critical_operators(profile, rank);
        g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
        EACH (const Operator, op, critical) {
            ((Candidate *)g_hash_table_lookup(candidates, op))->critical_ranks++;
            g_ptr_array_add(ids, operator_id(op));
        }
        cJSON *entry = json_append_object(ranks);
        cJSON_AddNumberToObject(entry, "id", rank->id);
        cJSON_AddStringToObject(entry, "host", rank->host);
        json_add_strings(entry, "critical", ids);
    }
}

static int strongest_claim_first(const void *a, const void *b, void *candidates) {
    const Candidate *x = g_hash_table_lookup(candidates, *(Operator *const *)a),
                    *y = g_hash_table_lookup(candidates, *(Operator *const *)b);
    return ORDER(y->critical_ranks, x->critical_ranks) ?: ORDER(y->longest_ms, x->longest_ms);
}

// Returns the Candidates that get a place, by Operator.
static GHashTable *choose(const Profile *profile, GHashTable *candidates) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(profile->operators, NULL, NULL);
    g_ptr_array_sort_with_data(sorted, strongest_claim_first, candidates);
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    guint records = 0;
    EACH (Operator, op, sorted) {
        if ((records += op->records->len) > MOST_RECORDS)
            break;
        Candidate *candidate = g_hash_table_lookup(candidates, op);
        candidate->edges = ARRAY_OF(Edge);
        g_hash_table_insert(chosen, op, candidate);
    }
    return chosen;
}

static void gather_edges(Profile *profile, Rank *rank, GHashTable *chosen) {
    g_autoptr(GHashTable) sent = g_hash_table_new(NULL, NULL);
    EACH (Record, record, rank->records)
        g_hash_table_insert(sent, record->op, &record->traffic);
    g_autoptr(GArray) cells = operator_cells(profile, rank, chosen);
    EACH_IN_ARRAY (Cell, cell, cells) {
        cell->op_name = cell->name;
        const Operator *op = profile_operator_of(profile, cell);
        Edge edge = edge_of(cell, g_hash_table_lookup(sent, op));
        g_array_append_val(((Candidate *)g_hash_table_lookup(chosen, op))->edges, edge);
    }
}

static cJSON *operator_view(const Candidate *candidate, const Reference *reference) {
    const Operator *op = candidate->op;
    g_autoptr(GArray) rows = ARRAY_OF(RankTraffic);
    EACH (const Record, record, op->records)
        g_array_append_vals(rows, &(RankTraffic){record->rank, &record->traffic}, 1);
    edges_merge(candidate->edges);
    cJSON *view = page_view(rows, candidate->edges, reference);
    g_autofree char *id = operator_id(op);
    cJSON_AddStringToObject(view, "id", id);
    cJSON_AddStringToObject(view, "name", op->name);
    cJSON_AddStringToObject(view, "group", *op->group->role ? op->group->role : op->group->key);
    return view;
}

static void add_step(cJSON *steps, const Profile *profile, int step, GHashTable *chosen, const Reference *reference) {
    cJSON *entry = json_append_object(steps);
    cJSON_AddStringToObject(entry, "name", step_name(step));
    g_autoptr(GArray) rows = traffic_of_step(profile, step);
    g_autoptr(GArray) edges = matrix_of_step(profile, step);
    cJSON_AddItemToObject(entry, "total", page_view(rows, edges, reference));
    cJSON *operators = cJSON_AddArrayToObject(entry, "operators");
    guint count = 0;
    EACH (const Operator, op, profile->operators) {
        count += op->step == step;
        if (op->step == step && g_hash_table_contains(chosen, op))
            cJSON_AddItemToArray(operators, operator_view(g_hash_table_lookup(chosen, op), reference));
    }
    cJSON_AddNumberToObject(entry, "operator_count", count);
}

bool page_write(const char *path, Profile *profile, const Reference *reference, cJSON *result, int rank_id,
                GError **error) {
    static const char *const files[] = {"comm.css",     "model.js",    "widgets.js", "verdict.js", "bars.js",
                                        "durations.js", "heat_map.js", "matrix.js",  "main.js",    NULL};
    g_autoptr(cJSON) data = cJSON_CreateObject();
    g_autoptr(GHashTable) candidates = list_candidates(profile);
    add_ranks(data, profile, candidates);
    g_autoptr(GHashTable) chosen = choose(profile, candidates);
    for (guint i = 0; i < profile->ranks->len; i++) {
        progress_show("Reading links", i, profile->ranks->len);
        gather_edges(profile, profile->ranks->pdata[i], chosen);
    }
    cJSON *steps = cJSON_AddArrayToObject(data, "steps");
    EACH_IN_ARRAY (const int, step, profile->steps)
        add_step(steps, profile, *step, chosen, reference);
    cJSON_AddNumberToObject(data, "first_rank", rank_id);
    cJSON_AddItemReferenceToObject(data, "result", result);
    json_add_strings(data, "notes", profile->notes);
    g_autofree char *json = cJSON_PrintUnformatted(data);
    g_autofree char *html = html_shell_render(&(HtmlPage){
        .title = "Communication analysis", .assets = embedded_fdctl_comm_assets, .files = files, .data_json = json});
    return g_file_set_contents(path, html, -1, error);
}
