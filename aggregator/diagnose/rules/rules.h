// The rules, each in the file of its name. A rule reads the attempt and adds to `out`, in which it sees nothing that
// another rule has found.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"

// What a finding rests on. Each has one row in the table of precedence.
typedef enum {
    BASIS_DEVICE_FAULT,
    BASIS_OWN_FAULT,
    BASIS_FAULT_WITHOUT_DEVICE,
    BASIS_KERNEL_CRASH,
    BASIS_CRASH_WITHOUT_DEVICE,
    BASIS_JOB_ERROR,
    BASIS_STUCK_STACKS,
    BASIS_STALL_ALONE,
    BASIS_LONE_EXCEPTION,
    BASIS_ANY_EXCEPTION,
    BASIS_FIRST_EXIT,
    BASIS_REPORTED_DEATH,
    BASIS_COMMON_EXIT,
    BASIS_EARLY_EXIT,
    BASIS_LOST_PEER,
    BASIS_SILENT_NODE,
    BASIS_FAILED_RESTART,
    BASIS_MISMATCH_LINE,
    BASIS_TLS_SWITCHES,
    BASIS_OPERATORS,
    BASIS_PORT_AND_TRAFFIC,
    BASIS_PORT_ALONE,
    BASIS_LOST_HEARTBEAT,
    BASIS_HEARTBEAT_SUMMARY,
    BASIS_BROKEN_PATH,
    BASIS_KV_LINK,
    BASIS_REPORTED_STUCK,
    BASIS_HOSTS_WAITING,
    BASIS_AWAITED_SURELY,
    BASIS_AWAITED_LIKELY,
    BASIS_AWAITED_VAGUELY,
    BASIS_LATE,
    BASIS_BEHIND,
    BASIS_ROOT,
    BASIS_CYCLE,
    BASIS_UNEXPLAINED_WAIT,
    BASIS_ERRORS_ONLY,
    BASIS_COUNT,
} Basis;

typedef struct Candidates Candidates; // candidate.h
typedef void Rule(const Attempt *attempt, Candidates *out);

Rule rule_own_fault, rule_kernel_crash, rule_exceptions, rule_exits, rule_lost_peer, rule_silent_node,
    rule_disagreement, rule_port, rule_heartbeat, rule_network, rule_kv_link, rule_stuck, rule_hung, rule_awaited,
    rule_all_waiting, rule_cycles, rule_unexplained, rule_errors_only;

// own_fault.c: adds a fault of its server to the first bare death (Candidate) on each server that has one.
void explain_by_host_faults(const Attempt *attempt, const GPtrArray *findings, Candidates *out);
// kernel_crash.c: adds the crashes behind the findings (Candidate) to the report's `crashes`.
void record_kernel_crashes(Report *report, const Attempt *attempt, const GPtrArray *findings);

// standing_alarm.c: findings about the hardware alarms that stand, given those (Candidate) of all other rules.
typedef struct {
    GPtrArray *leading;    // Candidate: each explains the failure, or there is none
    GPtrArray *beside;     // Candidate: the job failed of something else
    GArray *faults;        // FaultHit: those behind them that are not among the attempt's
    const void *explained; // the Candidate whose place the leading ones take, or NULL
} StandingAlarms;
StandingAlarms weigh_standing_alarms(const Attempt *attempt, const GPtrArray *findings, Candidates *out);

// network.c: blames, for each pair of devices that cannot reach each other (PathFailure), the end that fails with
// more peers.
void blame_failed_paths(const Attempt *attempt, const GPtrArray *failures, Basis basis, Candidates *out);
// Until when a failed path may be cured, or be joined by the other end's report; 0 if a retry has failed.
int64_t path_in_doubt_until(const Attempt *attempt, const PathFailure *failure);
