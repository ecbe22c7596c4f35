// Which catalogue matches count, and in which order they are reported: the cause first.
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
    // Set by the attempt: an exception that ended its process, and one that the process is known to have got over.
    bool fatal, caught;
    // Set by the attempt: a console's line from before the attempt's processes began.
    bool of_earlier_run;
} FaultHit;

typedef struct {
    // The attempt's span, from its processes' logs, starts and exits; both 0 where there are none.
    int64_t start_us, end_us;
    // Whether it has a console, and the first and the last time that its consoles printed; both 0 where there are none.
    bool has_console;
    int64_t console_start_us, console_end_us;
    // The kernel's pids of its processes are known, so a kernel line that is not `from_job` names a stranger.
    bool host_pids_known;
    // Whether the attempt is known to have used a device (device -1: the node). True wherever nothing is known.
    bool (*uses)(const Place *place, void *user);
    void *user;
} FaultScope;

// Removes the hits (FaultHit) that do not count: cleared, harmless, outside the job's time, or on another job's
// device. Leaves the rest in an order that does not depend on their arrival, and moves the time of a line without a
// year into the job's year.
void fault_hits_select(GArray *hits, const FaultScope *scope);

typedef struct {
    int64_t wall_us;
    const char *key_log;
} FaultRepeat;

// The first sighting of a fault at one place.
typedef struct {
    const char *place;
    int device;      // -1 if unknown
    int64_t wall_us; // as printed; 0 if unknown
    unsigned count;
    const char *key_log, *source, *file;
    GHashTable *attributes; // name -> value; NULL if there are none
    GArray *repeats;        // FaultRepeat: the next sightings there; NULL if there are none
} FaultSighting;

typedef struct {
    const char *code;
    const CatalogFault *entry; // NULL for a code that the catalogue lacks
    GArray *sightings;         // FaultSighting: culprits first, then by time
    // The longest run of faults (RankedFault) that this one set off, itself first. Empty unless it heads a chain.
    GPtrArray *chain;
    bool is_effect; // of another fault in the list
} RankedFault;

typedef struct FaultEvents {
    GPtrArray *faults;              // RankedFault, the suspected root cause first
    const RankedFault *propagation; // the head of the longest chain, or NULL
    GStringChunk *strings;
} FaultEvents;

// Ranks selected hits. `report` has its findings and waiting graph already. The result copies what it needs.
FaultEvents *fault_events_rank(const Catalog *catalog, const GArray *hits, const Report *report);
void fault_events_free(FaultEvents *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FaultEvents, fault_events_free)
