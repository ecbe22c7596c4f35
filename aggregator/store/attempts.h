// One small record of every attempt, which outlasts its job, and the verdicts that people have marked as wrong.
#pragma once

#include "aggregator/store/store.h"
#include "common/blame.h"

typedef struct {
    int64_t job;
    int attempt;
    const char *job_id, *job_name, *user; // the last two may be empty
    int64_t start_us, end_us;             // it has no end while it runs
    unsigned nodes, npus;
    int64_t fault_us;    // 0 unless it failed
    int64_t detected_us; // when a verdict first said so; 0 if unknown
    Blame blame;
    const char *cause; // a fault's code, else a finding's reason
    // Only when read.
    int64_t next_start_us; // of the job's next attempt, or 0
    bool is_marked_wrong;
} AttemptFigures;

// Keeps the earliest time of detection. `nodes` holds names.
void store_save_attempt(Store *store, const AttemptFigures *attempt, const GPtrArray *nodes);
void store_delete_attempts_after(Store *store, int64_t job, int attempt);
// Those that ran at some time in the period, by job.
void store_list_attempts(Store *store, int64_t from_us, int64_t until_us,
                         void (*visit)(const AttemptFigures *attempt, void *user), void *user);
// The latest attempt with a failure or a blame on record, among those up to `most`; 0 if there is none.
int store_last_failed_attempt(Store *store, int64_t job, int most);

typedef struct {
    int attempt;
    int64_t time_us;
    const char *note, *person;
} WrongVerdict;

void store_mark_attempt_wrong(Store *store, int64_t job, const WrongVerdict *mark);
// Returns whether it was marked.
bool store_unmark_attempt(Store *store, int64_t job, int attempt);
// 0 if none is marked.
int store_last_wrong_attempt(Store *store, int64_t job);
void store_list_wrong_attempts(Store *store, int64_t job, void (*visit)(const WrongVerdict *mark, void *user),
                               void *user);

// Removes from the fleet's record a part of what ended before that time.
void store_prune_fleet_record(Store *store, int64_t before_us);
