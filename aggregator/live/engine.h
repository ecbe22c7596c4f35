// The daemon's one way into aggregator/diagnose: a job's engine, which the loop lends to one worker at a time.
//
// The loop only queues events. It lends the engine together with those queued so far, so a worker diagnoses a snapshot
// that nothing changes, while later events wait for the next.
#pragma once

#include "aggregator/diagnose/question.h"
#include "aggregator/live/verdict.h"
#include "aggregator/store/jobs.h"
#include "common/event.h"

typedef struct Engine Engine;

// It begins with the job's stored events, which the first worker reads. So lend it first while the state is settled.
Engine *engine_of_job(const JobRecord *job);
// It has only what is queued.
Engine *engine_of_node(const char *name);
Engine *engine_ref(Engine *engine);
void engine_unref(Engine *engine);

// For the loop.

void engine_queue(Engine *engine, GBytes *packed_event);
size_t engine_queued_bytes(const Engine *engine);
bool engine_is_lent(const Engine *engine);
void engine_lend(Engine *engine);
void engine_take_back(Engine *engine);

// For the worker that it is lent to.

// Adds the events that it was lent with.
void engine_read(Engine *engine, Store *snapshot);
// Whether an answer needs attempts that have been evicted. engine_answer then reads all stored events again.
bool engine_needs_store(Engine *engine, const Question *question);
// See job_take_evicted.
GPtrArray *engine_take_evicted(Engine *engine);
// NULL if the job has no such attempt or instance.
Verdict *engine_answer(Engine *engine, Store *snapshot, const Question *question);
