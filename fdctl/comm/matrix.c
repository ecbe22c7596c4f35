#include "fdctl/comm/matrix.h"

#include <stdlib.h>
#include <string.h>

#include "common/each.h"
#include "common/phrase.h"
#include "common/span.h"
#include "fdctl/comm/statistics.h"

bool cell_is_sum(const Cell *cell) {
    return g_str_has_suffix(cell->name, "-total");
}

static int compare_places(const void *a, const void *b) {
    const Cell *x = a, *y = b;
    return ORDER(x->step, y->step) ?: strcmp(x->group->key, y->group->key) ?: ORDER(x->src, y->src) ?: ORDER(x->dst, y->dst) ?: ORDER(x->link, y->link);
}

static void append_sum(void *first, guint count, void *sums) {
    const Cell *cells = first;
    Cell sum = cells[0];
    sum.op_name = "";
    for (guint i = 1; i < count; i++) {
        sum.size_mb += cells[i].size_mb;
        sum.time_ms += cells[i].time_ms;
        sum.packets += cells[i].packets;
        sum.large_packets += cells[i].large_packets;
    }
    g_array_append_val(sums, sum);
}

void cells_sum(GArray *cells, const char *name, GArray *sums) {
    EACH_IN_ARRAY (Cell, cell, cells)
        cell->name = name;
    array_each_run(cells, compare_places, append_sum, sums);
}

// hcom_allReduce__612_4_1 is of the family allreduce.
static const char *family_of(const char *op_name) {
    Span type = span_until(span_skip(span_of(op_name), g_str_has_prefix(op_name, "hcom_") ? strlen("hcom_") : 0), "_");
    g_autofree char *family = g_ascii_strdown(type.at, type.len);
    return g_intern_string(family);
}

static int compare_families(const void *a, const void *b) {
    return strcmp(((const Cell *)a)->name, ((const Cell *)b)->name) ?: compare_places(a, b);
}

static int fastest_first(const void *a, const void *b) {
    const Cell *x = a, *y = b;
    return ORDER(quotient(y->size_mb, y->time_ms), quotient(x->size_mb, x->time_ms)) ?: strcmp(x->op_name, y->op_name);
}

static void label_last(GArray *picks, const char *label) {
    Cell *pick = &g_array_index(picks, Cell, picks->len - 1);
    g_autofree char *name = g_strconcat(pick->name, "-", label, NULL);
    pick->name = g_intern_string(name);
}

static void append_picks(void *first, guint count, void *picks) {
    qsort(first, count, sizeof(Cell), fastest_first);
    const struct {
        const char *label;
        guint index; // wraps round to beyond `count` where there is no such operator
    } choices[] = {
        {"top1", 0}, {"middle", count / 2}, {"bottom1", count - 1}, {"bottom2", count - 2}, {"bottom3", count - 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(choices) && choices[i].index < count; i++) {
        g_array_append_vals(picks, (Cell *)first + choices[i].index, 1);
        label_last(picks, choices[i].label);
    }
    append_sum(first, count, picks);
    label_last(picks, "total");
}

void cells_pick(GArray *cells, GArray *picks) {
    EACH_IN_ARRAY (Cell, cell, cells) {
        cell->op_name = cell->name;
        cell->name = family_of(cell->name);
    }
    array_each_run(cells, compare_families, append_picks, picks);
}

MatrixEdge edge_of(const Cell *cell, const Traffic *sender) {
    MatrixEdge edge = {group_rank_at(cell->group, cell->src),
                       group_rank_at(cell->group, cell->dst),
                       NULL,
                       cell->link,
                       cell->size_mb,
                       cell->time_ms,
                       ratio(cell->large_packets, cell->packets)};
    if (edge.src == NO_RANK || edge.dst == NO_RANK) {
        edge.src = cell->src;
        edge.dst = cell->dst;
        edge.local = cell->group;
    }
    if (!cell->packets && sender && link_is_wire(cell->link))
        edge.large_ratio = traffic_large_ratio(sender, cell->link);
    return edge;
}

int edge_compare(const void *a, const void *b) {
    const MatrixEdge *x = a, *y = b;
    return g_strcmp0(x->local ? x->local->key : NULL, y->local ? y->local->key : NULL) ?: ORDER(x->src, y->src) ?: ORDER(x->dst, y->dst) ?: ORDER(x->link, y->link);
}

static void append_merged(void *first, guint count, void *merged) {
    MatrixEdge sum = *(MatrixEdge *)first;
    for (const MatrixEdge *edge = (MatrixEdge *)first + 1; edge < (MatrixEdge *)first + count; edge++) {
        sum.large_ratio =
            quotient(sum.large_ratio * sum.size_mb + edge->large_ratio * edge->size_mb, sum.size_mb + edge->size_mb);
        sum.size_mb += edge->size_mb;
        sum.time_ms += edge->time_ms;
    }
    g_array_append_val(merged, sum);
}

void edges_merge(GArray *edges) {
    g_autoptr(GArray) parts = g_array_copy(edges);
    g_array_set_size(edges, 0);
    array_each_run(parts, edge_compare, append_merged, edges);
}

Traffic rank_traffic(const ProfileRank *rank, int step) {
    Traffic total = {0};
    EACH (const OpRecord, record, rank->records) {
        if ((step == EVERY_STEP || record->op->step == step) && !record->op->left_out)
            traffic_add(&total, &record->traffic);
    }
    traffic_merge_packets(&total);
    return total;
}

GArray *matrix_of_step(const Profile *profile, int step) {
    GArray *edges = ARRAY_OF(MatrixEdge);
    EACH (const ProfileRank, rank, profile->ranks) {
        g_auto(Traffic) sender = rank_traffic(rank, step);
        EACH_IN_ARRAY (const Cell, cell, rank->cells) {
            if ((step != EVERY_STEP && cell->step != step) || !cell_is_sum(cell))
                continue;
            MatrixEdge edge = edge_of(cell, &sender);
            g_array_append_val(edges, edge);
        }
    }
    edges_merge(edges);
    return edges;
}

double edge_bandwidth(const MatrixEdge *edge) {
    return quotient(edge->size_mb, edge->time_ms);
}

const char *edge_label(Pool *pool, const MatrixEdge *edge) {
    return edge->local ? phrase(pool, "%d -> %d within group %s", edge->src, edge->dst, edge->local->key)
                       : pool_printf(pool, "%d -> %d", edge->src, edge->dst);
}
