// A scenario's events reach the aggregator's real verdicts and alerts in order of time, each node's with a delay of its
// own.
#pragma once

#include "aggregator/alert/incident.h"
#include "tests/sim/sim.h"

typedef enum {
    PLAYBACK_LIVE,
    PLAYBACK_REPLAYED, // through fd-agent --replay
    PLAYBACK_STALE,    // logs without processes turn up under an agent a week later
} PlaybackMode;

// Every message (Incident) that the sinks would get, up to a minute after the last event.
GPtrArray *playback_messages(const Sim *sim, PlaybackMode mode);
