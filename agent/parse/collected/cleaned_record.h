// One process's record in rc-parser.json.
#pragma once

#include "agent/parse/origin.h"
#include "common/catalog/catalog.h"
#include "common/json.h"

// ascend-fd's name for a communicator whose name it did not see.
#define CLEANED_UNNAMED "identifier-NA"

typedef struct {
    const cJSON *json;
    const LogOrigin *origin;
    EventSink sink;
    // Events of a record have no place in a log. They are numbered instead, and each block gets a thread of its own.
    uint64_t offset;
    int thread;
} CleanedRecord;

// 0 for a time that is missing or means "never".
int64_t cleaned_time(const cJSON *object, const char *key);

// An event with no fact yet, in the record's current block.
Fd__Event cleaned_record_event(CleanedRecord *record, int64_t wall_us);

// Emits the record's error lines, waits, error CQEs and cluster exceptions.
void cleaned_record_read_errors(CleanedRecord *record, Catalog *catalog);
