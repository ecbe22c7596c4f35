// The attempts of one job with what is known of each, and the report on the one in question.
#pragma once

#include "aggregator/diagnose/attempt/update.h"
#include "aggregator/diagnose/job_counters.h"
#include "aggregator/diagnose/progress/pace.h"
#include "aggregator/diagnose/progress/stack_state.h"
#include "aggregator/diagnose/question.h"
#include "aggregator/diagnose/slow/slow.h"

// What the attempts are diagnosed from. All is borrowed from the job.
typedef struct {
    const char *id;
    JobEvents *events;
    SlowState *slow;
    const Pace *pace;
    const StackState *stacks;
    JobCounters *counters;
} AttemptSource;

typedef struct {
    AttemptScope *scope;    // NULL once it has been evicted, as is the next
    Report *report;         // if it has been replaced and diagnosed
    bool is_diagnosed;      // and nothing has changed since that bears on it
    AttemptSummary summary; // owns its strings
} AttemptRecord;

// The crashed kernels of the several jobs in one folder.
typedef struct {
    Pool *pool;
    GArray *crashes;  // KernelCrash
    bool is_complete; // every job has been diagnosed once
} FolderCrashes;

// The attempts of one job, or of one instance.
typedef struct {
    GArray *records;       // AttemptRecord
    unsigned evicted;      // the first so many have been evicted
    Attempt *latest;       // kept until the topology changes; else NULL
    FolderCrashes *folder; // NULL unless it is one of several jobs in collected logs
    const char *name_in_folder;
} AttemptList;

AttemptList attempt_list_new(void);
void attempt_list_clear(AttemptList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AttemptList, attempt_list_clear)
AttemptRecord *attempt_list_at(const AttemptList *list, unsigned index);

// Sorts the runs into the attempts after those that were evicted. What is known of one holds if its scope is the same.
void attempt_list_regroup(AttemptList *list, GPtrArray *runs, const GPtrArray *nodes, bool is_collected);
// A new report, or NULL if there is no such attempt or it has been evicted.
Report *attempt_list_diagnose(AttemptSource job, AttemptList *list, const Question *question);
