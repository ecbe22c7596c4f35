#include "aggregator/live/transactions.h"

#include <stdlib.h>

#include "common/each.h"
#include "common/exit_status.h"
#include "common/handle.h"
#include "common/log.h"

// The API gets its turn after bulk changes have taken this long.
#define BULK_US (US_PER_S / 10)
#define RETRY_EVERY_US (2 * US_PER_S)

typedef struct {
    bool (*attempt)(void *user);
    void *user;
} SettleWaiter;

struct Transactions {
    char *path;
    const Clock *clock;
    Workers *workers;
    uv_idle_t *next;      // starts the next transaction
    Store *writer;        // the worker's while it commits
    Store *reader;        // the loop's
    GAsyncQueue *readers; // Store: a reader for each other worker
    enum { SETTLED, APPLYING, COMMITTING } stage;
    GQueue waiting, waiting_bulk, taken; // Change
    GQueue waiters;                      // SettleWaiter
    GArray *observers;                   // TransactionObserver
    GError *commit_failure;              // the worker's while it commits
    GError *failure;                     // yet to be dealt with
    bool tick_is_due;
    char *trouble;
    int64_t retry_us;
    uint64_t failures;
};

static bool open_readers(Transactions *transactions, GError **error) {
    for (WorkKind kind = WORK_COMMIT + 1; kind < WORK_KINDS; kind++) {
        for (int i = 0; i < workers_of_kind(kind); i++) {
            Store *snapshot = store_open_reader(transactions->path, error);
            if (!snapshot)
                return false;
            g_async_queue_push(transactions->readers, snapshot);
        }
    }
    return (transactions->reader = store_open_reader(transactions->path, error));
}

// The last to close must be the one that can move the write-ahead log into the file.
static void close_stores(Transactions *transactions) {
    for (Store *snapshot; (snapshot = g_async_queue_try_pop(transactions->readers));)
        store_close(snapshot);
    store_close(transactions->reader);
    store_close(transactions->writer);
}

Transactions *transactions_open(uv_loop_t *loop, const char *path, const Clock *clock, GError **error) {
    Transactions *transactions = g_new(Transactions, 1);
    *transactions = (Transactions){
        .path = g_strdup(path),
        .clock = clock,
        .workers = workers_new(loop, clock),
        .next = idle_new(loop, transactions),
        .writer = store_open(path, error),
        .readers = g_async_queue_new(),
        .observers = g_array_new(FALSE, FALSE, sizeof(TransactionObserver)),
    };
    if (!transactions->writer || !open_readers(transactions, error))
        g_clear_pointer(&transactions, transactions_free);
    return transactions;
}

void transactions_free(Transactions *transactions) {
    workers_free(transactions->workers);
    handle_close(transactions->next);
    close_stores(transactions);
    g_async_queue_unref(transactions->readers);
    g_array_unref(transactions->observers);
    g_free(transactions->trouble);
    g_free(transactions->path);
    g_free(transactions);
}

Store *transactions_store(const Transactions *transactions) {
    return transactions->stage == APPLYING ? transactions->writer : transactions->reader;
}

const char *transactions_trouble(const Transactions *transactions) {
    return transactions->trouble;
}

bool transactions_are_stuck(const Transactions *transactions) {
    return workers_are_stuck(transactions->workers);
}

uint64_t transactions_failures(const Transactions *transactions) {
    return transactions->failures;
}

bool transactions_are_settled(const Transactions *transactions) {
    return transactions->stage == SETTLED && !transactions->failure;
}

static void load_observers(const Transactions *transactions) {
    EACH_IN_ARRAY (const TransactionObserver, observer, transactions->observers)
        if (observer->load)
            observer->load(transactions->writer, observer->user);
}

// Takes over the error, which may be NULL. Damage outweighs any other.
static void note_failure(Transactions *transactions, GError *error) {
    if (!transactions->failure || database_error_is_damage(error)) {
        g_clear_error(&transactions->failure);
        transactions->failure = error;
    } else {
        g_clear_error(&error);
    }
}

static void replace_store(Transactions *transactions, const GError *damage) {
    close_stores(transactions);
    g_autoptr(GError) error = NULL;
    transactions->writer = store_replace(transactions->path, damage->message, &error);
    if (!transactions->writer || !open_readers(transactions, &error)) {
        log_error("%s", error->message);
        exit(EXIT_FAILED);
    }
}

// Makes memory agree with the database again. A damaged file must wait until no worker reads it.
static void recover(Transactions *transactions) {
    bool is_damage = database_error_is_damage(transactions->failure);
    if (!transactions->failure || (is_damage && workers_are_busy(transactions->workers)))
        return;
    g_autoptr(GError) failure = g_steal_pointer(&transactions->failure);
    if (transactions->trouble && !is_damage)
        return;
    transactions->failures++;
    g_clear_pointer(&transactions->trouble, g_free);
    if (is_damage) {
        replace_store(transactions, failure);
    } else {
        transactions->trouble = g_strdup(failure->message);
        transactions->retry_us = transactions->clock->monotonic_us() + RETRY_EVERY_US;
        log_error("%s; agents keep their events until the database can be written again", transactions->trouble);
    }
    load_observers(transactions);
}

void transactions_observe(Transactions *transactions, TransactionObserver observer) {
    g_array_append_val(transactions->observers, observer);
    if (observer.load)
        observer.load(transactions->writer, observer.user);
    // Damage in the middle of the file shows only when it is read.
    note_failure(transactions, store_take_failure(transactions->writer));
    recover(transactions);
}

static void settle(Transactions *transactions, bool committed) {
    transactions->stage = SETTLED;
    note_failure(transactions, g_steal_pointer(&transactions->commit_failure));
    recover(transactions);
    for (Change *change; (change = g_queue_pop_head(&transactions->taken)); g_free(change))
        if (change->done)
            change->done(committed, change->user);
    if (transactions->failure || transactions->tick_is_due || transactions->waiting.length ||
        transactions->waiting_bulk.length)
        transactions_wake(transactions);
    if (transactions->failure)
        return;
    EACH_IN_ARRAY (const TransactionObserver, observer, transactions->observers)
        observer->settled(observer->user);
    for (unsigned left = transactions->waiters.length; left > 0; left--) {
        SettleWaiter *waiter = g_queue_pop_head(&transactions->waiters);
        if (waiter->attempt(waiter->user))
            g_free(waiter);
        else
            g_queue_push_tail(&transactions->waiters, waiter);
    }
}

static void commit(void *user) {
    Transactions *transactions = user;
    store_commit(transactions->writer, &transactions->commit_failure);
}

static void on_commit(void *user) {
    Transactions *transactions = user;
    settle(transactions, !transactions->commit_failure);
}

static void try_writing(void *user) {
    Transactions *transactions = user;
    store_try_writing(transactions->writer, &transactions->commit_failure);
}

// What was loaded during the trouble may not have been read whole.
static void on_try(void *user) {
    Transactions *transactions = user;
    transactions->retry_us = transactions->clock->monotonic_us() + RETRY_EVERY_US;
    if (!transactions->commit_failure) {
        g_clear_pointer(&transactions->trouble, g_free);
        log_info("%s can be written again", transactions->path);
        load_observers(transactions);
    }
    settle(transactions, false);
}

static void take(Transactions *transactions, GQueue *from, int64_t until_us) {
    while (from->length && transactions->clock->monotonic_us() < until_us) {
        Change *change = g_queue_pop_head(from);
        g_queue_push_tail(&transactions->taken, change);
        if (change->apply && !transactions->trouble)
            change->apply(change->user);
    }
}

static void run_transaction(uv_idle_t *next) {
    Transactions *transactions = next->data;
    uv_idle_stop(next);
    note_failure(transactions, store_take_failure(transactions->reader));
    recover(transactions);
    if (transactions->failure)
        return;
    if (transactions->trouble && transactions->clock->monotonic_us() >= transactions->retry_us) {
        transactions->stage = COMMITTING;
        workers_run(transactions->workers, WORK_COMMIT, try_writing, on_try, transactions);
        return;
    }
    transactions->stage = APPLYING;
    if (!transactions->trouble)
        store_begin(transactions->writer);
    take(transactions, &transactions->waiting_bulk, transactions->clock->monotonic_us() + BULK_US);
    EACH_IN_ARRAY (const TransactionObserver, observer, transactions->observers)
        if (transactions->tick_is_due && !transactions->trouble && observer->tick)
            observer->tick(observer->user);
    transactions->tick_is_due = false;
    take(transactions, &transactions->waiting, INT64_MAX);
    transactions->stage = COMMITTING;
    if (transactions->trouble) {
        settle(transactions, false);
    } else if (store_has_changes(transactions->writer)) {
        workers_run(transactions->workers, WORK_COMMIT, commit, on_commit, transactions);
    } else {
        commit(transactions);
        on_commit(transactions);
    }
}

void transactions_wake(Transactions *transactions) {
    if (transactions->stage == SETTLED)
        uv_idle_start(transactions->next, run_transaction);
}

void transactions_tick(Transactions *transactions) {
    transactions->tick_is_due = true;
    transactions_wake(transactions);
}

void transactions_submit(Transactions *transactions, Change change) {
    g_queue_push_tail(&transactions->waiting, g_memdup2(&change, sizeof change));
    transactions_wake(transactions);
}

void transactions_submit_bulk(Transactions *transactions, Change change) {
    g_queue_push_tail(&transactions->waiting_bulk, g_memdup2(&change, sizeof change));
    transactions_wake(transactions);
}

void transactions_when_settled(Transactions *transactions, bool (*attempt)(void *user), void *user) {
    g_queue_push_tail(&transactions->waiters, g_memdup2(&(SettleWaiter){attempt, user}, sizeof(SettleWaiter)));
    transactions_wake(transactions);
}

typedef struct {
    Transactions *transactions;
    SnapshotWork work;
    GError *failure;
} SnapshotRead;

static void read_snapshot(void *user) {
    SnapshotRead *read = user;
    Store *snapshot = g_async_queue_pop(read->transactions->readers);
    store_begin(snapshot);
    read->work.work(snapshot, read->work.user);
    store_commit(snapshot, &read->failure);
    g_async_queue_push(read->transactions->readers, snapshot);
}

static void on_read(void *user) {
    g_autofree SnapshotRead *read = user;
    read->work.done(read->failure, read->work.user);
    note_failure(read->transactions, read->failure);
    transactions_wake(read->transactions);
}

static bool start_reading(void *user) {
    const SnapshotRead *read = user;
    workers_run(read->transactions->workers, read->work.kind, read_snapshot, on_read, user);
    return true;
}

void transactions_read(Transactions *transactions, SnapshotWork work) {
    SnapshotRead *read = g_new(SnapshotRead, 1);
    *read = (SnapshotRead){transactions, work, NULL};
    // A damaged file is replaced once the workers have left it.
    if (transactions->failure)
        transactions_when_settled(transactions, start_reading, read);
    else
        start_reading(read);
}
