// A match of the fault catalogue, at its place in a job.
#pragma once

#include "aggregator/diagnose/report.h"
#include "proto/event.pb-c.h"

// A Fault event, placed on its node and physical device.
typedef struct {
    const Fd__Event *event;
    const CatalogFault *entry; // NULL for a code that this catalogue lacks
    Place place;
    struct Server *server; // the same place in the attempt
    struct Device *device; // NULL if only the server is known
    int64_t time_us;       // corrected for the node's clock; 0 if unknown
    // It came from, or names the pid of, a process of this attempt.
    bool from_job;
    // Set by selection: only the node's logs were given, so even a warning in them is worth listing.
    bool stands_alone;
    // Set by selection: the job's span is unknown, but its one known time is far from this. Listed last, never blamed.
    bool stale;
    // Set by selection: a hardware alarm from before the job that still stands.
    bool is_standing;
    // Set by the attempt: an exception that ended its process, and one that the process is known to have got over.
    bool fatal, caught;
    // Set by the attempt: an error after which its writer went on, and failed of another.
    bool superseded;
    // Set by the attempt: a console's line from before the attempt's processes began.
    bool of_earlier_run;
    // Set by the attempt, with `caught`: an error in a plog after which its rank went on.
    bool survived;
    bool is_of_waiting_kernel; // a line of a crash, where the kernel only gave up on other ranks
} FaultHit;

// ROLE_OTHER for a code that the catalogue lacks.
FaultRole fault_hit_role(const FaultHit *hit);

// Whether it is just the first of a run of CANN errors, which no entry describes.
bool fault_hit_is_unlisted(const FaultHit *hit);

// Whether it is an exception that no entry describes.
bool fault_hit_is_traceback(const FaultHit *hit);

// Whether a device's own log, the kernel's or the driver says that this device or its port has failed.
bool fault_hit_is_alarm(const FaultHit *hit);
// Whether the driver gave it as a state, which it also withdraws.
bool fault_hit_is_polled(const FaultHit *hit);
// Whether its time is only that of the snapshot after the job. Of what that shows, only an outage has its own time.
bool fault_is_undated(const Fd__Fault *fault);

// That of its place, else the one that its console line names; -1 if neither is known.
int fault_hit_rank(const FaultHit *hit);

// What the reader noted about the line under this name, or NULL.
const char *fault_hit_attribute(const FaultHit *hit, const char *name);

// What follows the source line and the thread id in "[ERROR] GE(9,python):TIME [file.cc:12]9 text". It is valid
// text of a bounded length, or NULL if that is no such line. Free with g_free.
char *plog_message(const char *key_log);
// The same part of an error line, unbounded; all of its text if it has no such header.
Span error_words(const Fd__Event *error);

// Names the file that it is from, among those of all nodes. Free with g_free.
char *fault_hit_file_key(const FaultHit *hit);

// A total order: by time, with unknown times last, then by place in the file.
int fault_hit_compare(const FaultHit *a, const FaultHit *b);
// The time of the last repeat that is folded into it.
int64_t fault_hit_last_us(const FaultHit *hit);
