// Follows log files on the loop. Files with new data take turns piece by piece, so that a storm in one delays no other,
// and each has a bookmark in the spool that moves with its events.
#pragma once

#include "agent/collect/logs/log_reader.h"
#include "agent/uplink/spool.h"

typedef struct Tails Tails;
typedef struct Tail Tail;

// A file takes two descriptors, and no user may use up the agent's.
enum { MAX_FILES_OF_USER = 4096 };

Tails *tails_new(uv_loop_t *loop, Spool *spool, Catalog *catalog);
// Every tail must have been freed.
void tails_free(Tails *tails);
// How many files of that user are followed.
unsigned tails_count_owned(const Tails *tails, uid_t owner);

void tails_set_catalog(Tails *tails, Catalog *catalog);
// Finds new data that came without a change event.
void tails_poll(Tails *tails);
// Files with a backlog wait while the spool is congested. To be called when it may no longer be.
void tails_resume(Tails *tails);
// To be called before each commit of the spool.
void tails_flush(Tails *tails);

// Resumes at the bookmark `key`, if the spool has it.
Tail *tail_new(Tails *tails, const char *key, const LogReaderSpec *spec);
// Keeps the bookmark, for the next run of the agent.
void tail_free(Tail *tail);
// Nothing more will be written: emits the rest, deletes the bookmark and frees the tail.
void tail_finish(Tail *tail);
// The same, but a later tail with its key goes on from here unless the file was cut. The caller deletes the bookmark.
void tail_suspend(Tail *tail);
// Reads at once what has been written, unless that is megabytes.
void tail_catch_up(Tail *tail);

// Looks for new data at once. True if there is none and all is read.
bool tail_is_drained(Tail *tail);
LogReader *tail_reader(const Tail *tail);
