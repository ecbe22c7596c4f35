// Works through one sink's queue in the store, no faster than the sink allows. Each sink has its own outbox and waits
// for no other.
#pragma once

#include "aggregator/alert/sink.h"
#include "aggregator/live/transactions.h"

// The network.
typedef struct {
    // Calls `done` once, maybe before it returns, and does not use the message after that.
    void (*send)(void *self, const Sink *sink, const Message *message, OutcomeFn done, void *user);
    void *self;
} Sender;

typedef struct {
    const Sink *sink;
    Transactions *transactions;
    const Clock *clock;
    Sender sender;
    uint64_t sent, failures, dropped;
    char *failure; // of the latest try, or NULL
    bool is_empty; // nothing was queued at the last look, nor since
    bool has_news; // something was queued since the last try began
    unsigned failures_in_a_row;
    unsigned refusals; // those of the failures in a row that may have been the message's fault
    // Monotonic. Nothing goes before the first, and nothing that has failed goes before the second.
    int64_t turn_us, retry_us;
    Message message;       // under way; it has no alerts if none is
    Outcome outcome;       // of its try, while that is being recorded
    int64_t serial;        // of the newest queued alert in `message`
    GArray *waiting_tests; // TestCaller
    GArray *running_tests; // TestCaller: those that `message` is for; NULL unless it is a test
    cJSON *test_alert;
    bool was_test; // the latest try
    bool stopped;
} Outbox;

// It starts with a pause, since an earlier run may just have sent something, or been told to wait.
Outbox *outbox_new(const Sink *sink, Transactions *transactions, const Clock *clock, Sender sender);
// Fails the tests that wait, and starts or records nothing more. Free it once no message is under way.
void outbox_stop(Outbox *outbox);
void outbox_free(Outbox *outbox);

// Call these inside a change. A message gets the next turn once it is committed, whatever became of earlier ones.
void outbox_queue(Outbox *outbox, const cJSON *alert);
void outbox_trim(Outbox *outbox);
// Notes that the first release left this alert firing at the sink, unless more is known.
void outbox_adopt(Outbox *outbox, const cJSON *alert);

// Starts the next delivery if one is due. Call it whenever the state has settled.
void outbox_run(Outbox *outbox);
// Sends an alert that is neither stored nor tried twice, in its turn. Tests that wait together share one message.
void outbox_test(Outbox *outbox, const cJSON *alert, OutcomeFn done, void *user);
