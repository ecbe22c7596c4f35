// Finds out which process and device each line of a console is about.
#include "agent/parse/text/console.h"

#include "agent/parse/text/regex.h"
#include "common/each.h"
#include "common/walltime.h"

// A console shows one node's ranks, restarted a number of times.
enum { REMEMBERED_WRITERS = 4096 };

static Regex stated_writer = {
    .source = "\\[PID: ?(?<pid>\\d+)\\]|\\(PID: ?(?<pid>\\d+), Device: ?(?<logical>-?\\d+), RankID: ?(?<rank>-?\\d+)|"
              "\\bray::\\S+\\(\\) \\(pid=(?<pid>\\d+), ip=(?<host>[\\w.:-]+)",
};
static Regex chip_and_die = {.source = "chipId: ?(?<chip>\\d{1,3}), dieId: ?(?<die>[01])"};
static Regex physical_device = {
    .source = "phy_id\\((?<id>\\d+)|Local information: server [^,]+, device ID (?<id>\\d+)",
};
static Regex logical_device = {
    .source = "\\b(?:device_id|dev_id|deviceId|devId)(?:=|: ?)(?<id>\\d+)|\\(NPU (?<id>\\d+);|, device (?<id>\\d+),",
};
// Python's logging also prints its own failures and carries on.
static Regex shutting_down = {
    .source = "^Exception ignored|^Error in atexit|^KeyboardInterrupt|^SystemExit|/repository_manager/|"
              "multiprocessing/resource_tracker|/logging/__init__\\.py\", line \\d+, in emit",
};

static bool opens_background(const Entry *entry) {
    static Regex helper = {.source = "^(?:Exception in thread|Process [\\w:-]+:$)"};
    return entry->kind == LINE_PLAIN &&
           (regex_occurs(&helper, entry->text) || span_has(entry->text, "Warning: NPU warning"));
}

static int find_id(Regex *regex, Span text) {
    g_autoptr(GMatchInfo) match = regex_find(regex, text);
    return regex_id(match, "id");
}

static void fill(int *unknown, int value) {
    if (*unknown < 0)
        *unknown = value;
}

static Account *latest_account(const Passage *passage, int speaker) {
    for (unsigned i = passage->accounts->len; i-- > 0;) {
        Account *account = passage->accounts->pdata[i];
        if (account->speaker == speaker)
            return account;
    }
    return NULL;
}

// torch_npu prints its last code line past PyTorch's rank prefix, straight after the traceback.
static Account *account_of_bare_code(const Passage *passage, const Entry *entry, int rank) {
    if (entry->kind != LINE_TORCH_CODE || entry->line->pid >= 0 || entry->line->rank >= 0)
        return NULL;
    if (rank >= 0)
        return latest_account(passage, -2 - MIN(rank, G_MAXINT - 2));
    const Entry *before = entry > (const Entry *)(void *)passage->entries->data ? entry - 1 : NULL;
    bool follows = before && before->kind == LINE_EXCEPTION && before->line->rank >= 0 && before->speaker < -1 &&
                   before->line->local_rank == entry->line->local_rank &&
                   g_str_equal(before->line->host, entry->line->host);
    return follows ? before->account : NULL;
}

// Python's logging prints the traceback of an exception under the record, which has the time.
static bool is_error_record(const Entry *entry) {
    return entry->kind == LINE_PLAIN && entry->stamp.wall_us && !entry->mild && span_has(entry->text, "ERROR");
}

// `lead_in` is the speaker's last line that was not blank.
static bool starts_account(const Entry *entry, const Entry *lead_in) {
    static Regex joins_traceback = {.source = "^(?:During handling of|The above exception|Exception ignored|Error in "
                                              "atexit|Exception in thread|Process [\\w:-]+:$)"};
    if (entry->kind == LINE_TRACEBACK || entry->kind == LINE_CRASH)
        return !regex_occurs(&joins_traceback, lead_in->text) && !is_error_record(lead_in) && !lead_in->wraps;
    if (line_shows_progress(entry->kind) || line_shows_progress(lead_in->kind))
        return true;
    if (entry->kind == LINE_PLOG)
        return entry->mild || lead_in->mild || lead_in->kind != LINE_PLOG ||
               entry->stamp.wall_us - lead_in->stamp.wall_us > US_PER_S;
    if (entry->kind != LINE_PLAIN)
        return entry->kind == LINE_EXCEPTION && lead_in->kind == LINE_EXCEPTION && lead_in->account->at_exit;
    return entry->stamp.wall_us || entry->mild || regex_occurs(&shutting_down, entry->text) ||
           opens_background(entry) || (lead_in->account->at_exit && !regex_occurs(&joins_traceback, entry->text));
}

static void learn_writer(Account *account, const Entry *entry, const GMatchInfo *writer) {
    int pid = regex_id(writer, "pid"), logical = regex_id(writer, "logical");
    // A parent that relays its worker's error puts its own pid in the prefix.
    account->pid = pid >= 0 ? pid : account->pid;
    account->devices.logical = logical >= 0 ? logical : account->devices.logical;
    fill(&account->rank, MAX(entry->line->rank, regex_id(writer, "rank")));
    fill(&account->world_rank, entry->line->world_rank >= 0 ? entry->line->world_rank : regex_id(writer, "rank"));
    fill(&account->local_rank, entry->line->local_rank);
    Span host = regex_group(writer, "host");
    account->host = host.at ? host : account->host.len ? account->host : span_of(entry->line->host);
}

static bool relays_ray_task(const Entry *entry) {
    return entry->wraps && span_has(entry->text, "RayTaskError");
}

static Fd__ConsoleLine__Reach reach_shown_by(const Account *account, const Entry *entry, const Entry *lead_in) {
    static Regex top_frame = {.source = ", in (?:<module>|_run_module_as_main|_bootstrap)$"};
    if ((entry->kind == LINE_TRACEBACK && entry->line->is_last_words) ||
        (entry->kind == LINE_TORCH_CODE && span_has(entry->text, "ERR99999")) ||
        (relays_ray_task(entry) && account->reach == FD__CONSOLE_LINE__REACH__TOP_LEVEL))
        return FD__CONSOLE_LINE__REACH__UNCAUGHT;
    // One task's error passes through every task that waited for it.
    if (relays_ray_task(entry) && lead_in)
        return lead_in->account->reach;
    bool is_first_frame = entry->kind == LINE_FRAME && lead_in && lead_in->kind == LINE_TRACEBACK;
    return is_first_frame && regex_occurs(&top_frame, entry->text) ? FD__CONSOLE_LINE__REACH__TOP_LEVEL
                                                                   : FD__CONSOLE_LINE__REACH__CAUGHT;
}

static void learn_exception(Account *account, const Entry *entry, const Entry *lead_in) {
    account->reach = MAX(account->reach, reach_shown_by(account, entry, lead_in));
    if (entry->kind != LINE_EXCEPTION)
        return;
    if (!account->first_exception || (account->first_exception->wraps && !entry->wraps))
        account->first_exception = entry;
    if (!account->last_exception || !entry->wraps)
        account->last_exception = entry;
}

static void learn_details(Account *account, const Entry *entry) {
    account->at_exit |= !line_shows_progress(entry->kind) && regex_occurs(&shutting_down, entry->text);
    account->from_cann |= entry->kind == LINE_CANN_CODE || entry->kind == LINE_TORCH_CODE;
    account->in_background |= opens_background(entry);
    if (entry->stamp.wall_us && (!account->stamp.wall_us || entry->kind == LINE_CANN_CODE))
        account->stamp = entry->stamp;
    if (entry->kind == LINE_FRAME || entry->kind == LINE_HINT || entry->mild || line_shows_progress(entry->kind))
        return;
    fill(&account->devices.physical, find_id(&physical_device, entry->text));
    g_autoptr(GMatchInfo) chip = regex_find(&chip_and_die, entry->text);
    fill(&account->chip, regex_id(chip, "chip"));
    fill(&account->die, regex_id(chip, "die"));
    if (entry->kind != LINE_PLAIN)
        fill(&account->devices.logical, find_id(&logical_device, entry->text));
}

static void assign(Passage *passage, Entry *entry, const Entry *lead_in) {
    g_autoptr(GMatchInfo) writer = regex_find(&stated_writer, entry->text);
    int pid = regex_id(writer, "pid");
    Account *account = account_of_bare_code(passage, entry, regex_id(writer, "rank"));
    if (!account && lead_in && !starts_account(entry, lead_in))
        account = lead_in->account;
    entry->opens_account = !account || (pid >= 0 && account->pid >= 0 && account->pid != pid);
    if (entry->opens_account)
        account = passage_open_account(passage, entry->speaker);
    entry->account = account;
    learn_writer(account, entry, writer);
    learn_exception(account, entry, lead_in);
    learn_details(account, entry);
}

// A chip with two dies is two devices. Die 1 gives such a chip away, and so does a logical id above the chip's number,
// since no logical id exceeds its physical one.
static int device_of_chip(const Account *account) {
    bool has_two_dies = account->die == 1 || (account->die == 0 && account->devices.logical > account->chip);
    return has_two_dies ? 2 * account->chip + account->die : account->chip;
}

// What one account says about a writer's devices holds for its others.
static void share_devices(GHashTable *known, Account *account) {
    int writer = account->pid >= 0 ? account->pid : account->speaker;
    Devices *devices = g_hash_table_lookup(known, GINT_TO_POINTER(writer));
    if (devices) {
        fill(&devices->physical, account->devices.physical);
        fill(&devices->logical, account->devices.logical);
        fill(&account->devices.physical, devices->physical);
        fill(&account->devices.logical, devices->logical);
    } else if (writer != -1 && g_hash_table_size(known) < REMEMBERED_WRITERS) {
        g_hash_table_insert(known, GINT_TO_POINTER(writer), g_memdup2(&account->devices, sizeof(Devices)));
    }
}

static void forget_writer(Account *account) {
    account->speaker = account->pid = account->rank = account->chip = account->die = -1;
    account->world_rank = account->local_rank = -1;
    account->devices = (Devices){-1, -1};
}

void console_attribute(Passage *passage) {
    g_autoptr(GHashTable) last_lines = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (Entry, entry, passage->entries) {
        assign(passage, entry, g_hash_table_lookup(last_lines, GINT_TO_POINTER(entry->speaker)));
        if (entry->kind != LINE_BLANK)
            g_hash_table_insert(last_lines, GINT_TO_POINTER(entry->speaker), entry);
    }
    EACH (Account, account, passage->accounts) {
        fill(&account->devices.physical, device_of_chip(account));
        fill(&account->pid, MAX(account->speaker, -1));
        share_devices(passage->file->devices, account);
    }
    // Again, for the accounts that came before the one that told.
    EACH (Account, account, passage->accounts)
        share_devices(passage->file->devices, account);
    EACH_IN_ARRAY (Entry, entry, passage->entries)
        if (entry->line->many_writers)
            forget_writer(entry->account);
}
