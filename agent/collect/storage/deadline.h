// Calls that may never return, such as those on a hung network mount. A helper thread makes each while the loop waits
// for a moment. If the call is still blocked then, it keeps that thread, and further calls on its subject fail at once
// until it returns. For the loop's thread only.
//
// A mount that is slow, but answers in time, slows the whole loop. One that hangs still blocks the loop if it holds the
// agent's own files or a process's root folder, if a log file is itself a mount point, or if the kernel holds up reads
// of /proc for it. The node is then silent until systemd's watchdog restarts the agent.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *subject; // what would hang with it: a file system, a path
    // Many subjects may hang for one cause, so it gets less time while another call is overdue.
    bool is_one_of_many;
    void (*work)(void *data);
    GDestroyNotify discard; // called on any thread, whether `work` has run or not
} BlockingCall;

// Returns whether the work is done. If not, errno is ETIMEDOUT, and `data` is no longer the caller's.
bool deadline_run(const BlockingCall *call, void *data);

// How many calls have timed out so far. If it rose during some step, that step's results mean nothing: repeat it later.
unsigned deadline_misses(void);

// Tracks how long some step has kept failing that way.
typedef struct {
    int64_t since_us; // monotonic; 0 while the step succeeds
} Stall;

// Takes deadline_misses() as of before the step.
void stall_note(Stall *stall, unsigned misses_before);
// Whether it has lasted a second. It is then reported, and nothing waits for it any more.
bool stall_is_lasting(const Stall *stall);
#define STALL_REASON "does not answer, so logs on its file system are not read until it does; check the mount"
