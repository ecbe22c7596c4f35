// Rules about links: those that are slower than their like, and types of link that are all slow.
#include <math.h>
#include <string.h>

#include "common/each.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/inquiry.h"
#include "fdctl/comm/wording.h"

static const double SLOW_SHARE = 0.8;     // of the bandwidth of its like, or of the reference
static const double CRAWLING_SHARE = 0.5; // of the reference
static const double NOTABLE_LINK_SHARE = 0.01;
enum { MOST_LINKS_NAMED = 4 };

static const char *const remedies[FLOW_LINKS] = {
    [LINK_RDMA] = "Check the network port at each end (hccn_tool), the cables, and the switch's PFC and ECN settings.",
    [LINK_HCCS] = "Check the card's HCCS links and their settings (npu-smi); if it stays slow, take the node out.",
    [LINK_PCIE] = "Check the PCIe link's width and speed, and what else uses the bus.",
    [LINK_SIO] = "Check the card; if it stays slow, take the node out.",
};

const char *link_remedy(Link link) {
    return remedies[link];
}

void finding_add_link(cJSON *finding, const Edge *edge) {
    cJSON *link = json_append_object(cJSON_GetObjectItem(finding, "links"));
    cJSON_AddNumberToObject(link, "src", edge->src);
    cJSON_AddNumberToObject(link, "dst", edge->dst);
    cJSON_AddStringToObject(link, "type", link_name(edge->link));
    cJSON_AddNumberToObject(link, "gb_per_s", ratio(edge->size_mb, edge->time_ms));
    if (edge->local)
        cJSON_AddStringToObject(link, "within_group", edge->local->key);
}

// A family's sum on one link, and how long that would take at the bandwidth of its like.
typedef struct {
    const Cell *cell;
    Edge edge;
    double expected_ms;
} Comparison;

// Bandwidth depends on what is sent. Links are alike if they do the same work in groups of the same kind.
static int compare_work(const void *a, const void *b) {
    const Cell *x = ((const Comparison *)a)->cell, *y = ((const Comparison *)b)->cell;
    return ORDER(x->link, y->link) ?: strcmp(x->name, y->name) ?: strcmp(x->group->role, y->group->role) ?:
           ORDER(x->group->captured->len, y->group->captured->len) ?: ORDER(ilogb(x->size_mb), ilogb(y->size_mb));
}

static void set_expectations(void *first, guint count, G_GNUC_UNUSED void *context) {
    Comparison *alike = first;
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
    return edge_compare(&((const Comparison *)a)->edge, &((const Comparison *)b)->edge);
}

static void keep_if_slow(void *first, guint count, void *slow) {
    Comparison sum = *(Comparison *)first;
    for (const Comparison *part = (Comparison *)first + 1; part < (Comparison *)first + count; part++) {
        sum.edge.size_mb += part->edge.size_mb;
        sum.edge.time_ms += part->edge.time_ms;
        sum.expected_ms += part->expected_ms;
    }
    if (sum.expected_ms <= SLOW_SHARE * sum.edge.time_ms)
        g_array_append_val(slow, sum);
}

static GArray *slow_links(const Inquiry *inquiry) {
    g_autoptr(GArray) sums = ARRAY_OF(Comparison);
    EACH (const Rank, rank, inquiry->profile->ranks) {
        EACH_IN_ARRAY (const Cell, cell, rank->cells) {
            bool reported = inquiry->stalled_ms > 0 && cell_holds_stall(cell);
            if (cell_is_sum(cell) && link_is_wire(cell->link) && cell->size_mb > 0 && cell->time_ms > 0 && !reported)
                g_array_append_vals(sums, &(Comparison){.cell = cell, .edge = edge_of(cell, NULL)}, 1);
        }
    }
    array_each_run(sums, compare_work, set_expectations, NULL);
    GArray *slow = ARRAY_OF(Comparison);
    array_each_run(sums, compare_edges, keep_if_slow, slow);
    return slow;
}

// Slow links that share an end are one fault.
typedef struct {
    int end; // a global rank
    Comparison link;
} Suspect;

static int compare_suspects(const void *a, const void *b) {
    const Suspect *x = a, *y = b;
    return ORDER(x->end, y->end) ?: ORDER(x->link.edge.link, y->link.edge.link);
}

// Links of one group run side by side, so only the worst of them costs time.
static double cost_of(const Suspect *suspects, guint count) {
    g_autoptr(GHashTable) worst_by_group = g_hash_table_new(NULL, NULL);
    double cost_ms = 0;
    for (const Suspect *suspect = suspects; suspect < suspects + count; suspect++) {
        const Comparison *link = &suspect->link, *worst = g_hash_table_lookup(worst_by_group, link->cell->group);
        double more_ms =
            link->edge.time_ms - link->expected_ms - (worst ? worst->edge.time_ms - worst->expected_ms : 0);
        if (more_ms > 0) {
            cost_ms += more_ms;
            g_hash_table_insert(worst_by_group, link->cell->group, (void *)link);
        }
    }
    return cost_ms;
}

static void report_slow_links(void *first, guint count, void *context) {
    Inquiry *inquiry = context;
    const Suspect *suspects = first;
    double cost_ms = cost_of(suspects, count), size_mb = 0, time_ms = 0, expected_ms = 0;
    if (cost_ms < inquiry_threshold_ms(inquiry, NOTABLE_LINK_SHARE))
        return;
    g_autoptr(GString) labels = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        g_autofree char *label = edge_label(&suspects[i].link.edge);
        if (i <= MOST_LINKS_NAMED)
            g_string_append_printf(labels, "%s%s", i ? ", " : "", i < MOST_LINKS_NAMED ? label : "...");
        size_mb += suspects[i].link.edge.size_mb;
        time_ms += suspects[i].link.edge.time_ms;
        expected_ms += suspects[i].link.expected_ms;
    }
    const Rank *rank = profile_rank(inquiry->profile, suspects->end);
    g_autofree char *owner = rank ? rank_phrase(rank) : g_strdup_printf("rank %d", suspects->end);
    Link type = suspects->link.edge.link;
    cJSON *finding = inquiry_report(
        inquiry, SLOW_TRANSMISSION, "slow_link", cost_ms, remedies[type],
        "%s link%s %s of %s reach%s %.2f GB/s, where other links doing the same work reach %.2f GB/s.", link_name(type),
        count == 1 ? "" : "s", labels->str, owner, count == 1 ? "es" : "", size_mb / time_ms, size_mb / expected_ms);
    for (guint i = 0; i < count; i++)
        finding_add_link(finding, &suspects[i].link.edge);
}

static guint count_end(GHashTable *counts, int end, guint more) {
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GINT_TO_POINTER(end))) + more;
    g_hash_table_insert(counts, GINT_TO_POINTER(end), GUINT_TO_POINTER(count));
    return count;
}

void find_slow_links(Inquiry *inquiry) {
    g_autoptr(GArray) slow = slow_links(inquiry);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const Comparison, link, slow) {
        count_end(counts, group_rank_at(link->cell->group, link->cell->src), 1);
        count_end(counts, group_rank_at(link->cell->group, link->cell->dst), 1);
    }
    g_autoptr(GArray) suspects = ARRAY_OF(Suspect);
    EACH_IN_ARRAY (const Comparison, link, slow) {
        int src = group_rank_at(link->cell->group, link->cell->src),
            dst = group_rank_at(link->cell->group, link->cell->dst);
        bool at_dst = dst != NO_RANK && count_end(counts, dst, 0) > count_end(counts, src, 0);
        g_array_append_vals(suspects, &(Suspect){at_dst ? dst : src, *link}, 1);
    }
    array_each_run(suspects, compare_suspects, report_slow_links, inquiry);
}

// With no link standing out, a type of link can still be slow throughout. Small packets would be an excuse.
static void judge_type(Inquiry *inquiry, const GArray *edges, Link type) {
    g_autoptr(GArray) bandwidths = ARRAY_OF(double);
    double reference = inquiry->reference->gb_per_s[type], cost_ms = 0;
    EACH_IN_ARRAY (const Edge, edge, edges) {
        if (edge->link != type || edge->large_ratio < SLOW_SHARE)
            continue;
        sample_add(bandwidths, edge_bandwidth(edge));
        cost_ms = MAX(cost_ms, edge->time_ms - quotient(edge->size_mb, reference));
    }
    Statistics spread = sample_statistics(bandwidths);
    if (spread.count && spread.max < CRAWLING_SHARE * reference &&
        cost_ms >= inquiry_threshold_ms(inquiry, NOTABLE_SHARE))
        inquiry_report(
            inquiry, SLOW_TRANSMISSION, "low_bandwidth", cost_ms, remedies[type],
            "Every %s link that carries large packets is slow: at best %.2f GB/s, against a reference of %g GB/s.",
            link_name(type), spread.max, reference);
}

void find_slow_fabric(Inquiry *inquiry) {
    if (inquiry_has(inquiry, SLOW_TRANSMISSION))
        return;
    g_autoptr(GArray) edges = matrix_of_step(inquiry->profile, EVERY_STEP);
    for (Link type = 0; type < FLOW_LINKS; type++)
        judge_type(inquiry, edges, type);
}
