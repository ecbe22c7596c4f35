#include "fdctl/comm/verdict/rules.h"

#include "common/each.h"
#include "fdctl/comm/format.h"

static const double LEAST_LOSS_MS = 1;

const ProblemName problem_names[] = {
    [SLOW_CARD] = {"slow_card", N_("Slow card")},
    [SLOW_TRANSMISSION] = {"slow_transmission", N_("Slow transmission")},
    [UNEVEN_STAGES] = {"uneven_stages", N_("Uneven pipeline stages")},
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

cJSON *comm_add_finding(CommVerdict *verdict, CommProblem problem, const char *kind, double cost_ms, const char *action,
                        const char *text) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "problem", problem_names[problem].name);
    cJSON_AddStringToObject(json, "kind", kind);
    json_add_sentence(json, "text", verdict->pool, text);
    cJSON_AddNumberToObject(json, "cost_ms", ratio(cost_ms, 1));
    json_add_sentence(json, "action", verdict->pool, action);
    cJSON_AddArrayToObject(json, "ranks");
    cJSON_AddArrayToObject(json, "related_ranks");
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

void comm_name_related_rank(cJSON *finding, int rank) {
    cJSON_AddItemToArray(cJSON_GetObjectItem(finding, "related_ranks"), cJSON_CreateNumber(rank));
}

void comm_name_operator(cJSON *finding, const Operator *op) {
    cJSON_AddStringToObject(finding, "operator", op->name);
    cJSON_AddStringToObject(finding, "group", op->group->key);
    cJSON_AddStringToObject(finding, "step", step_name(op->step));
}

void comm_name_link_type(cJSON *finding, LinkType link) {
    cJSON_AddStringToObject(finding, "link_type", link_name(link));
}

cJSON *comm_add_check(CommVerdict *verdict, const char *name, CommCheckStatus status, const char *action,
                      const char *text) {
    static const char *const statuses[] = {
        [CHECK_CLEAR] = "clear", [CHECK_FOUND] = "found", [CHECK_UNKNOWN] = "unknown"};
    cJSON *json = json_append_object(verdict->checks);
    cJSON_AddStringToObject(json, "name", name);
    cJSON_AddStringToObject(json, "status", statuses[status]);
    json_add_sentence(json, "text", verdict->pool, text);
    if (status == CHECK_FOUND)
        json_add_sentence(json, "action", verdict->pool, action);
    return json;
}
