// The engine: a job's events go in, in any order and with any duplicates, and a report comes out.
// One thread at a time may use a job. Jobs share nothing, so different ones may be used at once.
#pragma once

#include "aggregator/diagnose/job_counters.h"
#include "aggregator/diagnose/question.h"
#include "aggregator/diagnose/report.h"
#include "common/event.h"

typedef struct Job Job;

// `id` is NULL for collected logs that go by no name.
Job *job_new(const char *id);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

// Files one event, which must have its `node`, in amortised constant time. Give it the job's own events and the
// process-less events of the job's nodes. Returns whether the event may change the verdict.
bool job_add(Job *job, const Fd__Event *event);

// A new report, or NULL if there is no such attempt. It owns all that it points to, apart from entries of the
// catalogue. An attempt that a later one has replaced is diagnosed once, and again only when something changes that
// bears on it. 20 minutes after its end, a report on the latest attempt of a running job evicts it from memory, and
// only its summary stays. The attempts of an inference service stay whole.
Report *job_diagnose(Job *job, const Question *question);

// A new reference to the report on a replaced attempt, as of the last job_diagnose of the whole job. It lists no
// `attempts`. NULL for any other number, for collected logs, and once the attempt has been evicted.
Report *job_ended_attempt(Job *job, int number);

// The reports (Report) on the attempts that were evicted since the last call, or NULL. After an outage, the diagnosis
// that evicts an attempt may be its first.
GPtrArray *job_take_evicted(Job *job);

// Whether job_diagnose would need an attempt that has been evicted: the question asks for it, the catalogue is another,
// or a late event bears on it. Ask after job_add and before job_diagnose. If so, call job_clear and add every event
// again.
bool job_needs_all_events(Job *job, const Question *question);
// Forgets the events, but not which of them came late, so that a repeat of those does not ask for all events again.
void job_clear(Job *job);

// The names of the inference instances that have a node in the job, in order, in a new array; empty for training.
GPtrArray *job_instances(Job *job);
// Whether some node has processes but belongs to no instance.
bool job_has_ranks_outside_instances(Job *job);

JobCounters job_counters(const Job *job);
