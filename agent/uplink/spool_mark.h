// A small file beside the spool that says how far that has got. SQLite opens a database whose write-ahead log was lost
// or cut without complaint, in an earlier state, and a deleted one is simply made anew. This is how either shows.
#pragma once

#include "agent/uplink/queue.h"

// The descriptor, or -1.
int spool_mark_open(const char *folder);
// Call it after a commit. The mark is not synced, so it may fall behind, but never runs ahead.
void spool_mark_write(int fd, const Queue *queue);
// Whether the queue lacks events that were once committed.
bool spool_mark_shows_loss(int fd, const Queue *queue);
