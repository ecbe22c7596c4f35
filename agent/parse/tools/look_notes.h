// What has been read since a look at the node began, and why the rest has not.
#pragma once

#include "agent/parse/tools/output.h"

typedef enum {
    LOOK_NEVER, // of a query: a look leaves it out
    LOOK_HEALTH = FD__CHECK_READING__TOPIC__HEALTH,
    LOOK_ECC = FD__CHECK_READING__TOPIC__ECC,
    LOOK_LINKS = FD__CHECK_READING__TOPIC__LINKS,
    LOOK_OPTICS = FD__CHECK_READING__TOPIC__OPTICS,
    LOOK_SETTINGS = FD__CHECK_READING__TOPIC__SETTINGS,
    LOOK_PROCESSES = FD__CHECK_READING__TOPIC__PROCESSES,
    LOOK_ALONG, // of a query: a look asks it too, and no topic depends on it
    LOOK_TOPICS,
} LookTopic;

typedef enum {
    LOOK_UNASKED,
    LOOK_READ = FD__CHECK_READING__OUTCOME__READ,
    LOOK_NOT_OFFERED = FD__CHECK_READING__OUTCOME__NOT_OFFERED,
    LOOK_FAILED = FD__CHECK_READING__OUTCOME__FAILED,
    LOOK_TIMED_OUT = FD__CHECK_READING__OUTCOME__TIMED_OUT,
} LookOutcome;

typedef struct {
    LookOutcome outcome;
    char *reason; // NULL unless it was missed
} LookNote;

// It starts as all zeros.
typedef struct {
    LookNote notes[1 + NODE_DEVICES][LOOK_TOPICS]; // the node's first
} LookNotes;

void look_notes_clear(LookNotes *look);
// A reading from any source outweighs every miss, and of the misses the gravest is kept. `device` is -1 for a query
// about the whole node.
void look_notes_read(LookNotes *look, int device, LookTopic topic);
void look_notes_miss(LookNotes *look, int device, LookTopic topic, LookOutcome outcome, const char *reason);
// The device's note, else the node's.
const LookNote *look_notes_get(const LookNotes *look, int device, LookTopic topic);
