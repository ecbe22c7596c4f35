// One server's collected logs, in ascend-fd's folder layout, as events. `fdctl` and `fd-agent --replay` share this.
#pragma once

#include "agent/parse/collected/log_files.h"

// Work on one server's files, cut into parts that share nothing, so that threads can read them side by side.
typedef struct Collected Collected;

Collected *collected_new(const CollectedOptions *options);
void collected_free(Collected *collected);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collected, collected_free)

// Takes the files (FolderFile) that are recognised, and returns how many. `kind` is NULL for a server's whole folder,
// or the source flag that named them, without dashes: "process_log", "train_log" and so on. What a flag names replaces
// the files of its kind in the whole folder. Holds a reference to `files`.
size_t collected_add(Collected *collected, const GPtrArray *files, const char *kind);

// Gives a Gap event if there is no log at all, whether readable or not.
void collected_read_lack(const Collected *collected, EventSink sink);

size_t collected_part_count(const Collected *collected);
uint64_t collected_part_bytes(const Collected *collected, size_t part);
// Adds the part's files (FolderFile) to a set.
void collected_part_files(const Collected *collected, size_t part, GHashTable *files);
// A file that is unreadable, binary or half-written gives a Gap event. Events have no `node`.
// The first part also says that the node is REPORTING.
void collected_read_part(const Collected *collected, size_t part, EventSink sink);
