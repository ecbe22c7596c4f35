#include "agent/parse/text/passage.h"

#include <string.h>

#include "agent/parse/text/console.h"
#include "common/each.h"

// A line further away than this says little about when another was printed.
enum { STAMP_WITHIN_LINES = 40 };

Stamp text_file_stamp(TextFile *file, Span text) {
    Stamp stamp = file->time_format ? stamp_find_custom(text, file->time_format) : stamp_find(text);
    if (stamp.wall_us && stamp.has_year)
        file->near_wall_us = stamp.wall_us;
    return stamp;
}

Fd__Event text_file_event(const TextFile *file, Stamp stamp) {
    Fd__Event event = log_origin_event(file->origin, stamp_wall_us(stamp, file->near_wall_us));
    if (stamp.has_offset && file->uses_zone)
        event.time_us = event.wall_us - stamp.offset_us;
    return event;
}

static void add_entries(Passage *passage, const GArray *lines) {
    EACH_IN_ARRAY (const TextLine, line, lines)
        g_string_append_c(g_string_append(passage->text, line->text), '\n');
    const char *at = passage->text->str;
    EACH_IN_ARRAY (const TextLine, line, lines) {
        Entry entry = {.line = line, .text = {at, strlen(line->text)}, .speaker = -1};
        entry.stamp = text_file_stamp(passage->file, entry.text);
        g_array_append_val(passage->entries, entry);
        at += entry.text.len + 1;
    }
}

Account *passage_open_account(Passage *passage, int speaker) {
    Account *account = g_new(Account, 1);
    *account = (Account){.speaker = speaker,
                         .pid = -1,
                         .rank = -1,
                         .world_rank = -1,
                         .local_rank = -1,
                         .devices = {-1, -1},
                         .chip = -1,
                         .die = -1};
    g_ptr_array_add(passage->accounts, account);
    return account;
}

Passage *passage_new(TextFile *file, const GArray *lines) {
    Passage *passage = g_new(Passage, 1);
    *passage = (Passage){.file = file,
                         .text = g_string_new(NULL),
                         .entries = g_array_sized_new(false, false, sizeof(Entry), lines->len),
                         .accounts = g_ptr_array_new_with_free_func(g_free)};
    add_entries(passage, lines);
    if (file->dialect->console) {
        console_classify(passage);
        console_attribute(passage);
        return passage;
    }
    EACH_IN_ARRAY (Entry, entry, passage->entries)
        entry->account = passage_open_account(passage, -1);
    return passage;
}

void passage_free(Passage *passage) {
    g_string_free(passage->text, true);
    g_array_unref(passage->entries);
    g_ptr_array_unref(passage->accounts);
    g_free(passage);
}

const Entry *passage_end(const Passage *passage) {
    return &g_array_index(passage->entries, Entry, passage->entries->len);
}

// What follows an error comes at once, while the line before it may be hours old.
static Stamp next_stamp(const Passage *passage, const Entry *entry) {
    const Entry *end = entry + MIN(passage_end(passage) - entry, STAMP_WITHIN_LINES);
    for (const Entry *later = entry; later < end; later++)
        if (later->stamp.wall_us)
            return later->stamp;
    return entry->line->prefix_stamp;
}

Stamp passage_stamp(const Passage *passage, const Entry *entry) {
    const TextFile *file = passage->file;
    // torch_npu prints whole seconds, which would put its code before the error that it reports.
    if (entry->stamp.wall_us && entry->kind != LINE_TORCH_CODE)
        return entry->stamp;
    if (entry->account->stamp.wall_us)
        return entry->account->stamp;
    if (file->dialect->dated_by_file)
        return (Stamp){.wall_us = file->origin->near_wall_us, .has_year = true};
    Stamp prefix = entry->line->prefix_stamp;
    // A time with an offset is a log shipper's, usually in UTC, and the writer's own is better.
    return file->dialect->console && (!prefix.wall_us || prefix.has_offset) ? next_stamp(passage, entry) : prefix;
}

Fd__Event passage_event(const Passage *passage, const Entry *entry) {
    Fd__Event event = text_file_event(passage->file, passage_stamp(passage, entry));
    event.offset = entry->line->offset;
    if (entry->account->pid >= 0)
        event.pid = entry->account->pid;
    if (entry->account->devices.physical >= 0)
        event.device = entry->account->devices.physical;
    return event;
}
