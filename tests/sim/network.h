// RoCE failures: retransmissions that run out, and operator retry.
#pragma once

#include "tests/sim/run.h"

// `sender` gets no acknowledgement from `remote` from `since_us` on. Returns when it logs the error CQE.
int64_t sim_retransmit(SimRank *sender, const SimRank *remote, int64_t since_us);

// Nothing passes the ports that are `port_dead` from `since_us` on. Both ends of each of their links notice.
void sim_cut_ports(SimRun *run, int64_t since_us);

// The next rank on the first link of a step that leaves the rank's server.
SimRank *sim_remote_peer(const SimRank *rank);

// With operator retry on, the link to sim_remote_peer fails at `since_us`. The first returns when it is cured.
int64_t sim_retry_succeeds(SimRank *sender, int64_t since_us);
void sim_retry_fails(SimRank *sender, int64_t since_us);
