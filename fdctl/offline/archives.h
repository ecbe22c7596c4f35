// Streams archives and compressed files, also nested ones, with libarchive and within the limits of common/limits.h.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef struct ArchiveReader ArchiveReader;

typedef enum { MEMBER_FILE, MEMBER_FOLDER, MEMBER_HARD_LINK, MEMBER_SYMBOLIC_LINK, MEMBER_SPECIAL } MemberKind;

typedef struct {
    MemberKind kind;
    // UTF-8, with slashes, and never leading out of the archive. NULL for the content of what is no archive.
    const char *name;
    const char *target;  // of a hard link: a name; of a symbolic one: as it was written
    bool was_compressed; // if it has no name
    uint64_t size;       // 0 if unknown
    int64_t changed_s;   // 0 if unknown
} ArchiveMember;

// `size` is 0 for a pipe. The descriptor stays the caller's.
ArchiveReader *archive_reader_new(int descriptor, uint64_t size);
// Reads the current member of `outer`.
ArchiveReader *archive_reader_new_inside(ArchiveReader *outer);
void archive_reader_free(ArchiveReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveReader, archive_reader_free)

// NULL at the end, and after damage that hides the rest.
const ArchiveMember *archive_reader_next(ArchiveReader *reader);
// The current member's next bytes, which last until the next call; none at its end.
Span archive_reader_read(ArchiveReader *reader);
// The same, without using them up.
Span archive_reader_peek(ArchiveReader *reader);

// Phrases for a Gap, or NULL: why the current member is not whole, and why members may be missing.
const char *archive_reader_member_problem(const ArchiveReader *reader);
const char *archive_reader_problem(const ArchiveReader *reader);
