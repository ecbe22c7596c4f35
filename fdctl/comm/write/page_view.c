// Rows are many, so they are written as text and not built from cJSON's nodes.
#include "fdctl/comm/write/page_view.h"

#include "common/each.h"

static void append_flow(GString *json, const Traffic *traffic, Link link, const Reference *reference) {
    const Flow *flow = traffic->flows[link];
    g_string_append_printf(json, "[\"%s\",%.7g,%.6g,%g,\"%s\",[", link_name(link), flow->size_mb, flow->time_ms,
                           traffic_large_ratio(traffic, link), advise_on_flow(traffic, link, reference) ?: "");
    for (const Packets *packets = flow->sizes; packets < flow->sizes + flow->size_count; packets++)
        g_string_append_printf(json, "%s[%.10g,%.0f,%.6g]", packets > flow->sizes ? "," : "", packets->size_mb,
                               packets->count, packets->time_ms);
    g_string_append(json, "]]");
}

static cJSON *row_json(const RankTraffic *row, const Reference *reference) {
    const Traffic *traffic = row->traffic;
    g_autoptr(GString) json = g_string_new(NULL);
    g_string_printf(json, "[%d,%.7g,%.7g,%.7g,%.7g,[", row->rank->id, traffic->elapse_ms, traffic->transit_ms,
                    traffic->wait_ms, traffic->sync_ms);
    const char *separator = "";
    for (Link link = 0; link < FLOW_LINKS; link++) {
        if (!traffic->flows[link])
            continue;
        append_flow(g_string_append(json, separator), traffic, link, reference);
        separator = ",";
    }
    return cJSON_CreateRaw(g_string_append(json, "]]")->str);
}

static cJSON *edge_json(const Edge *edge) {
    g_autoptr(cJSON) group = cJSON_CreateStringReference(edge->local ? edge->local->key : "");
    g_autofree char *quoted = cJSON_PrintUnformatted(group);
    g_autofree char *json =
        g_strdup_printf("[%d,%d,\"%s\",%.7g,%.6g,%.4g,%s]", edge->src, edge->dst, link_name(edge->link), edge->size_mb,
                        edge->time_ms, edge->large_ratio, quoted);
    return cJSON_CreateRaw(json);
}

cJSON *page_view(const GArray *rows, const GArray *edges, const Reference *reference) {
    cJSON *view = cJSON_CreateObject();
    cJSON *packed_rows = cJSON_AddArrayToObject(view, "rows"), *packed_edges = cJSON_AddArrayToObject(view, "edges");
    EACH_IN_ARRAY (const RankTraffic, row, rows)
        cJSON_AddItemToArray(packed_rows, row_json(row, reference));
    EACH_IN_ARRAY (const Edge, edge, edges)
        cJSON_AddItemToArray(packed_edges, edge_json(edge));
    g_autofree char *time_advice = advise_on_waiting(rows);
    g_autoptr(GPtrArray) link_advice = advise_on_matrix(edges, reference);
    cJSON_AddStringToObject(view, "time_advice", time_advice);
    json_add_strings(view, "link_advice", link_advice);
    return view;
}
