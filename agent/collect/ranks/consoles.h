// The console output of ranks, where it goes to a file or to a container's log. Ranks that share a file share its tail.
#pragma once

#include "agent/collect/logs/tails.h"
#include "agent/collect/process/processes.h"

typedef struct Consoles Consoles;

// `host_log_dir` is where the kubelet keeps containers/; NULL switches container logs off. Borrows its arguments.
Consoles *consoles_new(Tails *tails, Spool *spool, const Processes *processes, const char *host_log_dir);
void consoles_free(Consoles *consoles);

// Follows the consoles of a rank and of its launcher. Their events are the job's, and the rank's own only if it alone
// writes the file. May be repeated, and must be if a folder did not answer.
void consoles_attach(Consoles *consoles, HostProcess *process, const LogOrigin *rank);
// Follows another file of the rank's job. `spec` has the folder, the owner, the source, the path and the first offset.
void consoles_attach_shared(Consoles *consoles, HostProcess *process, const LogOrigin *rank, LogReaderSpec spec);
// A fork has turned out to be a rank beside its parent, and not just its helper.
void consoles_share(Consoles *consoles, const HostProcess *process);
bool consoles_are_drained(const Consoles *consoles, const HostProcess *process);
void consoles_detach(Consoles *consoles, const HostProcess *process);

// Once after a restart, when every rank is attached again: deletes the bookmarks of other consoles.
void consoles_sweep(const Consoles *consoles);
// Closes consoles once their ranks are gone and their launcher has printed its summary.
void consoles_poll(Consoles *consoles);
