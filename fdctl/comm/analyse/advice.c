#include "fdctl/comm/analyse/advice.h"

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"

static const double HIGH_WAIT_RATIO = 0.2, GOOD_SHARE = 0.8, DOMINANT_FACTOR = 4, SLOW_SENDER_FACTOR = 2;

// What is said of a slow link comes first, by its type.
enum { NO_REFERENCE = FLOW_LINKS, WELL_USED, SMALL_PACKETS, BLAMED, NOT_BLAMED };
const char *const link_advice[] = {
    [LINK_RDMA] = N_("slow, and packet sizes do not explain it: check the switch settings"),
    [LINK_HCCS] = N_("slow, and packet sizes do not explain it: check the HCCS settings"),
    [LINK_PCIE] = N_("slow, and packet sizes do not explain it: check for contention on PCIe"),
    [LINK_SIO] = N_("slow, and packet sizes do not explain it: check the card"),
    [LINK_SDMA] = "",
    [NO_REFERENCE] = N_("no reference bandwidth to judge it by"),
    [WELL_USED] = N_("bandwidth is well used"),
    [SMALL_PACKETS] = N_("packets are too small to fill the link"),
    [BLAMED] = N_("see the verdict on this type of link"),
    [NOT_BLAMED] = N_("slower than expected, but the verdict finds no fault in it"),
    NULL,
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

// Whether the verdict leaves room for a slow link: of this rank, or of any for NO_RANK.
static bool may_suspect_links(const FindingIndex *named, int rank) {
    for (LinkType link = 0; named && link < FLOW_LINKS; link++) {
        if (rank == NO_RANK ? finding_index_has_link_type(named, link) : finding_index_has_flow(named, rank, link))
            return true;
    }
    return !named;
}

static bool is_mostly_idle(const Traffic *traffic) {
    return traffic->transit_ms + traffic->wait_ms < traffic->elapse_ms / 2;
}

// Why `most` waits so long. `least` is NULL if there is no other rank.
static const char *explain_waiting(Pool *pool, const RankTraffic *most, const RankTraffic *least,
                                   const FindingIndex *named) {
    if (traffic_sync_ratio(most->traffic) <= HIGH_WAIT_RATIO)
        return may_suspect_links(named, NO_RANK)
                   ? N_("It waits after its transfers have started: suspect links of unequal bandwidth.")
                   : N_("It waits after its transfers have started, but the verdict finds no fault in a link.");
    if (!least)
        return N_("No other rank was captured to compare it with.");
    int rank = least->rank->id;
    double lowest = traffic_wait_ratio(least->traffic);
    if (lowest > traffic_wait_ratio(most->traffic) * GOOD_SHARE)
        return N_("The rest wait about as much, so no captured rank stands out in these figures.");
    if (least->traffic->transit_ms > SLOW_SENDER_FACTOR * most->traffic->transit_ms && may_suspect_links(named, rank))
        return phrase(pool, "Rank %d waits least (%.2f) because its transfers take longer: suspect its links.", rank,
                      lowest);
    if (named && !finding_index_has_late_rank(named, rank))
        return phrase(pool,
                      "Rank %d waits least (%.2f), but the verdict does not call it late: it may pass on a delay, or "
                      "cost too little.",
                      rank, lowest);
    return phrase(pool, "It waits before its transfers start. Rank %d waits least (%.2f), so it probably arrives last.",
                  rank, lowest);
}

const char *advise_on_waiting(Pool *pool, const GArray *rows, const FindingIndex *named) {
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
        return N_("Wait times need a capture at profiler level Level1 or higher.");
    double highest = traffic_wait_ratio(most->traffic);
    if (!all_transit)
        return N_(
            "The profiler gives no transit time for some ranks, so the ratios say little: compare the elapse times.");
    if (named && finding_index_has_uncaptured_rank(named) && is_mostly_idle(least->traffic))
        return phrase(pool,
                      "The ratios leave out most of the time of rank %d. Idle includes waits on other planes, such as "
                      "for a rank that was not captured.",
                      least->rank->id);
    if (highest <= HIGH_WAIT_RATIO)
        return phrase(pool, "Little waiting here: the highest wait ratio is %.2f, and up to %.1f is normal.", highest,
                      HIGH_WAIT_RATIO);
    const char *fact =
        phrase(pool, "Rank %d waits most (wait ratio %.2f, above %.1f).", most->rank->id, highest, HIGH_WAIT_RATIO);
    return sentences_join(pool, fact, explain_waiting(pool, most, rows->len > 1 ? least : NULL, named));
}

const char *advise_on_link(LinkType link, double utilization, double large_ratio) {
    if (utilization == 0)
        return link_advice[NO_REFERENCE];
    if (utilization >= GOOD_SHARE)
        return link_advice[WELL_USED];
    return link_advice[large_ratio < GOOD_SHARE ? SMALL_PACKETS : (int)link];
}

// What becomes of advice on traffic that the verdict does not name.
static const char *unblamed(const char *advice, LinkType link, const FindingIndex *named) {
    return named && advice == link_advice[link] ? link_advice[NOT_BLAMED] : advice;
}

const char *advise_on_flow(const RankTraffic *row, LinkType link, const Reference *reference,
                           const FindingIndex *named) {
    const Traffic *traffic = row->traffic;
    double own_ms = traffic_time_ms(traffic, link == LINK_RDMA ? LINK_RDMA : LINK_SDMA);
    double other_ms = traffic_time_ms(traffic, link == LINK_RDMA ? LINK_SDMA : LINK_RDMA);
    if (!link_is_wire(link) || traffic_time_ms(traffic, link) <= 0)
        return NULL;
    if (named && finding_index_has_flow(named, row->rank->id, link))
        return link_advice[BLAMED];
    if (other_ms > DOMINANT_FACTOR * own_ms)
        return NULL;
    double utilization = reference_utilization(reference, link, traffic_bandwidth(traffic, link));
    return unblamed(advise_on_link(link, utilization, traffic_large_ratio(traffic, link)), link, named);
}

// On an edge that is slower than the others of its type, which have this large packet ratio.
static const char *advise_on_slowest(const MatrixEdge *edge, double large_ratio, const Reference *reference,
                                     const FindingIndex *named) {
    bool same_packets = edge->large_ratio >= GOOD_SHARE * large_ratio;
    if (named && finding_index_has_edge(named, edge))
        return link_advice[same_packets ? (int)edge->link : BLAMED];
    if (named && finding_index_has_flow(named, NO_RANK, edge->link))
        return link_advice[BLAMED];
    if (same_packets)
        return unblamed(link_advice[edge->link], edge->link, named);
    double utilization = reference_utilization(reference, edge->link, edge_bandwidth(edge));
    return unblamed(advise_on_link(edge->link, utilization, edge->large_ratio), edge->link, named);
}

static const char *advise_on_type(Pool *pool, const GArray *edges, LinkType link, double all_ms,
                                  const Reference *reference, const FindingIndex *named) {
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
    const char *mean = utilization > 0 ? phrase(pool, "%s (%s of %g GB/s)", bandwidth_text(bandwidth).text,
                                                percent_text(utilization).text, reference->gb_per_s[link])
                                       : pool_string(pool, bandwidth_text(bandwidth).text);
    const char *advice = named && finding_index_has_link_type(named, link)
                             ? link_advice[BLAMED]
                             : unblamed(advise_on_link(link, utilization, large_ratio), link, named);
    const char *text =
        phrase(pool, "%s: %s in %s, %s of the transit time. Mean bandwidth %s, large packet ratio %.2f; %s.",
               link_name(link), size_text(size_mb).text, duration_text(time_ms).text,
               percent_text(quotient(time_ms, all_ms)).text, mean, large_ratio, advice);
    if (edge_bandwidth(slowest) > GOOD_SHARE * bandwidth || count == 1)
        return text;
    return sentences_join(pool, text,
                          phrase(pool, "The slowest link is %s at %s; %s.", edge_label(pool, slowest),
                                 bandwidth_text(edge_bandwidth(slowest)).text,
                                 advise_on_slowest(slowest, large_ratio, reference, named)));
}

GPtrArray *advise_on_matrix(Pool *pool, const GArray *edges, const Reference *reference, const FindingIndex *named) {
    double all_ms = 0;
    EACH_IN_ARRAY (const MatrixEdge, edge, edges)
        all_ms += link_is_wire(edge->link) ? edge->time_ms : 0;
    GPtrArray *advice = g_ptr_array_new();
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        const char *text = link_is_wire(link) ? advise_on_type(pool, edges, link, all_ms, reference, named) : NULL;
        if (text)
            g_ptr_array_add(advice, (char *)text);
    }
    return advice;
}
