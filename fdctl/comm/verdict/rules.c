#include "fdctl/comm/verdict/rules.h"

#include "common/each.h"

static const double LEAST_LOSS_MS = 1;

const ProblemName problem_names[] = {
    [SLOW_CARD] = {"slow_card", "Slow card"},
    [SLOW_TRANSMISSION] = {"slow_transmission", "Slow transmission"},
    [UNEVEN_STAGES] = {"uneven_stages", "Uneven pipeline stages"},
};

double comm_threshold_ms(const CommVerdict *verdict, double share) {
    return MAX(share * (verdict->captured_ms - verdict->stalled_ms), LEAST_LOSS_MS);
}

bool comm_has_problem(const CommVerdict *verdict, CommProblem problem) {
    EACH_IN_ARRAY (const CommFinding, finding, verdict->findings) {
        if (finding->problem == problem)
            return true;
    }
    return false;
}

G_GNUC_PRINTF(2, 0) static void add_text(cJSON *object, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    text[0] = g_ascii_toupper(text[0]);
    cJSON_AddStringToObject(object, "text", text);
}

cJSON *comm_add_finding(CommVerdict *verdict, CommProblem problem, const char *kind, double cost_ms, const char *action,
                        const char *format, ...) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "problem", problem_names[problem].name);
    cJSON_AddStringToObject(json, "kind", kind);
    va_list arguments;
    va_start(arguments, format);
    add_text(json, format, arguments);
    va_end(arguments);
    cJSON_AddNumberToObject(json, "cost_ms", ratio(cost_ms, 1));
    cJSON_AddStringToObject(json, "action", action);
    cJSON_AddArrayToObject(json, "ranks");
    cJSON_AddArrayToObject(json, "links");
    g_array_append_vals(verdict->findings, &(CommFinding){problem, cost_ms, json}, 1);
    return json;
}

void comm_blame_rank(cJSON *finding, int rank) {
    cJSON_AddItemToArray(cJSON_GetObjectItem(finding, "ranks"), cJSON_CreateNumber(rank));
}

void comm_blame_link(cJSON *finding, const MatrixEdge *edge) {
    cJSON *link = json_append_object(cJSON_GetObjectItem(finding, "links"));
    cJSON_AddNumberToObject(link, "src", edge->src);
    cJSON_AddNumberToObject(link, "dst", edge->dst);
    cJSON_AddStringToObject(link, "type", link_name(edge->link));
    cJSON_AddNumberToObject(link, "gb_per_s", ratio(edge->size_mb, edge->time_ms));
    if (edge->local)
        cJSON_AddStringToObject(link, "within_group", edge->local->key);
}

cJSON *comm_add_check(CommVerdict *verdict, const char *name, CommCheckStatus status, const char *action,
                      const char *format, ...) {
    static const char *const statuses[] = {
        [CHECK_CLEAR] = "clear", [CHECK_FOUND] = "found", [CHECK_UNKNOWN] = "unknown"};
    cJSON *json = json_append_object(verdict->checks);
    cJSON_AddStringToObject(json, "name", name);
    cJSON_AddStringToObject(json, "status", statuses[status]);
    va_list arguments;
    va_start(arguments, format);
    add_text(json, format, arguments);
    va_end(arguments);
    if (status == CHECK_FOUND)
        cJSON_AddStringToObject(json, "action", action);
    return json;
}
