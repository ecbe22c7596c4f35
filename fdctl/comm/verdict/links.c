// Rules about links: those that are slower than their like, types of link that are all slow, and RDMA transfers that
// stood still until they were sent again.
#include <math.h>
#include <string.h>

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/rules.h"

static const double SLOW_SHARE = 0.8;      // of the bandwidth of its like, or of the reference
static const double VERY_SLOW_SHARE = 0.5; // of the reference
static const double NOTABLE_LINK_SHARE = 0.01;
static const double RETRANSMISSION_MS = 4000; // RDMA's time-out
enum { MOST_LINKS_NAMED = 4 };

static const char *const remedies[FLOW_LINKS] = {
    [LINK_RDMA] =
        N_("Check the network port at each end (hccn_tool), the cables, and the switch's PFC and ECN settings."),
    [LINK_HCCS] = N_("Check the card's HCCS links and their settings (npu-smi); if they stay slow, drain the node."),
    [LINK_PCIE] = N_("Check the PCIe link's width and speed, and what else uses the bus."),
    [LINK_SIO] = N_("Check the card; if it stays slow, drain the node."),
};

// `rank` may be NULL.
static const char *remedy_at(Pool *pool, LinkType type, const ProfileRank *rank) {
    if (type != LINK_RDMA || !rank || !*rank->host || rank->device == NO_RANK)
        return remedies[type];
    return phrase(pool,
                  "Run `hccn_tool -i %d -stat -g` on %s. Check the port at the other end too, the cables, and the "
                  "switch's PFC and ECN settings.",
                  rank->device, rank->host);
}

// Whether the cell's time is long enough to hold a retransmission.
static bool cell_holds_stall(const Cell *cell) {
    return cell->link == LINK_RDMA && cell->time_ms > RETRANSMISSION_MS;
}

// A family's sum on one link, and how long that would take at the bandwidth of its like.
typedef struct {
    const Cell *cell;
    MatrixEdge edge;
    double expected_ms;
    int end; // if it is slow: the global rank that it is reported under
} LinkComparison;

// Bandwidth depends on what is sent. Links are alike if they do the same work in groups of the same kind.
static int compare_work(const void *a, const void *b) {
    const Cell *x = ((const LinkComparison *)a)->cell, *y = ((const LinkComparison *)b)->cell;
    return ORDER(x->link, y->link) ?: strcmp(x->name, y->name) ?: strcmp(x->group->role, y->group->role) ?:
           ORDER(x->group->captured->len, y->group->captured->len) ?: ORDER(ilogb(x->size_mb), ilogb(y->size_mb));
}

static void set_expectations(void *first, guint count, G_GNUC_UNUSED void *context) {
    LinkComparison *alike = first;
    g_autoptr(GArray) bandwidths = ARRAY_OF(double);
    for (guint i = 0; i < count; i++)
        sample_add(bandwidths, edge_bandwidth(&alike[i].edge));
    sample_statistics(bandwidths);
    for (guint i = 0; i < count; i++) {
        double usual = sample_median_without(bandwidths, edge_bandwidth(&alike[i].edge));
        alike[i].expected_ms = usual > 0 ? alike[i].edge.size_mb / usual : alike[i].edge.time_ms;
    }
}

static int compare_edges(const void *a, const void *b) {
    return edge_compare(&((const LinkComparison *)a)->edge, &((const LinkComparison *)b)->edge);
}

static void keep_if_slow(void *first, guint count, void *slow) {
    LinkComparison sum = *(LinkComparison *)first;
    for (const LinkComparison *part = (LinkComparison *)first + 1; part < (LinkComparison *)first + count; part++) {
        sum.edge.size_mb += part->edge.size_mb;
        sum.edge.time_ms += part->edge.time_ms;
        sum.expected_ms += part->expected_ms;
    }
    if (sum.expected_ms <= SLOW_SHARE * sum.edge.time_ms)
        g_array_append_val(slow, sum);
}

static GArray *slow_links(const CommVerdict *verdict) {
    g_autoptr(GArray) sums = ARRAY_OF(LinkComparison);
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        EACH_IN_ARRAY (const Cell, cell, rank->cells) {
            bool reported = verdict->stalled_ms > 0 && cell_holds_stall(cell);
            if (cell_is_sum(cell) && link_is_wire(cell->link) && cell->size_mb > 0 && cell->time_ms > 0 && !reported)
                g_array_append_vals(sums, &(LinkComparison){.cell = cell, .edge = edge_of(cell, NULL)}, 1);
        }
    }
    array_each_run(sums, compare_work, set_expectations, NULL);
    GArray *slow = ARRAY_OF(LinkComparison);
    array_each_run(sums, compare_edges, keep_if_slow, slow);
    return slow;
}

// Slow links that share an end are one fault.
static int compare_ends(const void *a, const void *b) {
    const LinkComparison *x = a, *y = b;
    return ORDER(x->end, y->end) ?: ORDER(x->edge.link, y->edge.link);
}

// Links of one group run side by side, so only the worst of them costs time.
static double cost_of(const LinkComparison *links, guint count) {
    g_autoptr(GHashTable) worst_by_group = g_hash_table_new(NULL, NULL);
    double cost_ms = 0;
    for (const LinkComparison *link = links; link < links + count; link++) {
        const LinkComparison *worst = g_hash_table_lookup(worst_by_group, link->cell->group);
        double more_ms =
            link->edge.time_ms - link->expected_ms - (worst ? worst->edge.time_ms - worst->expected_ms : 0);
        if (more_ms > 0) {
            cost_ms += more_ms;
            g_hash_table_insert(worst_by_group, link->cell->group, (void *)link);
        }
    }
    return cost_ms;
}

static const char *list_links(Pool *pool, const LinkComparison *links, guint count) {
    const char *labels = edge_label(pool, &links->edge);
    for (guint i = 1; i < MIN(count, MOST_LINKS_NAMED); i++)
        labels = list_append(pool, labels, edge_label(pool, &links[i].edge));
    return count > MOST_LINKS_NAMED ? phrase(pool, "%s and %u more", labels, count - MOST_LINKS_NAMED) : labels;
}

static void report_slow_links(void *first, guint count, void *context) {
    CommVerdict *verdict = context;
    const LinkComparison *links = first;
    double cost_ms = cost_of(links, count), size_mb = 0, time_ms = 0, expected_ms = 0;
    if (cost_ms < comm_threshold_ms(verdict, NOTABLE_LINK_SHARE))
        return;
    for (guint i = 0; i < count; i++) {
        size_mb += links[i].edge.size_mb;
        time_ms += links[i].edge.time_ms;
        expected_ms += links[i].expected_ms;
    }
    const ProfileRank *rank = profile_rank(verdict->profile, links->end);
    Pool *pool = verdict->pool;
    const char *owner = rank ? rank_phrase(pool, rank) : phrase(pool, "rank %d", links->end);
    LinkType type = links->edge.link;
    const char *text =
        phrase(pool,
               count == 1 ? N_("%s link %s of %s reaches %s, where other links doing the same work reach %s.")
                          : N_("%s links %s of %s reach %s, where other links doing the same work reach %s."),
               link_name(type), list_links(pool, links, count), owner, bandwidth_text(size_mb / time_ms).text,
               bandwidth_text(size_mb / expected_ms).text);
    cJSON *finding =
        comm_add_finding(verdict, SLOW_TRANSMISSION, "slow_link", cost_ms, remedy_at(pool, type, rank), text);
    comm_name_link_type(finding, type);
    if (links->end != NO_RANK)
        comm_name_related_rank(finding, links->end);
    for (guint i = 0; i < count; i++)
        comm_blame_link(finding, &links[i].edge);
}

static guint count_end(GHashTable *counts, int end, guint more) {
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GINT_TO_POINTER(end))) + more;
    g_hash_table_insert(counts, GINT_TO_POINTER(end), GUINT_TO_POINTER(count));
    return count;
}

void find_slow_links(CommVerdict *verdict) {
    g_autoptr(GArray) slow = slow_links(verdict);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const LinkComparison, link, slow) {
        count_end(counts, group_rank_at(link->cell->group, link->cell->src), 1);
        count_end(counts, group_rank_at(link->cell->group, link->cell->dst), 1);
    }
    EACH_IN_ARRAY (LinkComparison, link, slow) {
        int src = group_rank_at(link->cell->group, link->cell->src),
            dst = group_rank_at(link->cell->group, link->cell->dst);
        bool at_dst = dst != NO_RANK && count_end(counts, dst, 0) > count_end(counts, src, 0);
        link->end = at_dst ? dst : src;
    }
    array_each_run(slow, compare_ends, report_slow_links, verdict);
}

// With no link standing out, a type of link can still be slow throughout. Small packets would explain that.
static void judge_type(CommVerdict *verdict, const GArray *edges, LinkType type) {
    g_autoptr(GArray) bandwidths = ARRAY_OF(double);
    double reference = verdict->reference->gb_per_s[type], cost_ms = 0;
    EACH_IN_ARRAY (const MatrixEdge, edge, edges) {
        if (edge->link != type || edge->large_ratio < SLOW_SHARE)
            continue;
        sample_add(bandwidths, edge_bandwidth(edge));
        cost_ms = MAX(cost_ms, edge->time_ms - quotient(edge->size_mb, reference));
    }
    Statistics spread = sample_statistics(bandwidths);
    if (!spread.count || spread.max >= VERY_SLOW_SHARE * reference ||
        cost_ms < comm_threshold_ms(verdict, NOTABLE_SHARE))
        return;
    const char *text = phrase(
        verdict->pool, "Every %s link that carries large packets is slow: at best %s, against a reference of %g GB/s.",
        link_name(type), bandwidth_text(spread.max).text, reference);
    cJSON *finding = comm_add_finding(verdict, SLOW_TRANSMISSION, "low_bandwidth", cost_ms, remedies[type], text);
    comm_name_link_type(finding, type);
}

void find_slow_fabric(CommVerdict *verdict) {
    if (comm_has_problem(verdict, SLOW_TRANSMISSION))
        return;
    g_autoptr(GArray) edges = matrix_of_step(verdict->profile, EVERY_STEP);
    for (LinkType type = 0; type < FLOW_LINKS; type++)
        judge_type(verdict, edges, type);
}

// A short elapse time anywhere would mean that the others waited for a late rank instead.
static bool stalled_everywhere(const Operator *op) {
    EACH (const OpRecord, record, op->records) {
        if (record->traffic.elapse_ms < RETRANSMISSION_MS)
            return false;
    }
    return true;
}

// How long the record's RDMA transfers stood still, or 0.
static double stall_ms(const CommVerdict *verdict, const OpRecord *record) {
    const Flow *flow = record->traffic.flows[LINK_RDMA];
    if (!flow || flow->time_ms <= RETRANSMISSION_MS || !stalled_everywhere(record->op))
        return 0;
    double expected_ms = quotient(flow->size_mb, verdict->reference->gb_per_s[LINK_RDMA]);
    return expected_ms < flow->time_ms / 2 ? MIN(flow->time_ms - expected_ms, record->traffic.elapse_ms) : 0;
}

static void report_retransmissions(CommVerdict *verdict, const OpRecord *worst, guint count, double cost_ms) {
    Pool *pool = verdict->pool;
    const Cell *slowest = NULL;
    EACH_IN_ARRAY (const Cell, cell, worst->rank->cells) {
        if (cell_holds_stall(cell) && cell->op_name == worst->op->name &&
            (!slowest || cell->time_ms > slowest->time_ms))
            slowest = cell;
    }
    MatrixEdge edge = slowest ? edge_of(slowest, NULL) : (MatrixEdge){0};
    const char *sender = rank_phrase(pool, worst->rank);
    const char *where =
        slowest ? phrase(pool, "RDMA retransmission on link %s, sent by %s.", edge_label(pool, &edge), sender)
                : phrase(pool, "RDMA retransmission on a link of %s.", sender);
    NumberText took = duration_text(traffic_time_ms(&worst->traffic, LINK_RDMA)),
               size = size_text(worst->traffic.flows[LINK_RDMA]->size_mb);
    const char *stall =
        count == 1 ? phrase(pool, "One operator stalled: %s took %s to send %s.", worst->op->name, took.text, size.text)
                   : phrase(pool, "%u operators stalled; the worst, %s, took %s to send %s.", count, worst->op->name,
                            took.text, size.text);
    cJSON *finding = comm_add_finding(verdict, SLOW_TRANSMISSION, "retransmission", cost_ms,
                                      remedy_at(pool, LINK_RDMA, worst->rank), sentences_join(pool, where, stall));
    comm_name_operator(finding, worst->op);
    comm_name_link_type(finding, LINK_RDMA);
    if (slowest) {
        comm_blame_link(finding, &edge);
        comm_name_related_rank(finding, worst->rank->id);
    } else {
        comm_blame_rank(finding, worst->rank->id);
    }
}

void find_retransmissions(CommVerdict *verdict) {
    g_autoptr(GArray) senders = ARRAY_OF(int);
    bool any_detail = false;
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        const OpRecord *worst = NULL;
        guint count = 0;
        double cost_ms = 0;
        EACH (const OpRecord, record, rank->records) {
            double lost_ms = stall_ms(verdict, record);
            count += lost_ms > 0;
            cost_ms += lost_ms;
            worst = lost_ms > (worst ? stall_ms(verdict, worst) : 0) ? record : worst;
        }
        if (worst) {
            report_retransmissions(verdict, worst, count, cost_ms);
            g_array_append_val(senders, rank->id);
        }
        any_detail |= rank->has_detail;
        verdict->stalled_ms = MAX(verdict->stalled_ms, cost_ms);
    }
    if (senders->len)
        comm_add_check(
            verdict, "retransmission", CHECK_FOUND, remedies[LINK_RDMA],
            phrase(verdict->pool, "RDMA transfers stalled for over 4 s on %s.", ranks_phrase(verdict->pool, senders)));
    else
        comm_add_check(verdict, "retransmission", any_detail ? CHECK_CLEAR : CHECK_UNKNOWN, NULL,
                       any_detail ? N_("No RDMA transfer stalled.") : N_("Needs Level1 data."));
}
