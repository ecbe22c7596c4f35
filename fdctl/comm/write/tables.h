// The tables and files of each mode, with msprof-analyze's names and columns.
#pragma once

#include "fdctl/comm/analyse/arrivals.h"
#include "fdctl/comm/analyse/bottleneck.h"
#include "fdctl/comm/write/export.h"

// Times and bandwidths of each operator and rank, and their totals for each step and group.
void write_times(TableExport *export, const Profile *profile);
// Entries with an end that has no known global rank are left out.
void write_matrix(TableExport *export, const Profile *profile);
// Groups, step times, hosts and devices, which go with either of the two.
void write_cluster(TableExport *export, const Profile *profile);

void write_bottlenecks(TableExport *export, const GArray *bottlenecks);
// `votes` counts the SlowOps of each ProfileRank.
void write_slow_ranks(TableExport *export, const Profile *profile, const GArray *slow_ops, GHashTable *votes);
void write_slow_links(TableExport *export, const GArray *buckets);
