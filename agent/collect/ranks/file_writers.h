// Which process an event from one rank's log files is about. Before CANN 9.0 its forks write into them too.
#pragma once

#include "agent/uplink/spool.h"

typedef struct FileWriters FileWriters;

// Takes up what the agent's last run had learnt about the rank with that id and pid.
FileWriters *file_writers_new(Spool *spool, const char *id, int pid);
void file_writers_free(FileWriters *writers);
// Deletes what the spool has about the rank.
void file_writers_forget(const FileWriters *writers);

void file_writers_add_device_log(FileWriters *writers, const char *path);
// The pid that the event is about; -1 for a device log that may be any of several forks'. Give it every event.
int file_writers_pid(FileWriters *writers, const Fd__Event *event);

// Notes the Event.process of a fork, for the events that come when its rank is gone.
void file_writers_name(FileWriters *writers, int pid, const char *id);
// The one noted, or else one of its own.
char *file_writers_id(const FileWriters *writers, int pid, const Fd__Event *event);
