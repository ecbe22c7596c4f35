// What a verdict's findings name, for the advice that is shown beside them.
#pragma once

#include "common/json.h"
#include "fdctl/comm/matrix.h"

typedef struct FindingIndex FindingIndex;

// `findings` is the verdict's array, and must outlast the result.
FindingIndex *finding_index_new(const cJSON *findings);
void finding_index_free(FindingIndex *named);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FindingIndex, finding_index_free)

// Whether the rank, or its pipeline stage, is said to keep others waiting.
bool finding_index_has_late_rank(const FindingIndex *named, int rank);
// Whether the ranks are said to wait for one that was not read.
bool finding_index_has_uncaptured_rank(const FindingIndex *named);
// Whether any traffic on this type of link is said to be slow.
bool finding_index_has_link_type(const FindingIndex *named, LinkType link);
// The same for the traffic of one rank. A fault that names no link is one of every rank, and of NO_RANK.
bool finding_index_has_flow(const FindingIndex *named, int rank, LinkType link);
bool finding_index_has_edge(const FindingIndex *named, const MatrixEdge *edge);
bool finding_index_has_operator(const FindingIndex *named, const Operator *op);
