#include "fdctl/offline/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/phrase.h"

enum { PIECE_BYTES = 128 * 1024, STEP_BYTES = 16 * 1024, MOST_DAMAGED_HEADERS = 4096, TRUSTED_BYTES = 2 << 20 };

static const char TOO_LARGE[] = N_("unpacks to more than the limit of 512 MiB plus 200 times its size");
static const char TOO_MANY[] = N_("holds more than the limit of 1,000,000 files");
static const char TOO_DEEP[] = N_("is packed more than the limit of 5 times over");
static const char TRUNCATED[] = N_("is cut short; have it sent again");
static const char DAMAGED[] = N_("is damaged; have it sent again");
static const char ENCRYPTED[] = N_("is encrypted; unpack it with its password");

// What the archives in one file share.
typedef struct {
    struct archive *outermost;
    int descriptor;
    uint64_t size;
    bool is_measured;                             // or being measured
    uint64_t unpacked[LIMIT_ARCHIVE_NESTING + 2]; // at each depth
    unsigned members;
    const char *refusal;
    locale_t utf8, earlier_locale;
} ArchiveBudget;

struct ArchiveReader {
    struct archive *archive;
    ArchiveReader *outer;
    ArchiveBudget *budget;
    unsigned depth, damaged_headers;
    uint64_t unpacked;
    ArchiveMember member;
    char *name, *target;
    const char *problem, *member_problem;
    bool has_ended, has_member_ended;
    Span peeked;
    char piece[PIECE_BYTES];
};

static uint64_t allowance(uint64_t packed) {
    return ((uint64_t)LIMIT_ARCHIVE_BASE_MIB << 20) + packed * LIMIT_ARCHIVE_RATIO;
}

static const char *cause_of_failure(const ArchiveReader *reader) {
    const char *message = archive_error_string(reader->archive) ?: "";
    if (reader->outer && reader->outer->member_problem)
        return reader->outer->member_problem;
    if (strcasestr(message, "encrypt") || strcasestr(message, "passphrase"))
        return ENCRYPTED;
    return strcasestr(message, "truncated") || strcasestr(message, "premature") ? TRUNCATED : DAMAGED;
}

static void stop(ArchiveReader *reader, const char *problem) {
    reader->problem = reader->problem ?: problem;
    reader->has_ended = true;
}

// The filters are listed one by one because libarchive runs programs for some others.
// Its gzip filter does not check the checksum.
static ArchiveReader *reader_new(ArchiveBudget *budget, ArchiveReader *outer) {
    ArchiveReader *reader = g_malloc(sizeof *reader);
    memset(reader, 0, offsetof(ArchiveReader, piece));
    reader->budget = budget;
    reader->outer = outer;
    reader->depth = outer ? outer->depth + 1 : 0;
    reader->has_member_ended = true;
    reader->archive = archive_read_new();
    int (*const supports[])(struct archive *) = {
        archive_read_support_filter_gzip,  archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd,  archive_read_support_filter_lz4,   archive_read_support_format_tar,
        archive_read_support_format_zip,   archive_read_support_format_7zip,  archive_read_support_format_raw,
        archive_read_support_format_empty,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(supports); i++)
        supports[i](reader->archive);
    // Else a tar file that was joined to another with cat would be passed over without a word.
    archive_read_set_format_option(reader->archive, "tar", "read_concatenated_archives", "1");
    return reader;
}

ArchiveReader *archive_reader_new(int descriptor, uint64_t size) {
    ArchiveBudget *budget = g_new0(ArchiveBudget, 1);
    budget->descriptor = descriptor;
    budget->size = size;
    // libarchive gives names in the thread's locale, and drops those that it cannot hold.
    budget->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    budget->earlier_locale = uselocale(budget->utf8);
    ArchiveReader *reader = reader_new(budget, NULL);
    budget->outermost = reader->archive;
    if (archive_read_open_fd(reader->archive, descriptor, PIECE_BYTES) != ARCHIVE_OK)
        stop(reader, cause_of_failure(reader));
    return reader;
}

static la_ssize_t read_outer(G_GNUC_UNUSED struct archive *archive, void *outer, const void **bytes) {
    Span piece = archive_reader_read(outer);
    *bytes = piece.at;
    return (la_ssize_t)piece.len;
}

ArchiveReader *archive_reader_new_inside(ArchiveReader *outer) {
    ArchiveReader *reader = reader_new(outer->budget, outer);
    if (reader->depth > LIMIT_ARCHIVE_NESTING)
        stop(reader, TOO_DEEP);
    else if (archive_read_open(reader->archive, outer, NULL, read_outer, NULL) != ARCHIVE_OK)
        stop(reader, cause_of_failure(reader));
    return reader;
}

void archive_reader_free(ArchiveReader *reader) {
    archive_read_free(reader->archive);
    if (!reader->outer) {
        uselocale(reader->budget->earlier_locale);
        if (reader->budget->utf8)
            freelocale(reader->budget->utf8);
        g_free(reader->budget);
    }
    g_free(reader->name);
    g_free(reader->target);
    g_free(reader);
}

static void skip_members(ArchiveReader *reader) {
    for (const ArchiveMember *member; (member = archive_reader_next(reader));) {
        if (!member->name)
            continue;
        g_autoptr(ArchiveReader) inner = archive_reader_new_inside(reader);
        skip_members(inner);
    }
}

// Unpacking alone is far faster than reading what comes out, so a file that swells is measured first. A pipe cannot be.
static void measure(ArchiveBudget *budget) {
    budget->is_measured = true;
    off_t position = lseek(budget->descriptor, 0, SEEK_CUR);
    if (!budget->size || position < 0 || lseek(budget->descriptor, 0, SEEK_SET) < 0)
        return;
    g_autoptr(ArchiveReader) trial = archive_reader_new(budget->descriptor, budget->size);
    trial->budget->is_measured = true;
    skip_members(trial);
    budget->refusal = trial->budget->refusal;
    lseek(budget->descriptor, position, SEEK_SET);
}

static uint64_t packed_bytes(struct archive *archive) {
    return (uint64_t)archive_filter_bytes(archive, -1);
}

static void charge(ArchiveReader *reader, uint64_t bytes) {
    ArchiveBudget *budget = reader->budget;
    budget->unpacked[reader->depth] += bytes;
    reader->unpacked += bytes;
    if (budget->unpacked[reader->depth] > allowance(packed_bytes(budget->outermost)))
        budget->refusal = TOO_LARGE;
    else if (!budget->is_measured &&
             reader->unpacked > TRUSTED_BYTES + packed_bytes(reader->archive) * LIMIT_ARCHIVE_RATIO)
        measure(budget);
}

// In small steps, because archive_read_data drops what it has unpacked when it meets damage.
static Span read_piece(ArchiveReader *reader) {
    size_t length = 0;
    while (length < sizeof reader->piece && !reader->has_member_ended && !reader->budget->refusal) {
        la_ssize_t count =
            archive_read_data(reader->archive, reader->piece + length, MIN(sizeof reader->piece - length, STEP_BYTES));
        reader->has_member_ended = count <= 0;
        if (count < 0)
            reader->member_problem = cause_of_failure(reader);
        if (count == ARCHIVE_FATAL)
            stop(reader, reader->member_problem);
        length += (size_t)MAX(count, 0);
    }
    charge(reader, length);
    return (Span){reader->piece, length};
}

Span archive_reader_peek(ArchiveReader *reader) {
    if (!reader->peeked.len)
        reader->peeked = read_piece(reader);
    return reader->peeked;
}

Span archive_reader_read(ArchiveReader *reader) {
    Span piece = archive_reader_peek(reader);
    reader->peeked.len = 0;
    return piece;
}

// Chinese Windows writes names in its own code page, and does not say so.
static char *decode_name(const char *bytes) {
    char *name = g_utf8_validate(bytes, -1, NULL) ? NULL : g_convert(bytes, -1, "UTF-8", "GB18030", NULL, NULL, NULL);
    return g_strdelimit(name ?: g_utf8_make_valid(bytes, -1), "\\", '/');
}

static char *member_name(const char *bytes) {
    g_autofree char *name = decode_name(bytes), *rooted = g_canonicalize_filename(name, "/");
    return g_strdup(rooted + strspn(rooted, "/"));
}

static MemberKind kind_of(struct archive_entry *entry) {
    if (archive_entry_hardlink(entry))
        return MEMBER_HARD_LINK;
    if (archive_entry_symlink(entry))
        return MEMBER_SYMBOLIC_LINK;
    mode_t type = archive_entry_filetype(entry);
    return S_ISDIR(type) ? MEMBER_FOLDER : S_ISREG(type) ? MEMBER_FILE : MEMBER_SPECIAL;
}

static void describe_member(ArchiveReader *reader, struct archive_entry *entry) {
    g_clear_pointer(&reader->name, g_free);
    g_clear_pointer(&reader->target, g_free);
    MemberKind kind = kind_of(entry);
    if (archive_format(reader->archive) != ARCHIVE_FORMAT_RAW)
        reader->name = member_name(archive_entry_pathname(entry) ?: "unnamed");
    if (kind == MEMBER_HARD_LINK)
        reader->target = member_name(archive_entry_hardlink(entry));
    if (kind == MEMBER_SYMBOLIC_LINK)
        reader->target = decode_name(archive_entry_symlink(entry));
    reader->member = (ArchiveMember){kind,
                                     reader->name,
                                     reader->target,
                                     archive_filter_count(reader->archive) > 1,
                                     (uint64_t)MAX(archive_entry_size(entry), 0),
                                     archive_entry_mtime(entry)};
    reader->member_problem = archive_entry_is_encrypted(entry) ? ENCRYPTED : NULL;
    reader->has_member_ended = reader->member_problem;
}

static void check_limits(ArchiveReader *reader) {
    ArchiveBudget *budget = reader->budget;
    if (reader->name && ++budget->members > LIMIT_ARCHIVE_MEMBERS)
        budget->refusal = TOO_MANY;
    if (budget->size && reader->member.size > allowance(budget->size))
        budget->refusal = TOO_LARGE;
    if (reader->depth == LIMIT_ARCHIVE_NESTING && (reader->name || reader->member.was_compressed))
        stop(reader, TOO_DEEP);
    if (reader->name && strlen(reader->name) > PATH_MAX)
        stop(reader, DAMAGED);
    charge(reader, reader->name ? strlen(reader->name) : 0);
}

// A tar file that was cut between two members lacks only the zeros at its end.
static bool lacks_end_mark(struct archive *archive) {
    return (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
           archive_filter_bytes(archive, 0) == archive_read_header_position(archive);
}

const ArchiveMember *archive_reader_next(ArchiveReader *reader) {
    // What is skipped counts against the limits too.
    while (archive_reader_read(reader).len)
        continue;
    while (!reader->has_ended && !reader->budget->refusal) {
        struct archive_entry *entry;
        int status = archive_read_next_header(reader->archive, &entry);
        if (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
            describe_member(reader, entry);
            check_limits(reader);
            return reader->has_ended || reader->budget->refusal ? NULL : &reader->member;
        }
        if (status == ARCHIVE_EOF)
            stop(reader, lacks_end_mark(reader->archive) ? TRUNCATED : NULL);
        else if (status == ARCHIVE_FATAL || ++reader->damaged_headers > MOST_DAMAGED_HEADERS)
            stop(reader, cause_of_failure(reader));
        else
            reader->problem = DAMAGED;
    }
    return NULL;
}

const char *archive_reader_member_problem(const ArchiveReader *reader) {
    const char *outer = reader->outer && !reader->name ? archive_reader_member_problem(reader->outer) : NULL;
    return reader->budget->refusal ?: reader->member_problem ?: outer;
}

const char *archive_reader_problem(const ArchiveReader *reader) {
    return reader->budget->refusal ?: reader->problem;
}
