// The life cycle of incidents: verdicts go in, and out come the messages worth sending. Pure: time is an argument.
// docs/alerts.md states the rules. ledger.c keeps time, and review.c matches claims to incidents.
#pragma once

#include "aggregator/alert/incident.h"
#include "common/walltime.h"

// A fault must stay out of the verdicts this long to count as cleared, and a recovery must stand for as long.
#define LEDGER_CLEAR_AFTER_US (3 * US_PER_S)
// A fault that ended its attempt and shows no more fires this long, so that somebody sees it. A resolved incident stays
// in the ledger for as long again, so that late evidence opens no second one.
#define LEDGER_HOLD_US (US_PER_S * 15 * 60)

typedef struct {
    // Whether the nodes still show the claim's fault, whatever the verdicts say. May be NULL.
    bool (*persists)(const Claim *claim, void *user);
    // `tell` asks for a message to the sinks; without it the change is only to be stored.
    void (*changed)(const Incident *incident, bool tell, void *user);
    void *user;
} LedgerHooks;

typedef struct {
    GPtrArray *incidents; // Incident: open or lately resolved
    GArray *silences;     // Silence
    LedgerHooks hooks;
} Ledger;

Ledger *ledger_new(LedgerHooks hooks);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

Incident *ledger_find(const Ledger *ledger, const char *id);

typedef struct {
    const char *job;
    int64_t job_key;
    int number;
    int64_t ended_us;             // 0 while it runs
    bool watched;                 // an agent saw its processes, so its logs are not old ones
    const char *job_name, *owner; // may be NULL
    bool is_first_run;            // of a rendezvous, whose plain id passes on to the next run
    bool replaced;                // by a later attempt
    unsigned verdict_hash;        // changes when the verdict on a replaced attempt does
} AlertSubject;

// Each takes all the claims (Claim) of the latest verdict on its subject.
void ledger_review_faults(Ledger *ledger, const AlertSubject *attempt, const GPtrArray *claims, int64_t now_us);
void ledger_review_slowness(Ledger *ledger, const AlertSubject *attempt, const GPtrArray *claims, int64_t now_us);
void ledger_review_idle(Ledger *ledger, const char *node, const GPtrArray *claims, int64_t now_us);
// Whether an attempt that a later one has replaced needs a review: it has had none since, or its verdict has changed.
bool ledger_awaits(const Ledger *ledger, const AlertSubject *attempt, bool failed, int64_t now_us);
// Takes whether a later attempt shows, as of the latest verdict, that the job got over the faults of this one.
void ledger_review_recovery(Ledger *ledger, const AlertSubject *attempt, bool recovered, int64_t now_us);

void ledger_acknowledge(Incident *incident, const char *by, int64_t now_us);

// Resolves what is due, and passes every change since the last call to the `changed` hook.
void ledger_settle(Ledger *ledger, int64_t now_us);

// For review.c.
void ledger_revise(Incident *incident, int64_t now_us);
void ledger_resolve(Incident *incident, const char *resolution, int64_t now_us);
bool ledger_persists(const Ledger *ledger, const Incident *incident);
