// What a verdict's findings name, for the advice that is shown beside them.
#pragma once

#include "common/json.h"
#include "fdctl/comm/matrix.h"

typedef struct Blame Blame;

// `findings` is the verdict's array, and must outlast the result.
Blame *blame_new(const cJSON *findings);
void blame_free(Blame *blame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Blame, blame_free)

// Whether the rank, or its pipeline stage, is said to keep others waiting.
bool blame_has_late_rank(const Blame *blame, int rank);
// Whether the ranks are said to wait for one that was not read.
bool blame_has_uncaptured_rank(const Blame *blame);
// Whether any traffic on this type of link is said to be slow.
bool blame_has_link_type(const Blame *blame, LinkType link);
// The same for the traffic of one rank. A fault that names no link is one of every rank, and of NO_RANK.
bool blame_has_flow(const Blame *blame, int rank, LinkType link);
bool blame_has_edge(const Blame *blame, const MatrixEdge *edge);
bool blame_has_operator(const Blame *blame, const Operator *op);
