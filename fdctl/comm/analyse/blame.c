#include "fdctl/comm/analyse/blame.h"

// The sets hold global ranks.
struct Blame {
    const cJSON *findings;
    GHashTable *late_ranks;
    bool uncaptured_rank;
    GHashTable *senders[FLOW_LINKS];
    bool some_links[FLOW_LINKS], all_links[FLOW_LINKS];
};

static void add_ranks(GHashTable *set, const cJSON *finding, const char *key) {
    const cJSON *rank;
    cJSON_ArrayForEach (rank, json_get(finding, key))
        g_hash_table_add(set, GINT_TO_POINTER(rank->valueint));
}

static void add_slow_traffic(Blame *blame, const cJSON *finding, LinkType type) {
    blame->some_links[type] = true;
    blame->all_links[type] |=
        !cJSON_GetArraySize(json_get(finding, "links")) && !cJSON_GetArraySize(json_get(finding, "ranks"));
    add_ranks(blame->senders[type], finding, "ranks");
    add_ranks(blame->senders[type], finding, "related_ranks");
    const cJSON *link;
    cJSON_ArrayForEach (link, json_get(finding, "links")) {
        if (!json_get(link, "within_group"))
            g_hash_table_add(blame->senders[type], GINT_TO_POINTER(json_id(link, "src")));
    }
}

static void add_finding(Blame *blame, const cJSON *finding) {
    const char *type_name = json_string(finding, "link_type", NULL);
    if (!type_name) {
        blame->uncaptured_rank |= g_str_equal(json_string(finding, "kind", ""), "uncaptured_rank");
        add_ranks(blame->late_ranks, finding, "ranks");
        add_ranks(blame->late_ranks, finding, "related_ranks");
        return;
    }
    LinkType named = link_from_name(type_name);
    for (LinkType type = 0; type < FLOW_LINKS; type++) {
        if (type == named || (named == LINK_SDMA && type != LINK_RDMA))
            add_slow_traffic(blame, finding, type);
    }
}

Blame *blame_new(const cJSON *findings) {
    Blame *blame = g_new0(Blame, 1);
    blame->findings = findings;
    blame->late_ranks = g_hash_table_new(NULL, NULL);
    for (LinkType type = 0; type < FLOW_LINKS; type++)
        blame->senders[type] = g_hash_table_new(NULL, NULL);
    const cJSON *finding;
    cJSON_ArrayForEach (finding, findings)
        add_finding(blame, finding);
    return blame;
}

void blame_free(Blame *blame) {
    g_hash_table_unref(blame->late_ranks);
    for (LinkType type = 0; type < FLOW_LINKS; type++)
        g_hash_table_unref(blame->senders[type]);
    g_free(blame);
}

bool blame_has_late_rank(const Blame *blame, int rank) {
    return g_hash_table_contains(blame->late_ranks, GINT_TO_POINTER(rank));
}

bool blame_has_uncaptured_rank(const Blame *blame) {
    return blame->uncaptured_rank;
}

bool blame_has_link_type(const Blame *blame, LinkType link) {
    return blame->some_links[link];
}

bool blame_has_flow(const Blame *blame, int rank, LinkType link) {
    return blame->all_links[link] || g_hash_table_contains(blame->senders[link], GINT_TO_POINTER(rank));
}

static bool is_edge(const cJSON *link, const MatrixEdge *edge) {
    return json_id(link, "src") == edge->src && json_id(link, "dst") == edge->dst &&
           g_str_equal(json_string(link, "type", ""), link_name(edge->link)) &&
           g_str_equal(json_string(link, "within_group", ""), edge->local ? edge->local->key : "");
}

bool blame_has_edge(const Blame *blame, const MatrixEdge *edge) {
    const cJSON *finding, *link;
    cJSON_ArrayForEach (finding, blame->findings) {
        cJSON_ArrayForEach (link, json_get(finding, "links")) {
            if (is_edge(link, edge))
                return true;
        }
    }
    return false;
}

bool blame_has_operator(const Blame *blame, const Operator *op) {
    const cJSON *finding;
    cJSON_ArrayForEach (finding, blame->findings) {
        if (g_str_equal(json_string(finding, "operator", ""), op->name) &&
            g_str_equal(json_string(finding, "group", ""), op->group->key) &&
            g_str_equal(json_string(finding, "step", ""), step_name(op->step)))
            return true;
    }
    return false;
}
