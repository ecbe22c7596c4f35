// What an event tells by its words alone. Stored events and older agents have no field for these, so this is the one
// place where folding and the engine look at text.
#pragma once

#include "common/event.h"
#include "common/span.h"

typedef enum {
    SAYS_DISPATCH_TIMEOUT, // the host's queue was blocked, which is a wait and no error of the process's own
    SAYS_ALLOCATION,       // an error in getting memory
    SAYS_TRANSFER,         // an error in sending data, which a retry may cure
    SAYS_DEVICE_CALL,      // an exception from a call to the device
    SAYS_PEER_CALL,        // an exception from a call between processes, which fails when the other side does
    SAYS_CHILD_FAILED,     // an exception that may only report that another process failed
    SAYS_DEATH,            // a report that a worker or an engine is gone
    SAYS_JOB_PROGRAM,      // a line of the kernel about a program such as jobs run
    SAYS_NOTHING_LOST,     // a gap that hides no event: some came twice, or a very long line lost its end
    SAYS_EXITS_LOST,       // a gap in the news of processes, whose logs were still read
    SAYS_SPOOL_FULL,       // a gap that an agent counts for each job, and under no job for its metrics
} Wording;

bool event_says(const Fd__Event *event, Wording wording);
// The kernel that a line about a crash names; empty if it names none.
Span event_kernel_name(const Fd__Event *event);
