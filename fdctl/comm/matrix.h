// Matrices: the picks and sums of Cells, and the links between global ranks that they add up to.
#pragma once

#include "fdctl/comm/profile.h"

#define EVERY_STEP (-2)

// One direction between two cards.
typedef struct {
    int src, dst;       // global ranks, or if `local` positions
    const Group *local; // the group whose positions these are, when an end has no known global rank
    LinkType link;
    double size_mb, time_ms, large_ratio;
} MatrixEdge;

// Whether this is a family's sum. Only sums may be added up: the picks repeat each other.
bool cell_is_sum(const Cell *cell);
// Appends to `sums` one Cell of the given name for each step, group and link in `cells`, which it reorders.
void cells_sum(GArray *cells, const char *name, GArray *sums);
// From Cells of single operators, appends each family's fastest, middle and slowest ones and its sum.
void cells_pick(GArray *cells, GArray *picks);

// The cell on global ranks. If it has no packet counts it takes the large packet ratio of `sender`.
MatrixEdge edge_of(const Cell *cell, const Traffic *sender);
// Orders MatrixEdges by their ends.
int edge_compare(const void *a, const void *b);
// Adds up the edges between the same ends, and puts them in order.
void edges_merge(GArray *edges);
// The merged edges of all operators in a step, or in EVERY_STEP.
GArray *matrix_of_step(const Profile *profile, int step);
// The rank's traffic in a step, or in EVERY_STEP, without the operators that are left out.
Traffic rank_traffic(const ProfileRank *rank, int step);

double edge_bandwidth(const MatrixEdge *edge);
// "3 -> 4", and the group if these are positions.
const char *edge_label(Pool *pool, const MatrixEdge *edge);
