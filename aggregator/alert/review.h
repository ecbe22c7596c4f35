// Which incident each finding of a verdict belongs to: it opens one, changes one, or leaves one missing. Pure.
#pragma once

#include "aggregator/alert/incidents.h"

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
} ReviewedAttempt;

// Each takes all the findings (AlertFinding) of the latest verdict on its subject.
void review_faults(Incidents *incidents, const ReviewedAttempt *attempt, const GPtrArray *findings, int64_t now_us);
void review_slowness(Incidents *incidents, const ReviewedAttempt *attempt, const GPtrArray *findings, int64_t now_us);
void review_idle(Incidents *incidents, const char *node, const GPtrArray *findings, int64_t now_us);
// Whether an attempt that a later one has replaced needs a review: it has had none since, or its verdict has changed.
bool review_is_needed(const Incidents *incidents, const ReviewedAttempt *attempt, bool failed, int64_t now_us);
// For a replaced attempt whose findings are no longer at hand: its incidents keep theirs, and learn that it has ended.
void review_end(Incidents *incidents, const ReviewedAttempt *attempt, int64_t now_us);
// Takes whether a later attempt shows, as of the latest verdict, that the job got over the faults of this one.
void review_recovery(Incidents *incidents, const ReviewedAttempt *attempt, bool recovered, int64_t now_us);
