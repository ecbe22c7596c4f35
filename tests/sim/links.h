// Failures while the world communicator sets up its links for its first operator: a mesh inside each server, and a
// ring across servers among equal device ids. The failure spreads outwards from one rank.
#pragma once

#include "tests/sim/run.h"

void sim_links_wait_for_absent(SimRank *absent, int64_t at_us);
// `odd` is in link setup too, but no handshake with it succeeds.
void sim_links_refused_by_tls(SimRank *odd, int64_t at_us);
void sim_links_find_other_count(SimRank *odd, int64_t at_us);
