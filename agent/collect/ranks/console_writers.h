// The ranks that write one console, and whose job its lines are.
#pragma once

#include "agent/collect/process/process.h"
#include "agent/parse/origin.h"

typedef struct {
    Process *process;
    LogOrigin *rank;
    bool is_nameless; // it has no job id, rendezvous or Ray job
    bool is_launcher; // of another writer, past or present, whose job its lines are
} ConsoleWriter;

// An array of ConsoleWriter, in the order of their arrival.
GPtrArray *console_writers_new(void);
ConsoleWriter *console_writers_find(const GPtrArray *writers, const Process *process);
void console_writers_add(GPtrArray *writers, Process *process, const LogOrigin *rank);
// The writer whose job the lines are; NULL if only launchers are left. `mixed` says that another job writes too.
const ConsoleWriter *console_writers_owner(const GPtrArray *writers, bool *mixed);
