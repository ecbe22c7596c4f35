#include "fdctl/comm/analyse/advice.h"

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"

static const double HIGH_WAIT_RATIO = 0.2, GOOD_SHARE = 0.8, DOMINANT_FACTOR = 4, SLOW_SENDER_FACTOR = 2;

static const char *const remedies[FLOW_LINKS] = {
    [LINK_RDMA] = "slow, and not for its packet sizes: check the switch settings",
    [LINK_HCCS] = "slow, and not for its packet sizes: check the HCCS settings",
    [LINK_PCIE] = "slow, and not for its packet sizes: check for contention on PCIe",
    [LINK_SIO] = "slow, and not for its packet sizes: check the card",
};

static void clear_row(void *row) {
    Traffic *sum = (Traffic *)((RankTraffic *)row)->traffic;
    traffic_clear(sum);
    g_free(sum);
}

GArray *traffic_of_step(const Profile *profile, int step) {
    GArray *rows = ARRAY_OF(RankTraffic);
    g_array_set_clear_func(rows, clear_row);
    EACH (const ProfileRank, rank, profile->ranks) {
        Traffic sum = rank_traffic(rank, step);
        if (sum.elapse_ms > 0)
            g_array_append_vals(rows, &(RankTraffic){rank, g_memdup2(&sum, sizeof sum)}, 1);
        else
            traffic_clear(&sum);
    }
    return rows;
}

char *advise_on_waiting(const GArray *rows) {
    const RankTraffic *most = NULL, *least = NULL;
    bool all_transit = true;
    EACH_IN_ARRAY (const RankTraffic, row, rows) {
        if (!row->rank->has_detail)
            continue;
        double wait_ratio = traffic_wait_ratio(row->traffic);
        most = !most || wait_ratio > traffic_wait_ratio(most->traffic) ? row : most;
        least = !least || wait_ratio < traffic_wait_ratio(least->traffic) ? row : least;
        all_transit &= row->traffic->transit_ms > 0;
    }
    if (!most || !least)
        return g_strdup("Wait times need a capture at profiler level Level1 or higher.");
    double highest = traffic_wait_ratio(most->traffic), lowest = traffic_wait_ratio(least->traffic);
    if (!all_transit)
        return g_strdup(
            "The profiler gives no transit time for some ranks, so the ratios say little: compare the elapse times.");
    if (highest <= HIGH_WAIT_RATIO)
        return g_strdup_printf("No slow rank: the highest wait ratio is %.2f, within %.1f.", highest, HIGH_WAIT_RATIO);
    g_autofree char *fact =
        g_strdup_printf("Rank %d waits most (wait ratio %.2f, above %.1f)", most->rank->id, highest, HIGH_WAIT_RATIO);
    if (traffic_sync_ratio(most->traffic) <= HIGH_WAIT_RATIO)
        return g_strdup_printf("%s, but not before its transfers start: suspect links of unequal bandwidth.", fact);
    if (lowest > highest * GOOD_SHARE)
        return g_strdup_printf("%s, and the others about as much: no captured rank stands out as the late one.", fact);
    if (least->traffic->transit_ms > SLOW_SENDER_FACTOR * most->traffic->transit_ms)
        return g_strdup_printf("%s. Rank %d waits least (%.2f) because its transfers take longer: suspect its links.",
                               fact, least->rank->id, lowest);
    return g_strdup_printf("%s, before its transfers start. Rank %d waits least (%.2f), so it probably arrives last.",
                           fact, least->rank->id, lowest);
}

const char *advise_on_link(LinkType link, double utilization, double large_ratio) {
    if (utilization == 0)
        return "no reference bandwidth to judge it by";
    if (utilization >= GOOD_SHARE)
        return "bandwidth is well used";
    return large_ratio < GOOD_SHARE ? "packets are too small to fill the link" : remedies[link];
}

const char *advise_on_flow(const Traffic *traffic, LinkType link, const Reference *reference) {
    double own_ms = traffic_time_ms(traffic, link == LINK_RDMA ? LINK_RDMA : LINK_SDMA);
    double other_ms = traffic_time_ms(traffic, link == LINK_RDMA ? LINK_SDMA : LINK_RDMA);
    if (!link_is_wire(link) || traffic_time_ms(traffic, link) <= 0 || other_ms > DOMINANT_FACTOR * own_ms)
        return NULL;
    return advise_on_link(link, reference_utilization(reference, link, traffic_bandwidth(traffic, link)),
                          traffic_large_ratio(traffic, link));
}

static char *advise_on_type(const GArray *edges, LinkType link, double all_ms, const Reference *reference) {
    double count = 0, time_ms = 0, size_mb = 0, bandwidth = 0, large_ratio = 0;
    const MatrixEdge *slowest = NULL;
    EACH_IN_ARRAY (const MatrixEdge, edge, edges) {
        if (edge->link != link || edge->size_mb <= 0)
            continue;
        count++;
        time_ms += edge->time_ms;
        size_mb += edge->size_mb;
        bandwidth += edge_bandwidth(edge);
        large_ratio += edge->large_ratio;
        slowest = !slowest || edge_bandwidth(edge) < edge_bandwidth(slowest) ? edge : slowest;
    }
    if (!slowest)
        return NULL;
    bandwidth /= count;
    large_ratio /= count;
    double utilization = reference_utilization(reference, link, bandwidth);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s: %.1f MB in %s, %.0f%% of the transit time. Mean bandwidth %.2f GB/s", link_name(link),
                    size_mb, duration_text(time_ms).text, 100 * quotient(time_ms, all_ms), bandwidth);
    if (utilization > 0)
        g_string_append_printf(text, " (%.0f%% of %g)", 100 * utilization, reference->gb_per_s[link]);
    g_string_append_printf(text, ", large packet ratio %.2f; %s.", large_ratio,
                           advise_on_link(link, utilization, large_ratio));
    if (edge_bandwidth(slowest) <= GOOD_SHARE * bandwidth) {
        g_autofree char *label = edge_label(slowest);
        bool same_packets = slowest->large_ratio >= GOOD_SHARE * large_ratio;
        utilization = reference_utilization(reference, link, edge_bandwidth(slowest));
        g_string_append_printf(text, " The slowest link is %s at %.2f GB/s; %s.", label, edge_bandwidth(slowest),
                               same_packets ? remedies[link] : advise_on_link(link, utilization, slowest->large_ratio));
    }
    return g_string_free(text, FALSE);
}

GPtrArray *advise_on_matrix(const GArray *edges, const Reference *reference) {
    double all_ms = 0;
    EACH_IN_ARRAY (const MatrixEdge, edge, edges)
        all_ms += link_is_wire(edge->link) ? edge->time_ms : 0;
    GPtrArray *advice = g_ptr_array_new_with_free_func(g_free);
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        char *text = link_is_wire(link) ? advise_on_type(edges, link, all_ms, reference) : NULL;
        if (text)
            g_ptr_array_add(advice, text);
    }
    return advice;
}
