#include "agent/parse/text/excerpt.h"

#include <string.h>

#include "common/each.h"
#include "common/source.h"

static const SourceTraits all_traits[] = {
    {SOURCE_CONSOLE, {SOURCE_VLLM, SOURCE_MINDIE}, .console = true, .of_job = true},
    {SOURCE_VLLM, {SOURCE_CONSOLE}, .console = true, .of_job = true},
    {SOURCE_MINDIE, .of_job = true, .inference = true},
    {SOURCE_AMCT, .of_job = true},
    {SOURCE_OS, {SOURCE_DMESG, SOURCE_NPU_HOST}, .kernel = true},
    {SOURCE_DMESG, {SOURCE_OS, SOURCE_NPU_HOST}, .kernel = true},
    {SOURCE_VMCORE, .kernel = true, .dated_by_file = true},
    {SOURCE_NPU_HOST, {SOURCE_OS}, .kernel = true},
    {SOURCE_NPU_OS, .also = {SOURCE_NPU_DEVICE}},
    {SOURCE_NPU_DEVICE, .also = {SOURCE_NPU_OS}},
    {SOURCE_NPU_HISTORY, .dated_by_file = true},
    {SOURCE_LCNE, .also = {SOURCE_LCNE_950}},
};

const SourceTraits *source_traits(const char *source) {
    static const SourceTraits plain = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(all_traits); i++)
        if (g_strcmp0(all_traits[i].source, source) == 0)
            return &all_traits[i];
    return &plain;
}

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

static void add_entries(Excerpt *excerpt, const GArray *lines) {
    EACH_IN_ARRAY (const TextLine, line, lines)
        g_string_append_c(g_string_append(excerpt->text, line->text), '\n');
    const char *at = excerpt->text->str;
    EACH_IN_ARRAY (const TextLine, line, lines) {
        LogEntry entry = {.line = line, .text = {at, strlen(line->text)}, .writer = -1};
        entry.stamp = text_file_stamp(excerpt->file, entry.text);
        if (!excerpt->file->traits->console)
            entry.block = excerpt_open_block(excerpt, -1);
        g_array_append_val(excerpt->entries, entry);
        at += entry.text.len + 1;
    }
}

void error_block_forget_writer(ErrorBlock *block) {
    block->writer = block->pid = block->rank = block->chip = block->die = -1;
    block->world_rank = block->local_rank = -1;
    block->devices = (DeviceIds){-1, -1};
}

ErrorBlock *excerpt_open_block(Excerpt *excerpt, int writer) {
    ErrorBlock *block = g_new0(ErrorBlock, 1);
    error_block_forget_writer(block);
    block->writer = writer;
    g_ptr_array_add(excerpt->blocks, block);
    return block;
}

Excerpt *excerpt_new(TextFile *file, const GArray *lines) {
    Excerpt *excerpt = g_new(Excerpt, 1);
    *excerpt = (Excerpt){.file = file,
                         .text = g_string_new(NULL),
                         .entries = g_array_sized_new(false, false, sizeof(LogEntry), lines->len),
                         .blocks = g_ptr_array_new_with_free_func(g_free)};
    add_entries(excerpt, lines);
    return excerpt;
}

void excerpt_free(Excerpt *excerpt) {
    g_string_free(excerpt->text, true);
    g_array_unref(excerpt->entries);
    g_ptr_array_unref(excerpt->blocks);
    g_free(excerpt);
}

const LogEntry *excerpt_begin(const Excerpt *excerpt) {
    return &g_array_index(excerpt->entries, LogEntry, 0);
}

const LogEntry *excerpt_end(const Excerpt *excerpt) {
    return &g_array_index(excerpt->entries, LogEntry, excerpt->entries->len);
}

// Looks forward: the lines after an error are printed at once, while the line before it may be hours old.
static Stamp next_stamp(const Excerpt *excerpt, const LogEntry *entry) {
    const LogEntry *end = entry + MIN(excerpt_end(excerpt) - entry, STAMP_WITHIN_LINES);
    for (const LogEntry *later = entry; later < end; later++)
        if (later->stamp.wall_us)
            return later->stamp;
    return entry->line->prefix_stamp;
}

Stamp excerpt_stamp(const Excerpt *excerpt, const LogEntry *entry) {
    const TextFile *file = excerpt->file;
    // torch_npu prints whole seconds, which would put its code before the error that it reports.
    if (entry->stamp.wall_us && entry->kind != LINE_TORCH_CODE)
        return entry->stamp;
    if (entry->block->stamp.wall_us)
        return entry->block->stamp;
    if (file->traits->dated_by_file)
        return (Stamp){.wall_us = file->origin->near_wall_us, .has_year = true};
    Stamp prefix = entry->line->prefix_stamp;
    // A time with an offset is a log shipper's, usually in UTC, and the writer's own is better.
    return file->traits->console && (!prefix.wall_us || prefix.has_offset) ? next_stamp(excerpt, entry) : prefix;
}

Fd__Event excerpt_event(const Excerpt *excerpt, const LogEntry *entry) {
    Fd__Event event = text_file_event(excerpt->file, excerpt_stamp(excerpt, entry));
    event.offset = entry->line->offset;
    if (entry->block->pid >= 0)
        event.pid = entry->block->pid;
    if (entry->block->devices.physical >= 0)
        event.device = entry->block->devices.physical;
    return event;
}
