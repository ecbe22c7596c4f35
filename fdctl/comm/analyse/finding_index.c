#include "fdctl/comm/analyse/finding_index.h"

// The sets hold global ranks.
struct FindingIndex {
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

static void add_slow_traffic(FindingIndex *named, const cJSON *finding, LinkType type) {
    named->some_links[type] = true;
    named->all_links[type] |=
        !cJSON_GetArraySize(json_get(finding, "links")) && !cJSON_GetArraySize(json_get(finding, "ranks"));
    add_ranks(named->senders[type], finding, "ranks");
    add_ranks(named->senders[type], finding, "related_ranks");
    const cJSON *link;
    cJSON_ArrayForEach (link, json_get(finding, "links")) {
        if (!json_get(link, "within_group"))
            g_hash_table_add(named->senders[type], GINT_TO_POINTER(json_id(link, "src")));
    }
}

static void add_finding(FindingIndex *named, const cJSON *finding) {
    const char *type_name = json_string(finding, "link_type", NULL);
    if (!type_name) {
        named->uncaptured_rank |= g_str_equal(json_string(finding, "kind", ""), "uncaptured_rank");
        add_ranks(named->late_ranks, finding, "ranks");
        add_ranks(named->late_ranks, finding, "related_ranks");
        return;
    }
    LinkType slow = link_from_name(type_name);
    for (LinkType type = 0; type < FLOW_LINKS; type++) {
        if (type == slow || (slow == LINK_SDMA && type != LINK_RDMA))
            add_slow_traffic(named, finding, type);
    }
}

FindingIndex *finding_index_new(const cJSON *findings) {
    FindingIndex *named = g_new0(FindingIndex, 1);
    named->findings = findings;
    named->late_ranks = g_hash_table_new(NULL, NULL);
    for (LinkType type = 0; type < FLOW_LINKS; type++)
        named->senders[type] = g_hash_table_new(NULL, NULL);
    const cJSON *finding;
    cJSON_ArrayForEach (finding, findings)
        add_finding(named, finding);
    return named;
}

void finding_index_free(FindingIndex *named) {
    g_hash_table_unref(named->late_ranks);
    for (LinkType type = 0; type < FLOW_LINKS; type++)
        g_hash_table_unref(named->senders[type]);
    g_free(named);
}

bool finding_index_has_late_rank(const FindingIndex *named, int rank) {
    return g_hash_table_contains(named->late_ranks, GINT_TO_POINTER(rank));
}

bool finding_index_has_uncaptured_rank(const FindingIndex *named) {
    return named->uncaptured_rank;
}

bool finding_index_has_link_type(const FindingIndex *named, LinkType link) {
    return named->some_links[link];
}

bool finding_index_has_flow(const FindingIndex *named, int rank, LinkType link) {
    return named->all_links[link] || g_hash_table_contains(named->senders[link], GINT_TO_POINTER(rank));
}

static bool is_edge(const cJSON *link, const MatrixEdge *edge) {
    return json_id(link, "src") == edge->src && json_id(link, "dst") == edge->dst &&
           g_str_equal(json_string(link, "type", ""), link_name(edge->link)) &&
           g_str_equal(json_string(link, "within_group", ""), edge->local ? edge->local->key : "");
}

bool finding_index_has_edge(const FindingIndex *named, const MatrixEdge *edge) {
    const cJSON *finding, *link;
    cJSON_ArrayForEach (finding, named->findings) {
        cJSON_ArrayForEach (link, json_get(finding, "links")) {
            if (is_edge(link, edge))
                return true;
        }
    }
    return false;
}

bool finding_index_has_operator(const FindingIndex *named, const Operator *op) {
    const cJSON *finding;
    cJSON_ArrayForEach (finding, named->findings) {
        if (g_str_equal(json_string(finding, "operator", ""), op->name) &&
            g_str_equal(json_string(finding, "group", ""), op->group->key) &&
            g_str_equal(json_string(finding, "step", ""), step_name(op->step)))
            return true;
    }
    return false;
}
