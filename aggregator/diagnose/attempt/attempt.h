// One attempt, laid out for the rules: who took part, what each device said, and when things happened.
// Its topology, which is its servers, devices, ranks and communicators, is kept between verdicts; see update.h. Rules
// only read it: functions that take it without `const` are for building it.
// All times here are on the job's clock, and 0 means "none" or "unknown".
#pragma once

#include "aggregator/diagnose/events/job_events.h"
#include "aggregator/diagnose/events/scope.h"
#include "aggregator/diagnose/faults/hit.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/wording.h"

typedef struct Server Server;
typedef struct Device Device;

// An event with its writer.
typedef struct {
    const Fd__Event *event;
    Device *device; // NULL if only the server is known
    Server *server;
    int64_t time_us;
} PlacedEvent;

// Evidence of the attempt that was not read.
typedef struct {
    const Server *server;
    const char *file; // may be empty
    const char *reason;
} UnreadEvidence;

#define DROPPED_EVENTS_REASON N_("sent more distinct events than are kept for one process")

// A node, or a server that only its peers' logs mention.
struct Server {
    Place place;
    JobNode *node;
    const GPtrArray *events; // those of the node that the attempt reads
    GHashTable *devices;     // physical id -> Device
    GHashTable *logical;     // logical id -> Device, or the Server itself where two devices claim the id
    GHashTable *vnics;       // address -> Device
    GHashTable *pids;        // pid in the logs -> Device
    GHashTable *host_pids;
    unsigned ranks; // devices that run a process of the attempt
    // Its console's lines between these belong to the attempt; 0 where there is no attempt before or after.
    int64_t from_us, until_us;
    bool has_launcher;  // an agent watches ranks here that a launcher started, one process for each
    PlacedEvent silent; // its agent went silent and has not come back
    const char *super_pod;
    GPtrArray *ranked; // Device: those that `ranks` counts, listed for each verdict
};

// A vertex of the waiting graph: a device, or a rank or an address that no known device owns.
struct Device {
    Place place;
    unsigned index;
    Server *server;  // NULL for a bare rank or address
    ProcessRun *run; // its main process; NULL if none was seen
    // The rest is found anew for each verdict.
    bool has_changed; // its ranks' waits have to be read again
    // Its error lines reached us whole, so that it means something if it has none.
    bool observed;
    bool may_have_finished;       // its end and its last lines are unknown, and others have ended in good order
    const UnreadEvidence *unread; // a hole in any of its logs, or NULL
    int64_t alive_us;             // its last sign of life in any log
    PlacedEvent exit;
    PlacedEvent wait; // the first wait that it gave up
    int64_t wait_began_us;
    PlacedEvent first_error;
    PlacedEvent own_error; // the first error of the failure that was not about waiting
    bool kernel_waited;    // that error is a kernel's giving up on other ranks
    bool named_in_summary; // of heartbeat events, which HCCL prints after a timeout
    // What consoles say of its process. Each may be NULL.
    const FaultHit *exception;       // ended it, and was not about a peer
    const FaultHit *lost_peer;       // it gave up on a peer before anything else went wrong, and so is a victim
    const FaultHit *launcher_report; // of how it ended
    // An exception, or the loss of a peer, that was printed on its server without a rank's name may be this one's.
    bool exception_is_guessed, may_have_lost_peer;
};

typedef struct Comm {
    const char *name;
    int size;
    GPtrArray *members; // Device
    GHashTable *ranks;  // rank -> Device
    Device *announced_root;
    Device *root;                     // by the waits too
    bool ambiguous;                   // several groups go by this name, so its ranks identify nobody
    struct WaitGroup *wait_groups[3]; // by Stage, NULL where nobody waits; see waitgraph.h
} Comm;

// What HCCL's heartbeat says about a device.
typedef struct {
    PlacedEvent line;
    Device *subject;  // NULL if it is not known, as is the next
    Device *informer; // of a lost heartbeat
} HeartbeatLine;

// A rank found that it differs from others.
typedef struct {
    PlacedEvent line;
    Device *peer;      // whose value it quotes; NULL if that is not known
    GPtrArray *listed; // Device: those that it lists as different; NULL if it has no list
} MismatchLine;

// One device found that it could not reach another: an error CQE, a lost heartbeat or a failed KV-cache link.
typedef struct {
    PlacedEvent seen;
    Device *from; // NULL if the line does not say
    Device *to;
    bool is_cqe;
    bool is_undated; // from a summary that is printed at the timeout, but tells of something before it
    bool stands;     // it is neither teardown nor something that the job outlived
} PathFailure;

// A run on its device.
typedef struct {
    ProcessRun *run;
    Device *device;
    GArray *waits;       // what its blocks add to the waiting graph; NULL until it has any
    bool names_unplaced; // they lead to a device that is no part of the topology, and so last for one verdict
} Rank;

typedef struct {
    GHashTable *table;
    const void *key;
} AddedKey;

typedef struct Attempt {
    const JobEvents *events;
    const AttemptScope *scope;
    const Catalog *catalog;
    Pool *topology_pool;
    Pool *pool; // the same while the topology is built, and then one that lasts for a verdict
    // The attempt as it was when its topology was complete; NULL until then.
    const struct Attempt *topology_only;
    unsigned placed_servers, placed_devices; // those after so many are named only by evidence, and last for a verdict
    GArray *added_keys;                      // AddedKey, for those
    // The strings of its places. A report holds a reference instead of copying them, and never reads the array.
    GPtrArray *place_names;
    GHashTable *known_names; // the same, as a set
    int64_t now_us;          // 0 once the job has ended
    int64_t recheck_us;      // when the same events would give another attempt, as evidence is outlived; 0 for never
    bool running;
    bool has_plog;
    bool is_renumbered;  // some rank's logical id is not its physical one, or unread logs would tell
    bool has_console;    // some console was read
    bool has_store_loss; // the aggregator has lost events of the job, though they may have been sent again
    bool is_watched;     // by agents, which know the job by an id; else its logs were collected
    // Node events from here on belong to the next attempt; 0 if there is none.
    int64_t until_us;

    GPtrArray *servers;  // Server; those with a node come first
    GPtrArray *devices;  // Device
    GArray *ranks;       // Rank
    unsigned rank_count; // devices that run a process
    GPtrArray *comms;    // Comm
    Comm *world;         // the largest, or NULL
    GHashTable *servers_by_name, *servers_by_id, *addresses, *unknown_devices;
    // The one server without logs that the waits or the failed paths lead to; NULL if there are none or several.
    Server *absent_server;

    // PlacedEvent, each in order of time.
    GArray *cqes, *marks, *recoveries, *ports;
    GArray *heartbeats;     // HeartbeatLine, in order of time
    GArray *mismatches;     // MismatchLine, in order of time
    GArray *kv_links;       // PathFailure, of the whole inference service; those of other instances have no devices
    GArray *hits;           // FaultHit
    GArray *earlier_alarms; // FaultHit: hardware alarms from before it that still stand
    GArray *path_failures;  // PathFailure
    GPtrArray *unread;      // UnreadEvidence
    struct WaitGraph *graph;
    const struct StalledJob *stall; // see progress/stall.h; NULL unless its progress is overdue

    int64_t start_us, end_us;
    unsigned waiter_count;  // devices that gave up a wait
    int64_t last_wait_us;   // the last of them did
    int64_t gave_up_us;     // the first wait expired
    int64_t wait_began_us;  // when that wait began
    bool wait_began_known;  // from a logged timeout, not from the default
    int64_t console_end_us; // the last time that a console printed
    int64_t last_step_us;   // a console last showed the job at work; 0 until it has been read to its end
    bool console_finished;  // one without times says that the work is done
    bool launcher_failed;   // a launcher's last word is that a rank failed
    int64_t stop_us;        // a launcher was told to stop
    int64_t cancelled_us;
    int64_t teardown_us;        // ranks began to give up, to be stopped or to close down: later errors are consequences
    int64_t longest_timeout_us; // the longest that any rank waits before it gives up; 0 for ever
    bool ended_cleanly;
    bool has_exited_well; // every rank of the job is known, and an agent saw it exit with status 0
} Attempt;

// The steps that build the topology, in order.
void attempt_place_ranks(Attempt *attempt); // topology.c
void attempt_join_comms(Attempt *attempt);  // comms.c
// The steps that fill in the rest for a verdict, in order.
void attempt_gather_evidence(Attempt *attempt);      // evidence.c
void attempt_find_unread(Attempt *attempt);          // unread.c, as the end of that step
void attempt_gather_faults(Attempt *attempt);        // faults.c
void attempt_gather_exceptions(Attempt *attempt);    // exceptions.c
void attempt_find_teardown(Attempt *attempt);        // evidence.c
void attempt_gather_path_failures(Attempt *attempt); // path_failures.c
// Within attempt_find_teardown.
void attempt_find_own_errors(Attempt *attempt); // survived.c
// Before any peer is resolved: a line that gives a peer's rank too shows whose its server id or address is.
void attempt_learn_peers(Attempt *attempt); // peers.c
// After waitgraph_update. The devices that only these lines name are no vertices of the graph.
void attempt_resolve_remaining_peers(Attempt *attempt); // peers.c

// Adds a new key to one of the topology's tables. Once that is complete, the key lasts for one verdict.
void attempt_add_key(Attempt *attempt, GHashTable *table, const void *key, void *value);
// The server's device with that physical id, made if it is new.
Device *attempt_device(Attempt *attempt, Server *server, int physical);
// A device of a node that takes no part in the attempt.
Device *attempt_foreign_device(Attempt *attempt, const JobNode *node, int physical);
// A vertex that is known by a name alone, made if it is new.
Device *attempt_unknown_device(Attempt *attempt, const char *name);
// The device that a line names by server and id or by address; NULL if it names none that is known. With
// `or_unknown`, an address that no device owns gives a vertex of its own.
Device *attempt_resolve(Attempt *attempt, Server *writer, const Fd__Peer *peer, bool or_unknown);
// The device behind an event of a node, by its physical id, pid or logical id; or NULL.
Device *attempt_locate(Attempt *attempt, Server *server, const Fd__Event *event, int logical);

// "FILE on NODE cannot be read: ...", or "NODE: ...".
const char *unread_text(Pool *pool, const UnreadEvidence *unread);

// The ranks that the job was started with, by its launcher or its largest communicator; 0 if unknown.
unsigned attempt_world_size(const Attempt *attempt);

// The member with that rank, or NULL; and the name of one of whom nothing else is known.
Device *comm_known_member(const Attempt *attempt, const Comm *comm, int rank);
const char *comm_member_name(Pool *pool, const Comm *comm, int rank);
// The member with that rank, made if it is unknown. NULL if the rank cannot be one of the communicator's.
Device *comm_member(Attempt *attempt, Comm *comm, int rank);
// The writer's membership that a wait is about, by its group line, tag or own rank; NULL if that is not clear.
const Membership *membership_of(const ProcessRun *run, const Fd__Wait *wait);

// The limit that applied to a wait: its own line's, the process's setting, or HCCL's default.
int64_t timeout_of(const ProcessRun *run, const Fd__Wait *wait, bool *known);

// An exit of unknown status is clean after a destroy line.
bool device_has_failed_exit(const Device *device);
// When its process closed its communicators; 0 if it has not.
int64_t device_closed_us(const Device *device);
// The first exit that was not a clean one, or NULL.
const PlacedEvent *attempt_first_failed_exit(const Attempt *attempt);
// When the ranks were told to stop, or 0.
int64_t attempt_find_cancellation(const Attempt *attempt);
// When the first rank began to close down, provided that they all did; else 0.
int64_t attempt_first_to_close(const Attempt *attempt);
// Needs each device's own error to have been found.
bool attempt_ended_cleanly(const Attempt *attempt);
bool attempt_has_exited_well(const Attempt *attempt);
// Whether a rank of a running job has failed, or the job has ended other than cleanly.
bool attempt_has_stopped(const Attempt *attempt);
// Whether something that happened then may have come of a launcher's being told to stop.
bool attempt_was_stopping(const Attempt *attempt, int64_t time_us);
// The signal that ended a process, or 0.
int exit_signal(const Fd__ProcessExit *exit);
bool is_request_to_stop(int signal);

static inline PlacedEvent hit_placed(const FaultHit *hit) {
    return (PlacedEvent){hit->event, hit->device, hit->server, hit->time_us};
}
// The exception that a console line belongs to, or "".
const char *hit_exception(const FaultHit *hit);
// Whether it is an exception that neither a peer, a device nor the network can have caused.
bool hit_is_job_error(const FaultHit *hit);
// Whether the attempt may have used a device (-1: any) of a node.
bool attempt_uses(const char *node, int device, void *attempt);

// Whether the job outlived a moment by more than any rank would have waited, so that nothing fatal happened then.
// If the answer will change by itself, this and the next bring `recheck_us` forward to that time.
bool attempt_outlived(const Attempt *attempt, int64_t time_us, int64_t *recheck_us);
// Whether a running job is not yet `delay_us` past a moment.
bool attempt_too_early(const Attempt *attempt, int64_t time_us, int64_t delay_us, int64_t *recheck_us);

// An unknown time precedes nothing.
static inline bool placed_precedes(const PlacedEvent *a, const PlacedEvent *b) {
    return a->time_us && (!b->time_us || a->time_us < b->time_us);
}
