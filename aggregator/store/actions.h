// Every decision to take a node out of a scheduler or to bring it back, and the breaker.
#pragma once

#include "aggregator/store/store.h"

// The numbers of these two enums are stored.
typedef enum { TAKE_OUT = 0, BRING_BACK = 1 } DecisionKind;

typedef enum {
    OUTCOME_WOULD_HAVE = 0, // there is no --act
    OUTCOME_HELD = 1,       // by the breaker
    OUTCOME_REFUSED = 2,    // its evidence may be forged
    OUTCOME_PENDING = 3,
    OUTCOME_FAILING = 4, // and tried again
    OUTCOME_DONE = 5,
    OUTCOME_LEFT = 6,      // as a person has set it
    OUTCOME_CANCELLED = 7, // the node came back first
    OUTCOMES,
} DecisionOutcome;

const char *decision_kind_name(DecisionKind kind);
const char *decision_outcome_name(DecisionOutcome outcome);

// Strings are never NULL.
typedef struct {
    int64_t serial;
    bool is_open; // it is the latest on its mark, and something may still come of it
    int64_t time_us, updated_us;
    char *scheduler; // empty without --act
    char *node;
    int device; // -1 unless the scheduler marks each device
    uint64_t devices;
    bool is_whole_node;
    DecisionKind kind;
    DecisionOutcome outcome;
    int tries;
    char *mark; // its id
    int64_t fault_us;
    char *reason, *reason_zh, *detail, *detail_zh;
    // Not stored.
    int64_t due_us; // monotonic
    unsigned failures_in_a_row;
} Decision;

Decision *decision_copy(const Decision *decision);
void decision_free(Decision *decision);

void store_save_decision(Store *store, const Decision *decision);
// Arrays of Decision. The second has those with a serial below `before`, the newest first.
GPtrArray *store_open_decisions(Store *store);
GPtrArray *store_list_decisions(Store *store, int64_t before, int64_t limit);

typedef struct {
    int64_t tripped_us; // 0 while it lets actions through
    int64_t reset_us;
    char *reason, *reason_zh; // may be NULL
    // Until when anybody could send events; INT64_MAX if that is still so.
    int64_t unauthenticated_until_us;
} Breaker;

void breaker_clear(Breaker *breaker);
Breaker store_load_breaker(Store *store);
void store_save_breaker(Store *store, const Breaker *breaker);
