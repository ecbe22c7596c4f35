// The diagnostic rules, and what they use to write down a finding. rules.c lists them in order of precedence.
#pragma once

#include "aggregator/diagnose/attempt/waitgraph.h"
#include "aggregator/diagnose/symptom.h"
#include "common/each.h"

// Adds the attempt's findings to its report.
void rules_apply(Attempt *attempt);

void rule_own_fault(Attempt *attempt);
void rule_job_error(Attempt *attempt);
void rule_process_exit(Attempt *attempt);
void rule_early_exit(Attempt *attempt);
void rule_silent_node(Attempt *attempt);
void rule_disagreement(Attempt *attempt);
void rule_port_down(Attempt *attempt);
void rule_lost_heartbeat(Attempt *attempt);
void rule_broken_path(Attempt *attempt);
void rule_stuck(Attempt *attempt);
void rule_restart_without_rank(Attempt *attempt);
void rule_operator_mismatch(Attempt *attempt);
void rule_lone_exception(Attempt *attempt);
void rule_certain_sink(Attempt *attempt);
void rule_late_rank(Attempt *attempt);
void rule_behind(Attempt *attempt);
void rule_closed_cycle(Attempt *attempt);
void rule_likely_sink(Attempt *attempt);
void rule_uncollected_sink(Attempt *attempt);
void rule_vague_sink(Attempt *attempt);
void rule_missing_logs(Attempt *attempt);
void rule_root_unreachable(Attempt *attempt);
void rule_kv_link(Attempt *attempt);
void rule_host_fault(Attempt *attempt);
void rule_unplaced_fault(Attempt *attempt);
void rule_any_exception(Attempt *attempt);
void rule_reported_death(Attempt *attempt);
void rule_reported_by_heartbeat(Attempt *attempt);
void rule_unexplained_waits(Attempt *attempt);
void rule_errors_only(Attempt *attempt);
void rule_host_waiting(Attempt *attempt);
void rule_lost_peer(Attempt *attempt);
void rule_common_exit(Attempt *attempt);

#define DEATH_ADVICE "Find out why the process died or froze: read its console output, and `dmesg -T` on its node."
#define STUCK_ADVICE                                                                                                   \
    "Take that rank's stack (`py-spy dump --pid <pid>`) before restarting: its data loader, storage or code is "       \
    "blocked. Logs cannot tell why."

// What a finding says, apart from whom it blames.
typedef struct {
    const char *reason;
    VerdictState state;
    Action action;
    Symptom symptom; // 0 to take it from the waits
    int64_t since_us;
    bool tentative;
    const char *advice;
    // The cause is common to a server, so one whose ranks are all blamed is named in their place.
    bool by_server;
    Blame blame; // where the action does not tell it
} Charge;

// `devices` (Device) may be NULL.
Finding *finding_add(Attempt *attempt, Charge charge, const GPtrArray *devices);
Finding *finding_add_one(Attempt *attempt, Charge charge, Device *device);
Finding *finding_add_server(Attempt *attempt, Charge charge, Server *server);

// Sets the summary to the names of those blamed, a space, and the rest of the sentence.
void finding_says(Attempt *attempt, Finding *finding, const char *format, ...) G_GNUC_PRINTF(3, 4);
// Adds evidence, up to a handful of pieces. `text` is NULL for the event's own.
void finding_cite(Attempt *attempt, Finding *finding, const PlacedEvent *seen, const char *text);
// Fills each finding's evidence up with the first waits that lead to those it blames.
void findings_cite_waiters(Attempt *attempt);

Evidence evidence_of(Attempt *attempt, const PlacedEvent *seen, const char *text);
// "a", "a and b", or "a, b, c and 5 more".
const char *devices_text(Attempt *attempt, const GPtrArray *devices);
// "Rank 3 (worker-0 device-3)" for the start of a sentence, with "and 5 more ranks" if `count` is more than one.
const char *ranks_text(Attempt *attempt, Place first, unsigned count);
// "raised ValueError: too long." or "failed: NPU out of memory. The exception was RuntimeError: ...".
const char *exception_text(Attempt *attempt, const FaultHit *hit);
// The entry's action, but for an unknown exception that may pass on a fault of something else.
Action exception_action(const FaultHit *hit);
// The entry's advice, after where to find the traceback.
const char *exception_advice(Attempt *attempt, const FaultHit *hit);
// For a rank that left at `left_us` with no exception of its own: adds the last one that was caught and printed just
// before, by it or by an unnamed process of its node, to the summary and the evidence. Returns whether there was one.
bool finding_add_logged_exception(Attempt *attempt, Finding *finding, const Device *device, int64_t left_us);
// "exited with status 1", "was killed by signal 9 (SIGKILL)" and so on.
const char *exit_text(Attempt *attempt, const Fd__ProcessExit *exit);

// Whether its console says, or may say, that it failed for lack of a peer.
static inline bool is_victim(const Device *device) {
    return device->lost_peer || device->may_have_lost_peer;
}
// The first failed exit that is not known to follow from another rank's failure, or NULL.
const PlacedEvent *first_own_exit(const Attempt *attempt);
// Collected logs have no exits, but a launcher names the first of its ranks to go. The first kill or crash, or NULL.
const FaultHit *first_reported_death(const Attempt *attempt);
// Whether a device has found by then that it cannot reach another.
bool network_failed_by(const Attempt *attempt, int64_t time_us);

// Whether so many devices are at most half of the job.
bool is_minority(const Attempt *attempt, unsigned count);
bool spans_servers(const Attempt *attempt);
// The code that fits the waits, given that the rank they lead to logged no timeout.
Symptom symptom_of_waits(const Attempt *attempt);
// The code of the whole attempt, once the rules have run. Either device may be NULL.
Symptom symptom_of_attempt(const Attempt *attempt, const Device *culprit, const Device *first_to_err);
// Whether some members of a communicator gave up at different operator indexes.
bool any_indexes_differ(const Attempt *attempt);

// A device and what it claims.
typedef struct {
    Device *device;
    const char *value;
} Vote;

void vote_cast(GArray *votes, Device *device, const char *value);

// The devices that differ from the most common value, or all of them if no value leads; NULL if they agree. Each
// device's first vote counts. `usual` and `odd` get one value of each side.
GPtrArray *dissenters(Attempt *attempt, const GArray *votes, const char **usual, const char **odd);

// Blames, for each pair of devices that cannot reach each other, the end that fails with more peers.
void blame_contacts(Attempt *attempt, const GArray *path_failures, Symptom symptom);

// The cycles that no edge leaves, as lists (GArray of unsigned) of their vertices.
GPtrArray *waitgraph_closed_cycles(Attempt *attempt);
// A path (GArray of unsigned) from a vertex to a blamed device if there is one, else to a dead end or once round a
// loop.
GArray *waitgraph_walk(Attempt *attempt, unsigned from);
