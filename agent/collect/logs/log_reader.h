// Reads the file that has one name in a folder into a LogStream, through truncation, deletion and rotation by rename.
#pragma once

#include <sys/types.h>

#include "agent/collect/storage/deadline.h"
#include "agent/parse/stream.h"

typedef struct LogReader LogReader;

// The GVariant type of a position: inode, offset, a hash of the bytes before it, and whether the file was complete.
#define LOG_POSITION_TYPE "(ttub)"

typedef struct {
    int folder_fd; // duplicated
    const char *name;
    uid_t owner; // no file of another is read; may be ANY_OWNER
    LogOrigin origin;
    EventSink sink;
    uint64_t first_offset; // where to start without a saved position; the end, if it is past that
} LogReaderSpec;

// `position` may be NULL.
LogReader *log_reader_new(const LogReaderSpec *spec, GVariant *position);
void log_reader_free(LogReader *reader);

// Whether there may be something to read. Costs one stat.
bool log_reader_has_new_data(const LogReader *reader);
// Before that is asked of many readers: see storage_queue_stat.
void log_reader_queue_stat(const LogReader *reader);
// Reads one piece. Returns false once there is no more for now.
bool log_reader_step(LogReader *reader, Catalog *catalog);

// Set while steps fail because the file system does not answer. The reader then always reports new data.
const Stall *log_reader_stall(const LogReader *reader);

// Emits what the parser holds back, and returns the floating position that goes with the events so far. NULL if the
// reader has not been able to seek to its starting position yet.
GVariant *log_reader_flush(LogReader *reader);
// After log_reader_finish: a floating position from which no loss is reported if the file is cut. NULL as above.
GVariant *log_reader_last_position(LogReader *reader);
// The writer is gone: reads an unfinished last line too.
void log_reader_finish(LogReader *reader);
// Emits the steps of a console that were held back and are due. Call it a few times a second.
void log_reader_send_progress(LogReader *reader, int64_t now_us);
// Begins a new stream at the next line, so that another catalogue takes effect.
void log_reader_restart_stream(LogReader *reader);
void log_reader_set_zone(LogReader *reader, int64_t zone_offset_us);

// No file has the name, and nothing is left to read.
bool log_reader_is_gone(const LogReader *reader);
bool log_position_is_complete(GVariant *position);
