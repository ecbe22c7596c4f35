// The loop's way to the database, which never makes it wait for the disk.
//
// The loop makes all the changes that wait in one transaction, and a worker commits it. Meanwhile the loop goes on, and
// new changes wait for the next. Between two transactions the state is "settled": memory and the database agree.
#pragma once

#include "aggregator/live/clock.h"
#include "aggregator/live/workers.h"
#include "aggregator/store/store.h"

typedef struct Transactions Transactions;

// `clock` must outlive it. Free it once the loop has run out of work, and then let the loop close its handles.
Transactions *transactions_open(uv_loop_t *loop, const char *path, const Clock *clock, GError **error);
void transactions_free(Transactions *transactions);

// Inside a change, the store to write to; elsewhere, one that reads what has been committed. Do not keep it.
Store *transactions_store(const Transactions *transactions);
// Why the database cannot be written; NULL while it can.
const char *transactions_trouble(const Transactions *transactions);
// See workers_are_stuck.
bool transactions_are_stuck(const Transactions *transactions);
uint64_t transactions_failures(const Transactions *transactions);

typedef struct {
    void (*apply)(void *user);                // not called while there is trouble; may be NULL
    void (*done)(bool committed, void *user); // may be NULL
    void *user;
} Change;

// Neither function of the change is called before this returns.
void transactions_submit(Transactions *transactions, Change change);
// Of these a transaction takes only as many as it has time for.
void transactions_submit_bulk(Transactions *transactions, Change change);
// Calls `attempt` each time the state has settled, until it returns true.
void transactions_when_settled(Transactions *transactions, bool (*attempt)(void *user), void *user);
bool transactions_are_settled(const Transactions *transactions);
// Has the state settle again soon, even if nothing is changed.
void transactions_wake(Transactions *transactions);

typedef struct {
    // Must read whatever it keeps in memory from `store`: at the start, and after a transaction that failed. The store
    // stays the one to write to until the next call. May be NULL.
    void (*load)(Store *store, void *user);
    void (*tick)(void *user); // periodic work, inside a transaction; may be NULL
    void (*settled)(void *user);
    void *user;
} TransactionObserver;

// Call it before the loop runs.
void transactions_observe(Transactions *transactions, TransactionObserver observer);
// Has the next transaction call each observer's `tick`.
enum { TICK_MS = 40 };
void transactions_tick(Transactions *transactions);

typedef struct {
    WorkKind kind;
    void (*work)(Store *snapshot, void *user);     // on a worker
    void (*done)(const GError *error, void *user); // on the loop; with an error, the snapshot gave too little
    void *user;
} SnapshotWork;

void transactions_read(Transactions *transactions, SnapshotWork work);
