// Reads every log but plog. One scan of the whole buffer finds the lines of interest; only they, and on a console the
// lines that follow them, are taken apart.
#include <fnmatch.h>
#include <string.h>

#include "agent/parse/line_reader.h"
#include "agent/parse/plog/header.h"
#include "agent/parse/text/console.h"
#include "agent/parse/text/faults.h"
#include "agent/parse/text/held_lines.h"
#include "agent/parse/text/job_info.h"
#include "agent/parse/text/redraws.h"
#include "agent/parse/text/runs.h"
#include "agent/parse/text/stall.h"
#include "common/catalog/npu_event.h"
#include "common/each.h"
#include "common/keywords.h"
#include "common/order.h"
#include "common/source.h"

enum {
    CONSOLE_CONTEXT_LINES = 24,
    // How far from each end of a buffer the console's times are sought.
    TIMED_WITHIN_LINES = 48,
    PROGRESS_WITHIN_LINES = 8,
    WORK_WITHIN_LINES = 256,
};

typedef struct {
    Stamp stamp;
    uint64_t offset;
    bool unsent;
} TimedLine;

typedef struct {
    LineReader base;
    TextFile file;
    GPtrArray *scanned; // the sources whose keywords are sought
    HeldLines *held;
    unsigned context_due; // lines still to be taken after the last one of interest
    TimedLine first, latest;
    TimedLine work; // the last time at or before the last step of the job; without times, the end of its work
} TextReader;

// Our own words for each kind of source: plain, of the job, console.
static const Keywords *words_of(const SourceTraits *traits) {
    static Keywords *compiled[3];
    const char *const *lists[] = {any_fault_words, job_info_words, console_fault_words};
    size_t last = traits->console ? 2 : traits->of_job ? 1 : 0;
    if (g_once_init_enter(&compiled[last])) {
        g_autoptr(GPtrArray) words = g_ptr_array_new();
        for (size_t i = 0; i <= last && i < G_N_ELEMENTS(lists); i++)
            for (const char *const *word = lists[i]; *word; word++)
                g_ptr_array_add(words, (void *)*word);
        g_once_init_leave(&compiled[last],
                          keywords_new((const char *const *)words->pdata, words->len, KEYWORDS_EXACT, NULL));
    }
    return compiled[last];
}

typedef struct {
    Span buffer;
    GArray *offsets; // size_t: offsets inside lines of interest
} KeywordHits;

static void note_candidate(Span line, void *user) {
    KeywordHits *hits = user;
    size_t place = (size_t)(line.at - hits->buffer.at);
    g_array_append_val(hits->offsets, place);
}

static void note_word(G_GNUC_UNUSED unsigned index, size_t end, void *user) {
    note_candidate(span_skip(((KeywordHits *)user)->buffer, end - 1), user);
}

static int compare_offsets(const void *a, const void *b) {
    return ORDER(*(const size_t *)a, *(const size_t *)b);
}

static GArray *find_keyword_offsets(const TextReader *reader, Span buffer) {
    const TextFile *file = &reader->file;
    KeywordHits hits = {buffer, g_array_new(false, false, sizeof(size_t))};
    keywords_scan(words_of(file->traits), buffer, note_word, &hits);
    EACH (const char, source, reader->scanned)
        catalog_scan(file->catalog, source, buffer, note_candidate, &hits);
    g_array_sort(hits.offsets, compare_offsets);
    return hits.offsets;
}

static void hold_line(TextReader *reader, Span line, uint64_t offset) {
    held_lines_add(reader->held, line, offset);
    // The frames of a deep traceback hold no word of interest, but its last line must be reached.
    if (reader->file.traits->console && span_has(line, "File \""))
        reader->context_due = CONSOLE_CONTEXT_LINES;
    reader->context_due--;
}

// Lines without a word of interest are not read, but the last of them show whether the job went on after an error.
static void hold_progress(TextReader *reader, Span buffer, size_t from, size_t until, uint64_t offset) {
    size_t at = until;
    for (int i = 0; i < PROGRESS_WITHIN_LINES && at > from; i++)
        at = span_line_start(buffer, at - 1);
    while (at < until) {
        Span line = span_until(span_skip(buffer, at), "\n");
        if (console_progress_kind(line) != LINE_PLAIN || span_has(line, "%|"))
            held_lines_add(reader->held, line, offset + at);
        at += line.len + 1;
    }
}

// Takes the lines that are due, as far as they start before `until`. Returns where the next line starts.
static size_t take_due_lines(TextReader *reader, Span buffer, size_t at, size_t until, uint64_t offset) {
    while (reader->context_due && at < until) {
        Span line = span_until(span_skip(buffer, at), "\n");
        hold_line(reader, line, offset + at);
        at += line.len + 1;
        if (reader->context_due)
            continue;
        if (reader->file.traits->console)
            hold_progress(reader, buffer, at, until, offset);
        held_lines_close(reader->held);
    }
    return at;
}

// Whether the line has a time, which then goes into `timed`.
static bool take_time(TextReader *reader, TimedLine *timed, Span buffer, size_t at, uint64_t offset) {
    Span raw = span_until(span_skip(buffer, at), "\n");
    // ModelArts' own processes print before and after the job.
    if ((!reader->file.time_format && !stamp_may_be_in(raw)) || span_has(raw, "Platform=ModelArts-Service"))
        return false;
    g_autoptr(GArray) lines = text_lines_new();
    text_lines_add(lines, raw, offset + at);
    EACH_IN_ARRAY (const TextLine, line, lines) {
        Stamp stamp = text_file_stamp(&reader->file, span_of(line->text));
        if (stamp.wall_us || line->prefix_stamp.wall_us) {
            *timed = (TimedLine){stamp.wall_us ? stamp : line->prefix_stamp, line->offset, true};
            return true;
        }
    }
    return false;
}

static void note_times(TextReader *reader, Span buffer, uint64_t offset) {
    size_t at = 0;
    for (int i = 0; i < TIMED_WITHIN_LINES && at < buffer.len && !reader->first.stamp.wall_us; i++) {
        take_time(reader, &reader->first, buffer, at, offset);
        at += span_until(span_skip(buffer, at), "\n").len + 1;
    }
    at = buffer.len;
    for (int i = 0; i < TIMED_WITHIN_LINES && at; i++) {
        at = span_line_start(buffer, at - 1);
        if (take_time(reader, &reader->latest, buffer, at, offset))
            return;
    }
}

static void note_work(TextReader *reader, Span buffer, uint64_t offset) {
    bool has_step = false;
    for (size_t i = 0, at = buffer.len; i < WORK_WITHIN_LINES && at; i++) {
        at = span_line_start(buffer, at - 1);
        Span line = span_until(span_skip(buffer, at), "\n");
        LineKind kind = has_step ? LINE_STEP : console_progress_kind(line);
        has_step = kind == LINE_STEP || (kind == LINE_ENDING && !span_has(line, "Shutting down"));
        if (kind == LINE_ENDING && has_step && !reader->work.stamp.wall_us)
            reader->work = (TimedLine){.offset = offset + at, .unsent = true};
        if (has_step)
            reader->file.step_offset = MAX(reader->file.step_offset, offset + at);
        if (has_step && take_time(reader, &reader->work, buffer, at, offset))
            return;
    }
}

// How many lines to take, starting with one of interest. A rank that prints its plog may print millions of notices, of
// which only HCCL's say anything.
static unsigned lines_wanted(const SourceTraits *traits, Span line) {
    PlogHeader header;
    if (!traits->console)
        return 1 + npu_event_continues(line);
    if (plog_header_find(line, &header) && (span_is(header.level, "INFO") || span_is(header.level, "DEBUG")))
        return span_is(header.module, "HCCL");
    return 1 + CONSOLE_CONTEXT_LINES;
}

static void note_line_before(TextReader *reader, Span buffer, size_t start, uint64_t offset) {
    size_t at = span_line_start(buffer, start - 1);
    g_array_set_size(reader->file.line_before, 0);
    text_lines_add(reader->file.line_before, (Span){buffer.at + at, start - 1 - at}, offset + at);
}

static void read_buffer(TextReader *reader, Span buffer, uint64_t offset) {
    if (reader->file.traits->console) {
        note_times(reader, buffer, offset);
        note_work(reader, buffer, offset);
    }
    g_autoptr(GArray) offsets = find_keyword_offsets(reader, buffer);
    size_t at = 0;
    EACH_IN_ARRAY (const size_t, place, offsets) {
        if (*place < at)
            continue;
        size_t start = span_line_start(buffer, *place);
        take_due_lines(reader, buffer, at, start, offset);
        Span line = span_until(span_skip(buffer, start), "\n");
        unsigned wanted = lines_wanted(reader->file.traits, line);
        if (wanted > 1 && held_lines_are_empty(reader->held) && start)
            note_line_before(reader, buffer, start, offset);
        reader->context_due = MAX(reader->context_due, wanted);
        take_due_lines(reader, buffer, start, start + 1, offset);
        at = start + line.len + 1;
    }
    take_due_lines(reader, buffer, at, buffer.len, offset);
}

static void read_lines(LineReader *base, Span lines, uint64_t offset) {
    TextReader *reader = (TextReader *)base;
    for (Span line; (line = find_redrawn_line(lines)).at;) {
        size_t before = (size_t)(line.at - lines.at);
        g_autoptr(GString) kept = without_redraws(line);
        read_buffer(reader, (Span){lines.at, before}, offset);
        read_buffer(reader, (Span){kept->str, kept->len}, offset + before);
        lines = span_skip(lines, before + line.len);
        offset += before + line.len;
    }
    read_buffer(reader, lines, offset);
}

static void send_time(TextReader *reader, TimedLine *timed) {
    if (!timed->unsent)
        return;
    timed->unsent = false;
    Fd__Mark mark = FD__MARK__INIT;
    mark.kind = FD__MARK__KIND__ACTIVE;
    mark.has_is_ordinary = mark.is_ordinary = timed == &reader->work;
    Fd__Event event = text_file_event(&reader->file, timed->stamp);
    event.offset = timed->offset;
    emit_fact(reader->file.sink, event, &mark.base);
}

static void flush(LineReader *base, bool finished) {
    TextReader *reader = (TextReader *)base;
    reader->file.ended = finished;
    held_lines_close(reader->held);
    text_file_emit_new_run(&reader->file);
    text_file_end_stall(&reader->file, reader->latest.stamp);
    send_time(reader, &reader->first);
    send_time(reader, &reader->latest);
    if (finished)
        send_time(reader, &reader->work);
}

static void destroy(LineReader *base) {
    TextReader *reader = (TextReader *)base;
    g_ptr_array_unref(reader->scanned);
    held_lines_free(reader->held);
    g_array_unref(reader->file.line_before);
    g_hash_table_unref(reader->file.devices);
    g_free(reader);
}

static const char *custom_time_format(const CatalogConfig *config, const char *file) {
    EACH (const CustomLog, custom, config->custom_logs) {
        g_autofree char *anywhere = g_strconcat("*", custom->glob, NULL);
        if (file && *custom->time_format && fnmatch(anywhere, file, 0) == 0)
            return custom->time_format;
    }
    return NULL;
}

// Collected logs have no known zone. Their printed offsets are then left aside, so that they line up with plog.
static bool uses_zone(const CatalogConfig *config, const LogOrigin *origin) {
    return origin->zone_offset_us || (config->lcne_uses_zone && g_str_equal(origin->source, SOURCE_LCNE)) ||
           (config->mindie_uses_zone && g_str_equal(origin->source, SOURCE_MINDIE));
}

static GPtrArray *sources_to_scan(const TextFile *file) {
    GPtrArray *sources = g_ptr_array_new();
    g_ptr_array_add(sources, (void *)file->origin->source);
    for (const char *const *source = file->traits->also; *source; source++)
        if (!catalog_scan_covers(file->catalog, file->origin->source, *source))
            g_ptr_array_add(sources, (void *)*source);
    return sources;
}

LineReader *text_reader_new(const Catalog *catalog, const LogOrigin *origin, Fold *fold) {
    const CatalogConfig *config = catalog_config(catalog);
    TextReader *reader = g_new0(TextReader, 1);
    reader->base = (LineReader){.read = read_lines, .flush = flush, .destroy = destroy};
    reader->file = (TextFile){.catalog = catalog,
                              .origin = origin,
                              .traits = source_traits(origin->source),
                              .time_format = custom_time_format(config, origin->file),
                              .uses_zone = uses_zone(config, origin),
                              .near_wall_us = origin->near_wall_us,
                              .devices = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    reader->scanned = sources_to_scan(&reader->file);
    reader->held = held_lines_new(&reader->file, fold);
    reader->file.line_before = text_lines_new();
    // Even a console without times shows that a job ran.
    reader->first.unsent = reader->file.traits->console;
    return &reader->base;
}
