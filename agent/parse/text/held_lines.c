#include "agent/parse/text/held_lines.h"

#include "agent/parse/text/console.h"
#include "agent/parse/text/faults.h"
#include "agent/parse/text/flood.h"
#include "agent/parse/text/job_info.h"
#include "agent/parse/text/stall.h"
#include "common/each.h"

// An excerpt this long is closed at the next traceback, and one of twice the length at any line.
enum { EXCERPT_LINES = 512, EXCERPT_BYTES = 1024 * 1024 };

struct HeldLines {
    TextFile *file;
    Flood *flood;
    GString *text; // NULL while there are no lines
    GArray *lines; // RawLine, which point into `text` only once it has stopped growing
};

HeldLines *held_lines_new(TextFile *file, Fold *fold) {
    HeldLines held = {file, flood_new(file, fold), NULL, g_array_new(false, false, sizeof(RawLine))};
    file->sink = flood_sink(held.flood);
    return g_memdup2(&held, sizeof held);
}

void held_lines_free(HeldLines *held) {
    flood_free(held->flood);
    if (held->text)
        g_string_free(held->text, true);
    g_array_unref(held->lines);
    g_free(held);
}

bool held_lines_are_empty(const HeldLines *held) {
    return !held->text;
}

static bool ends_before(Span line, unsigned lines) {
    return lines >= 2 * EXCERPT_LINES || (lines >= EXCERPT_LINES && span_has(line, "Traceback (most"));
}

void held_lines_add(HeldLines *held, Span line, uint64_t offset) {
    if (held->text && (ends_before(line, held->lines->len) || held->text->len >= EXCERPT_BYTES))
        held_lines_close(held);
    held->text = g_string_append_len(held->text ?: g_string_new(NULL), line.at, (gssize)line.len);
    RawLine raw = {{NULL, line.len}, offset};
    g_array_append_val(held->lines, raw);
}

// Empties `lines` (TextLine).
static void read_excerpt(HeldLines *held, GArray *lines) {
    TextFile *file = held->file;
    if (file->traits->console) {
        console_unwrap(lines);
        console_untangle(lines);
        console_read_launchers(lines);
    }
    g_autoptr(Excerpt) excerpt = excerpt_new(file, lines);
    if (file->traits->console) {
        console_classify(excerpt);
        console_attribute(excerpt);
    }
    flood_note_entries(held->flood, excerpt);
    excerpt_emit_job_info(excerpt);
    excerpt_emit_faults(excerpt);
    if (file->traits->console)
        excerpt_emit_stalls(excerpt);
    g_array_set_size(lines, 0);
    g_array_set_size(file->line_before, 0);
}

// One line of the file can hold many, so they may fill several excerpts.
static void read_lines(HeldLines *held) {
    g_autoptr(GArray) lines = text_lines_new();
    flood_watch(held->flood, held->lines);
    EACH_IN_ARRAY (const RawLine, raw, held->lines) {
        if (ends_before(raw->text, lines->len))
            read_excerpt(held, lines);
        text_lines_add(lines, raw->text, raw->offset);
    }
    if (lines->len)
        read_excerpt(held, lines);
    flood_learn(held->flood);
}

// The last lines of a file, and those after a server's notice or a launcher's banner, say something even as repeats.
static bool may_be_counted(const TextFile *file) {
    return !file->ended && !file->stall.last_us && !file->run.has_banner;
}

void held_lines_close(HeldLines *held) {
    g_autoptr(GString) text = g_steal_pointer(&held->text);
    if (!text)
        return;
    const char *at = text->str;
    EACH_IN_ARRAY (RawLine, raw, held->lines) {
        raw->text.at = at;
        at += raw->text.len;
    }
    unsigned counted = may_be_counted(held->file) ? flood_count(held->flood, held->lines) : 0;
    if (counted) {
        g_array_remove_range(held->lines, 0, counted);
        g_array_set_size(held->file->line_before, 0);
    }
    read_lines(held);
    g_array_set_size(held->lines, 0);
}
