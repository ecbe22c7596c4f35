#include "agent/collect/logs/journal.h"

#include <string.h>
#include <systemd/sd-journal.h>

#include "agent/collect/logs/host_logs.h"
#include "agent/parse/stream.h"
#include "common/error.h"
#include "common/handle.h"
#include "common/source.h"
#include "common/walltime.h"

#define BOOKMARK "journal"
#define MESSAGE_FIELD "MESSAGE"

enum { ENTRIES_PER_TURN = 500 };

struct Journal {
    sd_journal *entries;
    Spool *spool;
    Catalog *catalog;
    LogStream *stream; // NULL until there is something to read
    int64_t zone_offset_us;
    uint64_t offset;
    bool moved; // since the last flush
    uv_poll_t *watch;
    uv_idle_t *reader;
};

Journal *journal_open(const char *folder, GError **error) {
    g_autoptr(Journal) journal = g_new0(Journal, 1);
    int status = folder ? sd_journal_open_directory(&journal->entries, folder, 0)
                        : sd_journal_open(&journal->entries, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (status >= 0)
        status = sd_journal_add_match(journal->entries, "_TRANSPORT=kernel", 0);
    if (status >= 0)
        status = sd_journal_get_fd(journal->entries);
    if (status < 0) {
        error_set(error, "cannot open the journal: %s; check --journal", g_strerror(-status));
        return NULL;
    }
    sd_journal_seek_tail(journal->entries);
    if (sd_journal_previous(journal->entries) > 0)
        return g_steal_pointer(&journal);
    if (folder && sd_journal_seek_head(journal->entries) >= 0)
        return g_steal_pointer(&journal);
    error_set(error, "the journal shows no kernel messages; run as root, or give --journal or --messages");
    return NULL;
}

void journal_close(Journal *journal) {
    handle_close(journal->watch);
    handle_close(journal->reader);
    g_clear_pointer(&journal->stream, log_stream_free);
    g_clear_pointer(&journal->catalog, catalog_unref);
    sd_journal_close(journal->entries);
    g_free(journal);
}

static void end_stream(Journal *journal) {
    if (journal->stream)
        log_stream_finish(journal->stream);
    g_clear_pointer(&journal->stream, log_stream_free);
}

static void feed(Journal *journal, Span message, int64_t time_us) {
    int64_t wall_us = time_us + journal->zone_offset_us;
    if (!journal->stream) {
        LogOrigin origin = {SOURCE_OS,
                            SOURCE_JOURNAL_FILE,
                            .pid = -1,
                            .device = -1,
                            .zone_offset_us = journal->zone_offset_us,
                            .near_wall_us = wall_us};
        journal->stream = log_stream_new(journal->catalog, &origin, journal->offset, spool_sink(journal->spool));
    }
    g_autofree char *line = g_strdup_printf("%s %s kernel: %.*s\n", walltime_format(wall_us, 'T').text,
                                            g_get_host_name(), (int)message.len, message.at);
    journal->offset += strlen(line);
    log_stream_feed(journal->stream, span_of(line));
}

static void read_some(uv_idle_t *reader) {
    Journal *journal = reader->data;
    if (journal->zone_offset_us != host_zone_offset_us())
        end_stream(journal);
    journal->zone_offset_us = host_zone_offset_us();
    for (int i = 0; i < ENTRIES_PER_TURN; i++) {
        if (sd_journal_next(journal->entries) <= 0) {
            uv_idle_stop(reader);
            return;
        }
        const void *field = NULL;
        size_t size = 0;
        uint64_t time_us = 0;
        if (sd_journal_get_data(journal->entries, MESSAGE_FIELD, &field, &size) >= 0 &&
            sd_journal_get_realtime_usec(journal->entries, &time_us) >= 0)
            feed(journal, span_skip((Span){field, size}, strlen(MESSAGE_FIELD "=")), (int64_t)time_us);
        journal->moved = true;
        spool_request_commit(journal->spool);
    }
}

static void on_change(uv_poll_t *watch, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED) {
    Journal *journal = watch->data;
    if (sd_journal_process(journal->entries) != SD_JOURNAL_NOP)
        uv_idle_start(journal->reader, read_some);
}

// Leaves the journal on the last entry that was read, or before the oldest if that one is gone.
static void resume(const Journal *journal, const char *cursor) {
    if (sd_journal_seek_cursor(journal->entries, cursor) >= 0 && sd_journal_next(journal->entries) > 0 &&
        sd_journal_test_cursor(journal->entries, cursor) <= 0)
        sd_journal_seek_cursor(journal->entries, cursor);
}

void journal_follow(Journal *journal, uv_loop_t *loop, Spool *spool, Catalog *catalog) {
    journal->spool = spool;
    journal->catalog = catalog_ref(catalog);
    g_autoptr(GVariant) position = spool_bookmark(spool, BOOKMARK, "(st)");
    if (position) {
        const char *cursor = NULL;
        g_variant_get(position, "(&st)", &cursor, &journal->offset);
        resume(journal, cursor);
    }
    journal->moved = true;
    spool_request_commit(spool);
    journal->watch = poll_new(loop, sd_journal_get_fd(journal->entries), on_change, journal);
    journal->reader = idle_new(loop, journal);
    uv_idle_start(journal->reader, read_some);
}

void journal_set_catalog(Journal *journal, Catalog *catalog) {
    end_stream(journal);
    catalog_unref(journal->catalog);
    journal->catalog = catalog_ref(catalog);
}

void journal_flush(Journal *journal) {
    if (journal->stream)
        log_stream_flush(journal->stream);
    g_autofree char *cursor = NULL;
    if (journal->moved && sd_journal_get_cursor(journal->entries, &cursor) >= 0)
        spool_set_bookmark(journal->spool, BOOKMARK, g_variant_new("(st)", cursor, journal->offset));
    journal->moved = false;
}
