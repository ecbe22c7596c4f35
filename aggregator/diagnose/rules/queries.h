// What several rules ask of an attempt.
#pragma once

#include "aggregator/diagnose/attempt/waitgraph.h"
#include "common/each.h"

// Whether so many devices are at most half of the job.
bool is_minority(const Attempt *attempt, unsigned count);
bool spans_servers(const Attempt *attempt);
// Whether the devices, of which there is one at least, are all of one server's and no others.
bool are_whole_server(const GPtrArray *devices);
// Whether some ranks have no log by mishap: they are few, or a server's logs could not be read. Where many are just
// not there, someone chose those that matter.
bool lacks_some_ranks(const Attempt *attempt);
// The same, or some rank's log was there and was not read whole.
bool any_rank_is_unread(const Attempt *attempt);

// Whether its console says, or may say, that it failed for lack of a peer.
static inline bool is_victim(const Device *device) {
    return device->lost_peer || device->may_have_lost_peer;
}
// Whether it exited with 1 at the same moment as another rank of its server, and the log that may say which of the two
// failed first was not read.
bool left_together_unread(const Device *device);
// The first failed exit that is not known to follow from another rank's failure, or NULL.
const PlacedEvent *first_own_exit(const Attempt *attempt);
// Collected logs have no exits, but a launcher names the first of its ranks to go. The first kill or crash, or NULL.
const FaultHit *first_reported_death(const Attempt *attempt);
bool is_crash(int signal);

// When a device first found that it cannot reach another; INT64_MAX if none has.
int64_t first_path_failure_us(const Attempt *attempt);
// Whether the device that could not be reached went on logging.
bool target_was_alive(const PathFailure *failure);
// Whether collected logs end with a heartbeat's loss between servers, before the other peers' word on it was due.
bool loss_may_be_half_told(const Attempt *attempt, const PathFailure *loss);

// What the job was doing when it stalled, by the first timeout of HCCL's. A transport error that names its peer is
// the surest sign, whenever it came.
typedef enum {
    STALL_NONE, // there are at most closed sockets and event waits, which follow any failure
    STALL_NEGOTIATION,
    STALL_LINK,
    STALL_TRANSPORT,
    STALL_TRANSPORT_WITHOUT_PEER,
    STALL_COLLECTIVE,
    STALL_AICPU, // only the devices' own logs have timeouts
} StallKind;
StallKind stall_kind(const Attempt *attempt);
bool is_event_wait(const Fd__Wait *wait);
// Whether some members of a communicator gave up at different operator indexes.
bool any_indexes_differ(const Attempt *attempt);

// For walks of the waiting graph: the target of a vertex's next edge, or -1. `edges_tried` starts at 0.
int next_awaited(const WaitGraph *graph, unsigned vertex, unsigned *edges_tried);

// Items sorted by a key, such as their server.
typedef struct {
    Pool *pool;
    GHashTable *by_key;
    GPtrArray *lists; // GPtrArray, in the order of their first items
} KeyedLists;
KeyedLists keyed_lists(Pool *pool);
void keyed_lists_add(const KeyedLists *keyed, const void *key, const void *item);
