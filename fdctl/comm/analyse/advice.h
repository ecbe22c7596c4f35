// Rules of thumb that read one table of times or one matrix. The verdict weighs more evidence than they do, so given
// what it has `named` they suspect nothing else, and clear none of that. `named` may be NULL.
#pragma once

#include "fdctl/comm/analyse/finding_index.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/traffic.h"

typedef struct {
    const ProfileRank *rank;
    const Traffic *traffic;
} RankTraffic;

// The RankTraffic of each rank that communicated in a step. The array owns the sums.
GArray *traffic_of_step(const Profile *profile, int step);

// What the wait ratios in an array of RankTraffic suggest, as a phrase.
const char *advise_on_waiting(Pool *pool, const GArray *rows, const FindingIndex *named);
// The messages that can be said about a link, up to a NULL.
extern const char *const link_advice[];
// What a utilisation and a large packet ratio say about a link: one of link_advice.
const char *advise_on_link(LinkType link, double utilization, double large_ratio);
// The same for one rank's flow; NULL if the link is not judged, because it is idle or the other side dominates.
const char *advise_on_flow(const RankTraffic *row, LinkType link, const Reference *reference,
                           const FindingIndex *named);
// A phrase for each type of wire in an array of MatrixEdges.
GPtrArray *advise_on_matrix(Pool *pool, const GArray *edges, const Reference *reference, const FindingIndex *named);
