// Finds out which process and device each line of a console is about.
#include "agent/parse/text/console.h"

#include "common/each.h"
#include "common/regex.h"
#include "common/walltime.h"

// A console shows one node's ranks, restarted a number of times.
enum { REMEMBERED_WRITERS = 4096 };

static Regex stated_writer = {
    .source = "\\[PID: ?(?<pid>\\d+)\\]|\\(PID: ?(?<pid>\\d+), Device: ?(?<logical>-?\\d+), RankID: ?(?<rank>-?\\d+)|"
              "\\bray::\\S+\\(\\) \\(pid=(?<pid>\\d+), ip=(?<host>[\\w.:-]+)",
};
static Regex chip_and_die = {.source = "(?i)chip_?Id *[:=] *(?<chip>\\d{1,3}), *die_?Id *[:=] *(?<die>[01])"};
static Regex physical_device = {
    .source = "phy_id\\((?<id>\\d+)|Local information: server [^,]+, device ID (?<id>\\d+)",
};
static Regex logical_device = {
    .source = "\\b(?i:device_?id|dev_?id) *[=:] *(?<id>\\d+)|\\(NPU (?<id>\\d+);|, device (?<id>\\d+),",
};
// Python's logging also prints its own failures and carries on.
static Regex shutting_down = {
    .source = "^Exception ignored|^Error in atexit|^KeyboardInterrupt|^SystemExit|/repository_manager/|"
              "multiprocessing/resource_tracker|/logging/__init__\\.py\", line \\d+, in emit",
};

// The same helpers also report a full disk or a missing right, which has nothing to do with an exit.
static Regex refused_by_system = {.source = "raise error\\[\\[Errno (?:13|24|28|30|122)\\]"};

static bool opens_background(const LogEntry *entry) {
    static Regex helper = {.source = "^(?:Exception in thread|Process [\\w:-]+:$)"};
    return entry->kind == LINE_PLAIN &&
           (regex_occurs(&helper, entry->text) || span_has(entry->text, "Warning: NPU warning"));
}

static int find_id(Regex *regex, Span text) {
    g_autoptr(RegexMatch) match = regex_find(regex, text);
    return regex_id(match, "id");
}

static void fill(int *unknown, int value) {
    if (*unknown < 0)
        *unknown = value;
}

static ErrorBlock *latest_block(const Excerpt *excerpt, int writer) {
    for (unsigned i = excerpt->blocks->len; i-- > 0;) {
        ErrorBlock *block = excerpt->blocks->pdata[i];
        if (block->writer == writer)
            return block;
    }
    return NULL;
}

// torch_npu prints its last code line past PyTorch's rank prefix, straight after the traceback.
static ErrorBlock *block_of_bare_code(const Excerpt *excerpt, const LogEntry *entry, int rank) {
    if (entry->kind != LINE_TORCH_CODE || entry->line->pid >= 0 || entry->line->rank >= 0)
        return NULL;
    if (rank >= 0)
        return latest_block(excerpt, -2 - MIN(rank, G_MAXINT - 2));
    const LogEntry *before = entry > excerpt_begin(excerpt) ? entry - 1 : NULL;
    bool follows = before && before->kind == LINE_EXCEPTION && before->line->rank >= 0 && before->writer < -1 &&
                   before->line->local_rank == entry->line->local_rank &&
                   g_str_equal(before->line->host, entry->line->host);
    return follows ? before->block : NULL;
}

// Python's logging prints the traceback of an exception under the record, which has the time.
static bool is_error_record(const LogEntry *entry) {
    return entry->kind == LINE_PLAIN && entry->stamp.wall_us && !entry->below_error && span_has(entry->text, "ERROR");
}

// `previous` is the writer's last line that was not blank.
static bool starts_block(const LogEntry *entry, const LogEntry *previous) {
    static Regex joins_traceback = {.source = "^(?:During handling of|The above exception|Exception ignored|Error in "
                                              "atexit|Exception in thread|Process [\\w:-]+:$)"};
    if (entry->kind == LINE_TRACEBACK || entry->kind == LINE_CRASH)
        return !regex_occurs(&joins_traceback, previous->text) && !is_error_record(previous) && !previous->wraps;
    if (line_shows_progress(entry->kind) || line_shows_progress(previous->kind))
        return true;
    if (entry->kind == LINE_PLOG)
        return entry->below_error || previous->below_error || previous->kind != LINE_PLOG ||
               entry->stamp.wall_us - previous->stamp.wall_us > US_PER_S;
    if (entry->kind != LINE_PLAIN)
        return entry->kind == LINE_EXCEPTION && previous->kind == LINE_EXCEPTION && previous->block->at_exit;
    return entry->stamp.wall_us || entry->below_error || regex_occurs(&shutting_down, entry->text) ||
           opens_background(entry) || (previous->block->at_exit && !regex_occurs(&joins_traceback, entry->text));
}

static void learn_writer(ErrorBlock *block, const LogEntry *entry, const RegexMatch *stated) {
    int pid = regex_id(stated, "pid"), logical = regex_id(stated, "logical");
    // A parent that relays its worker's error puts its own pid in the prefix.
    block->pid = pid >= 0 ? pid : block->pid;
    block->devices.logical = logical >= 0 ? logical : block->devices.logical;
    fill(&block->rank, MAX(entry->line->rank, regex_id(stated, "rank")));
    fill(&block->world_rank, entry->line->world_rank >= 0 ? entry->line->world_rank : regex_id(stated, "rank"));
    fill(&block->local_rank, entry->line->local_rank);
    Span host = regex_group(stated, "host");
    block->host = host.at ? host : block->host.len ? block->host : span_of(entry->line->host);
}

static bool relays_ray_task(const LogEntry *entry) {
    return entry->wraps && span_has(entry->text, "RayTaskError");
}

static Fd__ConsoleLine__Reach reach_shown_by(const ErrorBlock *block, const LogEntry *entry, const LogEntry *previous) {
    static Regex top_frame = {.source = ", in (?:<module>|_run_module_as_main|_bootstrap)$"};
    if ((entry->kind == LINE_TRACEBACK && entry->line->is_uncaught) ||
        (entry->kind == LINE_TORCH_CODE && span_has(entry->text, "ERR99999")) ||
        (relays_ray_task(entry) && block->reach == FD__CONSOLE_LINE__REACH__TOP_LEVEL))
        return FD__CONSOLE_LINE__REACH__UNCAUGHT;
    // One task's error passes through every task that waited for it.
    if (relays_ray_task(entry) && previous)
        return previous->block->reach;
    bool is_first_frame = entry->kind == LINE_FRAME && previous && previous->kind == LINE_TRACEBACK;
    return is_first_frame && regex_occurs(&top_frame, entry->text) ? FD__CONSOLE_LINE__REACH__TOP_LEVEL
                                                                   : FD__CONSOLE_LINE__REACH__CAUGHT;
}

static void learn_exception(ErrorBlock *block, const LogEntry *entry, const LogEntry *previous) {
    block->reach = MAX(block->reach, reach_shown_by(block, entry, previous));
    if (entry->kind != LINE_EXCEPTION)
        return;
    if (!block->first_exception || (block->first_exception->wraps && !entry->wraps))
        block->first_exception = entry;
    if (!block->last_exception || !entry->wraps)
        block->last_exception = entry;
}

static void learn_details(ErrorBlock *block, const LogEntry *entry) {
    block->at_exit |= !line_shows_progress(entry->kind) && regex_occurs(&shutting_down, entry->text) &&
                      !regex_occurs(&refused_by_system, entry->text);
    block->from_cann |= entry->kind == LINE_CANN_CODE || entry->kind == LINE_TORCH_CODE;
    block->has_frames |= entry->kind == LINE_FRAME;
    block->in_background |= opens_background(entry);
    if (entry->stamp.wall_us && (!block->stamp.wall_us || entry->kind == LINE_CANN_CODE))
        block->stamp = entry->stamp;
    if (entry->kind == LINE_FRAME || entry->kind == LINE_HINT || entry->below_error || line_shows_progress(entry->kind))
        return;
    fill(&block->devices.physical, find_id(&physical_device, entry->text));
    g_autoptr(RegexMatch) chip = regex_find(&chip_and_die, entry->text);
    fill(&block->chip, regex_id(chip, "chip"));
    fill(&block->die, regex_id(chip, "die"));
    if (entry->kind != LINE_PLAIN)
        fill(&block->devices.logical, find_id(&logical_device, entry->text));
}

static void assign(Excerpt *excerpt, LogEntry *entry, const LogEntry *previous) {
    g_autoptr(RegexMatch) stated = regex_find(&stated_writer, entry->text);
    int pid = regex_id(stated, "pid");
    ErrorBlock *block = block_of_bare_code(excerpt, entry, regex_id(stated, "rank"));
    if (!block && previous && !starts_block(entry, previous))
        block = previous->block;
    entry->opens_block = !block || (pid >= 0 && block->pid >= 0 && block->pid != pid);
    if (entry->opens_block)
        block = excerpt_open_block(excerpt, entry->writer);
    entry->block = block;
    learn_writer(block, entry, stated);
    learn_exception(block, entry, previous);
    learn_details(block, entry);
}

// A chip with two dies is two devices. Die 1 shows such a chip, and so does a logical id above the chip's number,
// since no logical id exceeds its physical one.
static int device_of_chip(const ErrorBlock *block) {
    bool has_two_dies = block->die == 1 || (block->die == 0 && block->devices.logical > block->chip);
    return has_two_dies ? 2 * block->chip + block->die : block->chip;
}

// What one block says about a writer's devices holds for its others.
static void share_devices(GHashTable *known, ErrorBlock *block) {
    int writer = block->pid >= 0 ? block->pid : block->writer;
    DeviceIds *devices = g_hash_table_lookup(known, GINT_TO_POINTER(writer));
    if (devices) {
        fill(&devices->physical, block->devices.physical);
        fill(&devices->logical, block->devices.logical);
        fill(&block->devices.physical, devices->physical);
        fill(&block->devices.logical, devices->logical);
    } else if (writer != -1 && g_hash_table_size(known) < REMEMBERED_WRITERS) {
        g_hash_table_insert(known, GINT_TO_POINTER(writer), g_memdup2(&block->devices, sizeof(DeviceIds)));
    }
}

static void share_among(const Excerpt *excerpt, unsigned from, unsigned until) {
    for (unsigned i = from; i < until; i++) {
        ErrorBlock *block = excerpt->blocks->pdata[i];
        fill(&block->devices.physical, device_of_chip(block));
        fill(&block->pid, MAX(block->writer, -1));
        share_devices(excerpt->file->devices, block);
    }
    // Again, for the blocks above the one that named the devices.
    for (unsigned i = from; i < until; i++)
        share_devices(excerpt->file->devices, excerpt->blocks->pdata[i]);
}

void console_attribute(Excerpt *excerpt) {
    g_autoptr(GHashTable) last_lines = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries) {
        assign(excerpt, entry, g_hash_table_lookup(last_lines, GINT_TO_POINTER(entry->writer)));
        if (entry->kind != LINE_BLANK)
            g_hash_table_insert(last_lines, GINT_TO_POINTER(entry->writer), entry);
    }
    // A writer of a later run may have the same number, and another device.
    unsigned from = 0, opened = 0;
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries) {
        opened += entry->opens_block;
        if (!span_has(entry->text, "ChildFailedError"))
            continue;
        share_among(excerpt, from, opened);
        g_hash_table_remove_all(excerpt->file->devices);
        from = opened;
    }
    share_among(excerpt, from, excerpt->blocks->len);
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries)
        if (entry->line->many_writers)
            error_block_forget_writer(entry->block);
}
