// Parses the logs of one archive on every core, while the caller goes on unpacking it.
#pragma once

#include "agent/parse/collected/log_files.h"
#include "fdctl/offline/input_file.h"

typedef struct LogParsers LogParsers;
// The bytes of one log, on their way to its parser.
typedef struct LogFeed LogFeed;

LogParsers *log_parsers_new(const CollectedOptions *options);
// Waits first.
void log_parsers_free(LogParsers *parsers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogParsers, log_parsers_free)
// Afterwards the recording of every log whose feed has ended is set.
void log_parsers_wait(LogParsers *parsers);

// One feed is open at a time. The logs of one process are parsed in the order given, as they share its limits.
LogFeed *log_feed_begin(LogParsers *parsers, const InputFile *file, LogRecording **recording);
// Blocks while the parsers are far behind.
void log_feed_add(LogFeed *feed, Span bytes);
// `problem` says why the log is not whole, or is NULL. Frees the feed.
void log_feed_end(LogFeed *feed, const char *problem);
