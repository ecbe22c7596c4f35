// Works through one sink's queue in the store, no faster than the sink allows. Each sink has its own courier and waits
// for no other.
#pragma once

#include "aggregator/alert/sink.h"
#include "aggregator/core.h"

// The network and the clocks.
typedef struct {
    // Calls `done` once, maybe before it returns, and does not use the message after that.
    void (*send)(void *self, const Sink *sink, const Message *message, OutcomeFn done, void *user);
    void *self;
    int64_t (*monotonic_us)(void), (*real_us)(void);
} CourierHooks;

typedef struct {
    const Sink *sink;
    Core *core;
    CourierHooks hooks;
    uint64_t sent, failures, dropped;
    char *failure;     // of the latest try, or NULL
    bool drained;      // nothing was queued at the last look, nor since
    bool has_news;     // something was queued since the last try began
    unsigned setbacks; // failures in a row
    unsigned refusals; // those of them that may have been the message's fault
    // Monotonic. Nothing goes before the first, and nothing that has failed goes before the second.
    int64_t turn_us, retry_us;
    Message message;       // under way; it has no alerts if none is
    int64_t serial;        // of the newest queued alert in `message`
    GArray *waiting_tests; // Test
    GArray *running_tests; // Test: those that `message` is for; NULL unless it is a test
    cJSON *test_alert;
    bool was_test; // the latest try
    bool stopped;
} Courier;

// It starts with a pause, since an earlier run may just have sent something, or been told to wait.
Courier *courier_new(const Sink *sink, Core *core, CourierHooks hooks);
// Fails the tests that wait, and starts or records nothing more. Free it once no message is under way.
void courier_stop(Courier *courier);
void courier_free(Courier *courier);

// These need an open transaction. A message gets the next turn once it is committed, whatever became of earlier ones.
void courier_queue(Courier *courier, const cJSON *alert);
void courier_trim(Courier *courier);
// Notes that the first release left this alert firing at the sink, unless more is known.
void courier_adopt(Courier *courier, const cJSON *alert);

// Call these outside transactions. The first starts the next delivery if one is due.
void courier_run(Courier *courier);
// Sends an alert that is neither stored nor tried twice, in its turn. Tests that wait together share one message.
void courier_test(Courier *courier, const cJSON *alert, OutcomeFn done, void *user);
