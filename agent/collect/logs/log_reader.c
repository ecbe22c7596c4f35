#include "agent/collect/logs/log_reader.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/collect/storage/files.h"
#include "agent/parse/progress/step_counter.h"
#include "agent/uplink/gap.h"
#include "common/source.h"

enum { PIECE_BYTES = 128 * 1024, FINGERPRINT_BYTES = 128, MAX_SIBLINGS = 10000 };

typedef struct {
    uint64_t offset;
    uint32_t fingerprint; // of the bytes before it; tells a file that was cut and has grown back from one that grew
} FilePosition;

struct LogReader {
    int folder_fd;
    char *name;
    uid_t owner;
    LogOrigin *origin;
    EventSink sink;
    GVariant *saved_position; // or NULL
    uint64_t first_offset;
    bool begun;         // at one of those two
    int fd;             // O_PATH; -1 while there is no file
    struct stat file;   // as of the last step
    LogStream *stream;  // NULL until there is something to read, and once the file is complete
    FilePosition next;  // the next byte to read
    FilePosition line;  // the start of the stream's unfinished line
    StepCounter *steps; // NULL unless it is a console
    Stall stall;
    bool complete;
    bool reported_unreadable;
};

// `before` is a run of the file's bytes that ends at the offset.
static FilePosition position_after(Span before, uint64_t offset) {
    size_t size = MIN(before.len, FINGERPRINT_BYTES);
    g_autoptr(GBytes) last = g_bytes_new_static(before.at + before.len - size, size);
    return (FilePosition){offset, g_bytes_hash(last)};
}

// Leaves the position alone if the file cannot be read.
static bool read_position(int fd, uint64_t offset, FilePosition *position) {
    char bytes[FINGERPRINT_BYTES];
    size_t wanted = MIN(offset, sizeof bytes);
    ssize_t size = wanted ? storage_read(fd, bytes, wanted, (off_t)(offset - wanted)) : 0;
    if (size >= 0)
        *position = position_after((Span){bytes, size}, offset);
    return size >= 0;
}

static void rewind_file(LogReader *reader) {
    reader->next = position_after(span_of(""), 0);
}

static void report_unreadable(LogReader *reader) {
    if (reader->reported_unreadable || errno == ETIMEDOUT)
        return;
    g_autofree char *reason = g_strconcat("cannot be read: ", g_strerror(errno), NULL);
    gap_report(reader->sink, reader->origin, reason);
    reader->reported_unreadable = true;
}

static bool open_file(LogReader *reader, const char *name) {
    struct stat status;
    g_auto(Fd) fd = storage_open(reader->folder_fd, name, O_PATH | O_NOFOLLOW, &status);
    if (fd < 0 && errno != ENOENT)
        report_unreadable(reader);
    if (fd < 0 || !file_is_regular_of(&status, reader->owner))
        return false;
    fd_clear(&reader->fd);
    reader->fd = g_steal_fd(&fd);
    reader->file = status;
    reader->complete = false;
    rewind_file(reader);
    return true;
}

// Finds a file that was rotated while the agent was down.
static void open_renamed(LogReader *reader, ino_t inode) {
    g_auto(FolderListing) listing = folder_listing_open(reader->folder_fd, MAX_SIBLINGS);
    const struct dirent64 *entry;
    while ((entry = folder_listing_next(&listing)) && entry->d_ino != inode)
        continue;
    if (entry)
        open_file(reader, entry->d_name);
}

static bool seek(LogReader *reader, uint64_t offset) {
    g_auto(Fd) fd = reader->fd >= 0 ? file_reopen(reader->fd) : -1;
    return fd >= 0 && read_position(fd, offset, &reader->next);
}

// Returns whether nothing is lost.
static bool resume(LogReader *reader, GVariant *position) {
    guint64 inode = 0;
    FilePosition saved = {0};
    g_variant_get(position, LOG_POSITION_TYPE, &inode, &saved.offset, &saved.fingerprint, NULL);
    if (reader->fd < 0 || reader->file.st_ino != inode)
        open_renamed(reader, inode);
    if (seek(reader, saved.offset) && reader->next.fingerprint == saved.fingerprint)
        return true;
    rewind_file(reader);
    return saved.offset == 0 || log_position_is_complete(position);
}

static bool begin(LogReader *reader) {
    unsigned misses = deadline_misses();
    bool whole = true, opened = open_file(reader, reader->name);
    if (reader->saved_position)
        whole = resume(reader, reader->saved_position);
    else if (opened && reader->first_offset)
        seek(reader, MIN(reader->first_offset, (uint64_t)reader->file.st_size));
    reader->begun = deadline_misses() == misses;
    if (!reader->begun)
        fd_clear(&reader->fd);
    else if (!whole)
        gap_report(reader->sink, reader->origin, "was cut or replaced while the agent was down");
    return reader->begun;
}

LogReader *log_reader_new(const LogReaderSpec *spec, GVariant *position) {
    LogReader *reader = g_new(LogReader, 1);
    *reader = (LogReader){
        .folder_fd = storage_duplicate(spec->folder_fd),
        .name = g_strdup(spec->name),
        .owner = spec->owner,
        .origin = log_origin_copy(&spec->origin),
        .sink = spec->sink,
        .saved_position = position ? g_variant_ref(position) : NULL,
        .first_offset = spec->first_offset,
        .fd = -1,
    };
    if (g_strcmp0(spec->origin.source, SOURCE_CONSOLE) == 0)
        reader->steps = step_counter_new(reader->origin, reader->sink);
    begin(reader);
    return reader;
}

void log_reader_free(LogReader *reader) {
    g_clear_pointer(&reader->steps, step_counter_free);
    g_clear_pointer(&reader->stream, log_stream_free);
    fd_clear(&reader->fd);
    fd_clear(&reader->folder_fd);
    g_clear_pointer(&reader->saved_position, g_variant_unref);
    log_origin_free(reader->origin);
    g_free(reader->name);
    g_free(reader);
}

static bool stat_name(const LogReader *reader, struct stat *named) {
    return storage_stat(reader->folder_fd, reader->name, named) && S_ISREG(named->st_mode);
}

static bool has_changed(const LogReader *reader, const struct stat *now) {
    const struct stat *then = &reader->file;
    return now->st_size != then->st_size || now->st_mode != then->st_mode || now->st_nlink != then->st_nlink ||
           file_changed_us(now) != file_changed_us(then);
}

static bool looks_changed(const LogReader *reader) {
    struct stat named, opened;
    bool has_name = stat_name(reader, &named);
    if (reader->fd < 0)
        return has_name && !reader->reported_unreadable && file_is_regular_of(&named, reader->owner);
    if (has_name && file_is_same(&named, &reader->file))
        return has_changed(reader, &named);
    return (has_name && named.st_size > 0) || (storage_stat(reader->fd, "", &opened) && has_changed(reader, &opened)) ||
           reader->complete;
}

void log_reader_queue_stat(const LogReader *reader) {
    if (!reader->stall.since_us)
        storage_queue_stat(reader->folder_fd, reader->name);
}

bool log_reader_has_new_data(const LogReader *reader) {
    unsigned misses = deadline_misses();
    return reader->stall.since_us || looks_changed(reader) || deadline_misses() != misses;
}

// A line of a console often has no time, but a live one was written just now.
static void emit_with_time(const Fd__Event *event, void *user) {
    const LogReader *reader = user;
    Fd__Event timed = *event;
    if (!timed.time_us) {
        timed.time_us = file_changed_us(&reader->file);
        timed.wall_us = timed.time_us + reader->origin->zone_offset_us;
    }
    event_emit(reader->sink, &timed);
}

void log_reader_send_progress(LogReader *reader, int64_t now_us) {
    if (reader->steps)
        step_counter_flush(reader->steps, now_us);
}

void log_reader_finish(LogReader *reader) {
    log_reader_send_progress(reader, INT64_MAX);
    if (reader->stream)
        log_stream_finish(reader->stream);
    g_clear_pointer(&reader->stream, log_stream_free);
}

// `bytes` are the piece at `offset`, with the `lead` bytes before it.
static void feed(LogReader *reader, Catalog *catalog, int fd, Span bytes, size_t lead, uint64_t offset) {
    if (offset > reader->next.offset)
        log_reader_finish(reader);
    if (!reader->stream) {
        reader->origin->near_wall_us = file_changed_us(&reader->file) + reader->origin->zone_offset_us;
        reader->stream = log_stream_new(catalog, reader->origin, offset, (EventSink){emit_with_time, reader});
    }
    log_stream_feed(reader->stream, span_skip(bytes, lead));
    reader->next = position_after(bytes, offset - lead + bytes.len);
    if (reader->steps)
        step_counter_feed(reader->steps, span_skip(bytes, lead), reader->next.offset < (uint64_t)reader->file.st_size,
                          g_get_real_time());
    uint64_t line_start = log_stream_offset(reader->stream);
    if (line_start >= offset)
        reader->line = position_after((Span){bytes.at, lead + line_start - offset}, line_start);
    else if (line_start != reader->line.offset)
        read_position(fd, line_start, &reader->line);
}

// Returns how many bytes it has read, or -1.
static ssize_t read_piece(LogReader *reader, Catalog *catalog) {
    static char bytes[FINGERPRINT_BYTES + PIECE_BYTES];
    g_auto(Fd) fd = file_reopen(reader->fd);
    FilePosition now;
    if (fd < 0 || !read_position(fd, reader->next.offset, &now))
        return -1;
    if (now.fingerprint != reader->next.fingerprint) {
        log_reader_finish(reader);
        rewind_file(reader);
    }
    if (reader->next.offset >= (uint64_t)reader->file.st_size)
        return 0;
    // A writer that does not append leaves a hole where its file was cut.
    off_t data_at = storage_seek(fd, (off_t)reader->next.offset, SEEK_DATA);
    if (data_at < 0)
        return errno == ENXIO ? 0 : -1;
    ssize_t lead = MIN(data_at, FINGERPRINT_BYTES);
    ssize_t size = storage_read(fd, bytes, lead + PIECE_BYTES, data_at - lead);
    if (size <= lead)
        return MIN(size, 0);
    feed(reader, catalog, fd, (Span){bytes, size}, lead, data_at);
    return size - lead;
}

// The writer's last lines may have come after the read, and before the sign that they were the last.
static bool has_grown(const LogReader *reader) {
    struct stat now;
    return storage_stat(reader->fd, "", &now) && now.st_size > reader->file.st_size;
}

// After a rename the writer may go on with the old file, so that is read until the new one has data.
static bool leave_ended_file(LogReader *reader) {
    struct stat named;
    unsigned misses = deadline_misses();
    bool has_name = stat_name(reader, &named);
    if (deadline_misses() != misses)
        return false;
    bool replaced = has_name && !file_is_same(&named, &reader->file);
    bool read_only = !(reader->file.st_mode & S_IWUSR);
    bool has_ended = read_only || reader->file.st_nlink == 0 || (replaced && named.st_size > 0);
    reader->complete = has_ended && !has_grown(reader);
    if (!reader->complete)
        return false;
    log_reader_finish(reader);
    if (replaced || !has_name)
        fd_clear(&reader->fd);
    return replaced;
}

static bool advance(LogReader *reader, Catalog *catalog) {
    unsigned misses = deadline_misses();
    if ((!reader->begun && !begin(reader)) || (reader->fd < 0 && !open_file(reader, reader->name)) ||
        !storage_stat(reader->fd, "", &reader->file))
        return false;
    ssize_t size = read_piece(reader, catalog);
    bool has_more = reader->next.offset < (uint64_t)reader->file.st_size;
    if (size < 0 && has_more)
        report_unreadable(reader);
    if (size > 0 && has_more)
        return true;
    return deadline_misses() == misses && leave_ended_file(reader) && open_file(reader, reader->name);
}

bool log_reader_step(LogReader *reader, Catalog *catalog) {
    unsigned misses = deadline_misses();
    bool more = advance(reader, catalog);
    stall_note(&reader->stall, misses);
    if (stall_is_lasting(&reader->stall))
        gap_report_rate_limited(reader->sink, reader->origin, STALL_REASON);
    return more;
}

const Stall *log_reader_stall(const LogReader *reader) {
    return &reader->stall;
}

GVariant *log_reader_flush(LogReader *reader) {
    if (!reader->begun)
        return NULL;
    if (reader->stream)
        log_stream_flush(reader->stream);
    FilePosition position = reader->stream ? reader->line : reader->next;
    return g_variant_new(LOG_POSITION_TYPE, (guint64)reader->file.st_ino, position.offset, position.fingerprint,
                         reader->complete);
}

GVariant *log_reader_last_position(LogReader *reader) {
    reader->complete = true;
    return log_reader_flush(reader);
}

void log_reader_restart_stream(LogReader *reader) {
    if (!reader->stream)
        return;
    log_stream_flush(reader->stream);
    if (reader->line.offset == reader->next.offset)
        log_reader_finish(reader);
    g_clear_pointer(&reader->stream, log_stream_free);
    reader->next = reader->line;
    reader->file.st_size = (off_t)reader->line.offset; // so that the unfinished line counts as new data
}

void log_reader_set_zone(LogReader *reader, int64_t zone_offset_us) {
    // A stream dates a line without a year by the time of its own start, which must not grow old.
    bool outdated = file_changed_us(&reader->file) - reader->origin->near_wall_us > 30 * G_TIME_SPAN_DAY;
    if (outdated || zone_offset_us != reader->origin->zone_offset_us)
        log_reader_restart_stream(reader);
    reader->origin->zone_offset_us = zone_offset_us;
}

bool log_reader_is_gone(const LogReader *reader) {
    return reader->fd < 0 && reader->complete && !reader->stall.since_us;
}

bool log_position_is_complete(GVariant *position) {
    gboolean complete = FALSE;
    g_variant_get(position, LOG_POSITION_TYPE, NULL, NULL, NULL, &complete);
    return complete;
}
