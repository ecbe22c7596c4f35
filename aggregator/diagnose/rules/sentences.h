// The words in which findings tell of a fault: who had it, and what the software itself said. All are phrases.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"
#include "common/phrase.h"

// "Rank 3 (worker-0 device-3)", "worker-0 device-3" or "A process on worker-0". For a process whose device is unknown
// it adds what the console `line` says, if that is not NULL: "Rank 9 (10.0.0.7, local rank 1, pid 4103)".
const char *process_text(Pool *pool, Place place, const FaultHit *line);
// "Rank 11 (worker-1 device-3, pid 4103)".
const char *rank_text(Pool *pool, Place place);
// "dataset.py:88 in read_shard".
const char *frame_text(Pool *pool, const StackFrame *frame);
// "48 s" or "12 min".
const char *length_text(Pool *pool, int64_t length_us);
// In order and in ranges: "a", "a and b", or "a, b, c and 5 more".
const char *names_text(Pool *pool, const GPtrArray *names);
const char *devices_text(Pool *pool, const GPtrArray *devices);
// "raised ValueError: too long." or "failed: NPU out of memory. The exception was RuntimeError: ...".
const char *fault_text(Pool *pool, const FaultHit *hit);
// "exited with status 1", "ended on signal 9 (Killed)" and so on.
const char *exit_text(Pool *pool, const Fd__ProcessExit *exit);
// What the line itself says, without its header, or the report under its exception; empty if that is unknown.
const char *fault_message(Pool *pool, const FaultHit *hit);
// With a full stop at its end, unless it has one.
const char *as_sentence(Pool *pool, const char *text);

// Whether NOT_HARDWARE can be said of an exception. An unknown one beside an error of CANN may have any cause.
bool is_plain_bug(const FaultHit *hit);
#define NOT_HARDWARE N_(" This is an error in the job, not in the hardware.")
