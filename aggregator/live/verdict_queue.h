// When verdicts are made, and what becomes of them. A worker makes each, and a transaction then records it.
#pragma once

#include "aggregator/live/fleet.h"
#include "aggregator/live/transactions.h"

// Told of every verdict, changed or not, inside the transaction that records it: what an observer writes to the store
// is committed with the verdict or not at all.
typedef struct {
    // A running job's provisional verdict, or an ended job's final one. A job that is merged into another gets no last
    // call: its id then finds the other.
    void (*job)(const FleetJob *job, const Verdict *verdict, void *user);
    // The report on a node's idle devices. NULL once nothing is wrong with them, or a job has taken them.
    void (*idle_node)(const FleetNode *node, const Report *report, void *user);
    void *user;
} VerdictObserver;

typedef struct {
    Fleet *fleet;
    Transactions *transactions;
    const Clock *clock;
    Catalog *catalog;
    SlowThresholds slow;
    GArray *observers; // VerdictObserver
    uint64_t started;  // verdicts so far
    uint64_t made, cpu_us;
    unsigned troubled_nodes; // that had a verdict on their idle devices, at the last run
    bool stopped;            // it starts no more
} VerdictQueue;

// No verdict is made while the database cannot be written, or once the queue is stopped.
bool verdict_queue_is_running(const VerdictQueue *queue);
// Starts those that are due, the longest overdue first. The state must be settled.
void verdict_queue_run(VerdictQueue *queue);
// Running jobs and nodes get new verdicts from it.
void verdict_queue_use_catalog(VerdictQueue *queue, Catalog *catalog);

// Whether a request that came when `started` verdicts had been begun should wait for the job's next verdict, which is
// then made without a pause. An ended job's must cover all its evidence. A running job's may lag if verdicts on it are
// slow.
bool verdict_queue_awaits(VerdictQueue *queue, FleetJob *job, uint64_t started);
// Where the job's engine runs. A large job keeps no small one waiting.
WorkKind verdict_queue_work_kind(const FleetJob *job);
// What the usual verdict on the job asks of its engine just now. The catalogue is borrowed.
Question verdict_queue_question(const VerdictQueue *queue, const JobRecord *job, bool is_replayed);
