// What the agent of one simulated server has to say, packed beforehand so that sending it costs next to nothing.
#pragma once

#include "tests/sim/sim.h"

typedef enum {
    PHASE_START,   // up to the fault
    PHASE_FLOOD,   // until the first wait expires: the heartbeat events
    PHASE_TIMEOUT, // every later line
    PHASE_EXIT,
    PHASES,
} LoadPhase;

typedef enum { READING_CPU, READING_NPU, READING_TRAFFIC, READINGS } Reading;

typedef struct {
    GQueue phases[PHASES]; // GBytes
    GPtrArray *stacks;     // of each rank once the job hangs in silence; empty in any other scenario
    GPtrArray *starts;     // the Fd__Event that began each rank, with its device
} Script;

// Puts the logs of the server's ranks (SimRank) through the real parsers.
void script_write(Script *script, const Sim *sim, SimServer *server, GPtrArray *ranks);

// A packed measurement of one rank or its device. CPU use jumps about, which is what costs the aggregator most.
GBytes *script_reading(const Script *script, unsigned rank, Reading reading, bool is_hung, int64_t time_us);
// A packed step of a job that makes one a second.
GBytes *script_step(const Script *script, int64_t time_us);
// The packed answer to a request for stacks, which are as deep as a real trainer's.
GBytes *script_stacks(const Script *script, int64_t request, int64_t span_us);

enum { READING_INTERVAL_S = 15 };
