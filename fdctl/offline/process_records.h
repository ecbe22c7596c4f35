// What a server's events say about each pid, in the shape of ascend-fd's rc-parser.json.
#pragma once

#include "common/event.h"
#include "common/json.h"

typedef struct {
    cJSON *json;    // identity, first error and life span
    GString *lines; // the lines that the events quote
    const char *last_line;
} ProcessRecord;

// pid -> ProcessRecord, in order of pid, from events (Fd__Event) that must outlive the result.
GTree *process_records_new(const GPtrArray *events);

// The device that the event names, else that of its process; -1 if unknown.
int process_records_device(GTree *records, const Fd__Event *event);

// Adds or replaces a member of a JSON object, unless `value` is empty.
void record_set_string(cJSON *object, const char *key, const char *value);
