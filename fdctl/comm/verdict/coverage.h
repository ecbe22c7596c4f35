// Which ranks the capture says too little about. Finding nothing clears only the ranks that were read.
#pragma once

#include "fdctl/comm/verdict/rules.h"

// A record without an elapse time is damaged, and says nothing about when its rank came.
bool record_is_timed(const OpRecord *record);

// Whether it is a collective in which a rank took part that has no timed record of it.
bool operator_lacks_ranks(const Operator *op);
// Adds those ranks (int), as far as they are known, in no order. Returns false if there may be more.
bool operator_add_absent_ranks(const Operator *op, GArray *ranks);

// The ranks (int, ascending) that were not captured, or lack operators long enough to hide a finding.
GArray *coverage_unread_ranks(const CommVerdict *verdict);
bool coverage_is_unread(const CommVerdict *verdict, int rank);
// A sentence on why finding nothing does not show that all is well; NULL if it does.
const char *coverage_doubt(const Profile *profile, const GArray *unread);
