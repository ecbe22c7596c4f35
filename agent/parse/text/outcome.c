// Separates the errors that a job survived from those that ended it, by what it printed next.
// A live agent sees only what was written by its next flush, so it may list an error that `fdctl diag` leaves out.
#include "agent/parse/text/console.h"

#include "common/each.h"
#include "common/keywords.h"
#include "common/regex.h"
#include "common/walltime.h"

// Another rank may still print one step after the failure.
enum { STEPS_TO_SURVIVE = 2, RECORDS_TO_SURVIVE = 5, SIGNS_TO_SURVIVE = 2 };

// A program that gives up logs its last records within this time.
#define LONGEST_EXIT_US (30 * US_PER_S)

static Regex shell_prompt = {.source = "^.{1,60}@.{1,200}[$#](?: |$)"};
static Regex bad_heap = {.source = "^(?:double free|corrupted (?:size|double)|(?:free|malloc|munmap_chunk)\\(\\): )"};
static Regex progress_bar = {.source =
                                 "\\d%\\|[^|]*\\| *(?<done>\\d+)/(?<total>\\d+) \\[|(?<![\\w/])(?<done>\\d+)it \\["};

#define WORK "(?i)\\b(?:training|fine-?tuning|evaluation|inference|benchmark|conversion|epochs) (?:is |has )?"
#define CHINESE_WORK "(?:训练|微调|推理|评估|评测|转换)(?:任务)?(?:已经|已|全部|正常|成功)?"
#define WENT_WELL "\\b(?!.*(?:fail|code:? [1-9]))"

// In order of precedence. `keyword` is a quick test that spares most lines the regex.
static struct {
    LineKind kind;
    const char *keyword;
    Regex *regex;
} const progress[] = {
    {LINE_ENDING, "omplete", &(Regex){.source = WORK "completed?" WENT_WELL}},
    {LINE_ENDING, "inished", &(Regex){.source = WORK "finished" WENT_WELL}},
    {LINE_ENDING, " done", &(Regex){.source = WORK "done" WENT_WELL}},
    {LINE_ENDING, "Training Over", NULL},
    {LINE_ENDING, "Training Progress: 100%", NULL},
    {LINE_ENDING, "{'train_runtime':", NULL},
    {LINE_ENDING, "* train metrics *", NULL},
    {LINE_ENDING, "Final validation metrics", NULL},
    {LINE_ENDING, "`Trainer.fit` stopped", NULL},
    {LINE_ENDING, " exits successfully", NULL},
    {LINE_ENDING, "Processed prompts: 100%", NULL},
    {LINE_ENDING, "Shutting down FastAPI HTTP server", NULL},
    {LINE_ENDING, "uccessfully",
     &(Regex){.source = "(?i)\\b(?:job|run|script|program|task|tests?) (?:has )?(?:finished|completed) successfully"}},
    {LINE_ENDING, "完成", &(Regex){.source = CHINESE_WORK "完成"}},
    {LINE_ENDING, "结束", &(Regex){.source = CHINESE_WORK "结束"}},
    {LINE_READY, "Application startup complete", NULL},
    {LINE_READY, "Daemon start success", NULL},
    {LINE_READY, "The server is fired up", NULL},
    {LINE_ANSWER, "\"POST /", &(Regex){.source = "\" 200\\b"}},
    {LINE_STEP, "oss", &(Regex){.source = "[Ll](?<![a-z][l])oss['\"]?(?: is|:|=| ) ?\\[?'?-?\\d"}},
    {LINE_STEP, "generation throughput: ", &(Regex){.source = "generation throughput: (?!0\\.0 )\\d"}},
    {LINE_STEP, "Decode batch", NULL},
    {LINE_STEP, "step:", &(Regex){.source = "(?<!\\S)step:\\d+ - "}},
    {LINE_STEP, "损失", &(Regex){.source = "损失(?:值)?(?:为|：|:|=| ) ?-?\\d"}},
    {LINE_STEP, "第", &(Regex){.source = "第 ?\\d+(?:/\\d+)? ?(?:步|轮|次迭代|个批次)"}},
    {LINE_STEP, "100%|", &(Regex){.source = "^(?:Epoch|Train|Eval)"}},
};

static bool mentions_error(Span text) {
    static Regex trouble = {
        .source = "(?:rror|RROR)(?!_|s?['\"]?[:=] ?\\d)|(?:[:=]|is) ?'?(?:nan|NaN)\\b|失败|错误|异常|出错"};
    return regex_occurs(&trouble, text);
}

static void *compile_progress_keywords(G_GNUC_UNUSED void *unused) {
    const char *words[G_N_ELEMENTS(progress)];
    for (size_t i = 0; i < G_N_ELEMENTS(progress); i++)
        words[i] = progress[i].keyword;
    return keywords_new(words, G_N_ELEMENTS(words), KEYWORDS_EXACT, NULL);
}

LineKind console_progress_kind(Span text) {
    static GOnce keywords = G_ONCE_INIT;
    uint64_t present = keywords_present(g_once(&keywords, compile_progress_keywords, NULL), text);
    for (size_t i = 0; present >> i; i++)
        if (present >> i & 1 && (!progress[i].regex || regex_occurs(progress[i].regex, text)))
            return mentions_error(text) ? LINE_PLAIN : progress[i].kind;
    return LINE_PLAIN;
}

// The blocks (a set) whose traceback goes through the code that a program runs on its way out.
static GHashTable *find_clean_ups(const Excerpt *excerpt) {
    static Regex clean_up = {.source = ", in "
                                       "_*(?:del__|destroy(?:_process_group)?|(?:npu_)?shutdown|finali[sz]e|clean_?up|"
                                       "teardown|exitfunc|exit_function|rmtree\\w*)$"};
    GHashTable *blocks = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries)
        if (entry->kind == LINE_FRAME && regex_occurs(&clean_up, entry->text))
            g_hash_table_add(blocks, entry->block);
    return blocks;
}

// The last line in which a launcher or a shell says that a process failed, or NULL.
static const LogEntry *last_report_of_failure(const Excerpt *excerpt) {
    const LogEntry *last = NULL;
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries)
        if (entry->line->exit_code || (entry->names_no_cause && entry->impact == IMPACT_FATAL))
            last = entry;
    return last;
}

// Whether a program that has done its work may print this as it leaves.
static bool may_come_of_exit(const LogEntry *entry, GHashTable *clean_ups) {
    const ErrorBlock *block = entry->block;
    bool raised_nothing = !block->first_exception && (block->from_cann || entry->kind == LINE_PLOG);
    return !entry->is_of_device && !entry->is_wait && block->reach != FD__CONSOLE_LINE__REACH__UNCAUGHT &&
           (regex_occurs(&bad_heap, entry->text) ||
            (!block->has_known_cause && (raised_nothing || g_hash_table_contains(clean_ups, block))));
}

// When the work is done, helper threads, CANN and the watchers of child processes complain about the exit.
static void mark_teardown(Excerpt *excerpt) {
    static Regex other_end_gone = {.source = "^(?:EOFError|BrokenPipeError|Connection\\w+Error|[\\w.]*DistNetworkError|"
                                             "OSError: \\[Errno (?:9|16|39)\\])"};
    static Regex one_phase = {.source = "(?i)conversion|evaluation|benchmark|prompts|转换|评估|评测"};
    static Regex about_results = {.source = "(?i)\\b(?:sav(?:e|ing)|checkpoint|writ(?:e|ing))\\b|保存"};
    TextFile *file = excerpt->file;
    g_autoptr(GHashTable) clean_ups = find_clean_ups(excerpt);
    const LogEntry *failure = last_report_of_failure(excerpt);
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries) {
        if (line_shows_progress(entry->kind) || span_has(entry->text, "%|"))
            file->work_done = entry->kind == LINE_ENDING || (file->work_done && span_has(entry->text, "100%|"));
        if (entry->kind == LINE_ENDING)
            file->job_done = !regex_occurs(&one_phase, entry->text);
        bool is_plain_error = entry->names_no_cause && !regex_occurs(&about_results, entry->text) &&
                              (entry->impact != IMPACT_FATAL || span_has(entry->text, "shutting down"));
        bool is_cut_off = entry->kind == LINE_EXCEPTION && regex_occurs(&other_end_gone, entry->text);
        bool in_background = entry->block->in_background;
        entry->outlived = file->work_done ? in_background || is_plain_error || is_cut_off ||
                                                (file->job_done && (!failure || failure < entry) &&
                                                 may_come_of_exit(entry, clean_ups))
                                          : in_background && is_cut_off;
    }
}

// A process that exits on an exception often crashes in its destructors, or hangs and is killed.
static void mark_crash_after_exception(Excerpt *excerpt) {
    static Regex crash = {.source = "^(?:\\S+: line \\d+: +\\d+ )?(?:Segmentation fault|Killed)"};
    bool raised = false;
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries) {
        if (line_shows_progress(entry->kind) || entry->kind == LINE_CRASH)
            raised = false;
        else if (entry->kind == LINE_EXCEPTION && !entry->ends_crash && !entry->block->in_background)
            raised |= !entry->outlived && (entry->impact == IMPACT_SURVIVABLE || entry->impact == IMPACT_SERIOUS);
        else if (raised && entry->kind == LINE_PLAIN &&
                 (regex_occurs(&crash, entry->text) || regex_occurs(&bad_heap, entry->text)))
            entry->outlived = true;
    }
}

// After a retried allocation, torch_npu prints that the errors just above can be ignored.
static void mark_withdrawn(Excerpt *excerpt) {
    const ErrorBlock *withdrawn = NULL;
    for (unsigned i = excerpt->entries->len; i-- > 0;) {
        LogEntry *entry = &g_array_index(excerpt->entries, LogEntry, i);
        if (span_has(entry->text, "log can be ignored"))
            withdrawn = entry->block;
        entry->outlived |= entry->kind == LINE_PLOG && entry->block == withdrawn;
    }
}

// What the job printed between a line and the next sign of its death.
typedef struct {
    int steps, answers;
    bool ended;
    Stamp latest;
    struct {
        int64_t done, total;
    } bar; // the nearest progress bar
    bool bar_is_full;
    // Output of no known form: records below error level, steps and Chinese text, and any that speaks of trouble or of
    // stopping.
    int records;
    int64_t first_record_us, last_record_us;
    int signs_of_life;
    bool has_trouble;
} LaterProgress;

static bool has_chinese(Span text) {
    static Regex character = {.source = "[\\xe4-\\xe9][\\x80-\\xbf]{2}"};
    return regex_occurs(&character, text);
}

// A bar is drawn once more when a failure closes it, so only one that moves shows a step. The lines come last first.
static void add_bar(LaterProgress *later, Span line, const RegexMatch *bar) {
    static Regex loads = {.source = "(?i)load|fetch|captur|convert"};
    int64_t done = span_int(regex_group(bar, "done"), 0), total = span_int(regex_group(bar, "total"), 0);
    // Workers load by themselves, and go on with that when one of them has failed.
    if (total == later->bar.total && done < later->bar.done && !(later->has_trouble && regex_occurs(&loads, line)))
        later->steps += (int)MIN(later->bar.done - done, STEPS_TO_SURVIVE);
    later->bar.done = done;
    later->bar.total = total;
    later->bar_is_full |= total && done == total;
}

static bool speaks_of_trouble(Span text) {
    static Regex trouble = {
        .source = "(?i)shut|exit|clean|terminat|destroy|kill|abort|(?<!early )stop|clos|fail|error|exception|signal|"
                  "退出|失败|错误|异常|出错|终止|中止|中断|清理|关闭|停止|崩溃|放弃|超时|无法|不能|不存在|不足|"
                  "未找到|找不到|缺少|请(?:检查|确认|查看|联系)"};
    return regex_occurs(&trouble, text);
}

static void add_other_output(LaterProgress *later, const LogEntry *entry) {
    static Regex goes_on = {.source = "跳过|忽略|重试|(?<!无法)(?<!不能)继续"};
    static Regex at_work = {.source = "正在|开始|成功|完成|已保存|进度"};
    bool may_be_bar = span_has(entry->text, "%|") || span_has(entry->text, "it [");
    g_autoptr(RegexMatch) bar = may_be_bar ? regex_find(&progress_bar, entry->text) : NULL;
    if (bar) {
        add_bar(later, entry->text, bar);
    } else if ((entry->kind == LINE_PLAIN || line_shows_progress(entry->kind)) &&
               !regex_occurs(&shell_prompt, entry->text)) {
        // Trouble that comes only after the job has carried on is another matter.
        bool carries_on = entry->kind == LINE_STEP || regex_occurs(&goes_on, entry->text);
        later->has_trouble = !carries_on && (later->has_trouble || speaks_of_trouble(entry->text));
        later->signs_of_life += carries_on ? 1 + (entry->kind != LINE_STEP)
                                           : has_chinese(entry->text) * (1 + regex_occurs(&at_work, entry->text));
        int64_t wall_us = entry->stamp.wall_us ?: entry->line->prefix_stamp.wall_us;
        if (!entry->below_error || !wall_us || span_has(entry->text, "arning") || span_has(entry->text, "WARN"))
            return;
        later->last_record_us = later->records++ ? later->last_record_us : wall_us;
        later->first_record_us = wall_us;
    }
}

// A traceback that starts inside a function was printed by code that had caught it. That code may still have given up,
// but then it says little more, or says so.
static bool went_on_after_catching(const LaterProgress *later, const LogEntry *entry) {
    const ErrorBlock *block = entry->block;
    if (!block->has_frames || block->reach != FD__CONSOLE_LINE__REACH__CAUGHT || block->from_cann ||
        later->has_trouble || (entry->impact == IMPACT_SERIOUS && later->signs_of_life < SIGNS_TO_SURVIVE))
        return false;
    // Chinese text may also be the rest of the exception's message.
    bool has_other_text =
        later->signs_of_life >= SIGNS_TO_SURVIVE && block->last_exception && !has_chinese(block->last_exception->text);
    return later->bar_is_full || has_other_text ||
           (later->records >= RECORDS_TO_SURVIVE && later->last_record_us - later->first_record_us >= LONGEST_EXIT_US);
}

static void add_progress(LaterProgress *later, const LogEntry *entry) {
    later->steps += entry->kind == LINE_READY ? STEPS_TO_SURVIVE : entry->kind == LINE_STEP;
    later->answers += entry->kind == LINE_ANSWER;
    // A server also shuts down when its engine has died, and "结束" says no more than that it is over.
    later->ended |=
        entry->kind == LINE_ENDING && !span_has(entry->text, "Shutting down") && !span_has(entry->text, "结束");
    later->latest = later->latest.wall_us ? later->latest : entry->stamp;
}

static bool outlives(const LaterProgress *later, const LogEntry *entry) {
    const ErrorBlock *block = entry->block;
    if (block->reach == FD__CONSOLE_LINE__REACH__UNCAUGHT)
        return false;
    // Logs that were joined into one file are not in order of time.
    if (later->latest.wall_us && later->latest.has_year == block->stamp.has_year &&
        later->latest.wall_us < block->stamp.wall_us)
        return false;
    // A start script may print that the work is done even after a failure, so that alone excuses no exception or known
    // cause.
    if (later->ended &&
        (block->in_background || (!block->first_exception && (!block->has_known_cause || entry->below_error))))
        return true;
    // A server whose engine is dead may still answer with status 200.
    bool is_serious = entry->impact == IMPACT_SERIOUS || block->from_cann;
    return went_on_after_catching(later, entry) ||
           later->steps + later->ended + (is_serious ? 0 : later->answers) >= STEPS_TO_SURVIVE;
}

void console_mark_outlived(Excerpt *excerpt) {
    mark_teardown(excerpt);
    mark_withdrawn(excerpt);
    LaterProgress later = {0};
    // Before a death that no later error explains, progress is just what other ranks had left in their buffers.
    bool dies = false, explained = false;
    for (unsigned i = excerpt->entries->len; i-- > 0;) {
        LogEntry *entry = &g_array_index(excerpt->entries, LogEntry, i);
        if (entry->outlived)
            continue;
        if (entry->impact == IMPACT_FATAL) {
            later = (LaterProgress){.has_trouble = true};
            dies = true;
        } else if (entry->impact != IMPACT_NONE) {
            entry->outlived = outlives(&later, entry);
        } else if (explained || !dies) {
            if (line_shows_progress(entry->kind))
                add_progress(&later, entry);
            add_other_output(&later, entry);
        }
        explained |= entry->explains;
    }
    mark_crash_after_exception(excerpt);
}

// CANN puts notices between the errors of one failure, and a program may sum it up without a level.
static bool is_part_of_failure(const LogEntry *later, const LogEntry *end) {
    static Regex last_words = {.source = "(?i)\\bfail(?:ed|ure)\\b|失败|^\\W{0,3}$"};
    if (later->kind == LINE_PLOG && later->below_error)
        return later + 1 < end && later[1].kind == LINE_PLOG &&
               later[1].stamp.wall_us - later->stamp.wall_us < US_PER_S && !later[1].below_error;
    if (later->below_error || line_shows_progress(later->kind) || span_has(later->text, "%|"))
        return false;
    return later->kind != LINE_PLAIN || later->names_no_cause || regex_occurs(&last_words, later->text) ||
           regex_occurs(&shell_prompt, later->text);
}

void console_mark_last_errors(Excerpt *excerpt) {
    for (unsigned i = excerpt->file->ended ? excerpt->entries->len : 0; i-- > 0;) {
        LogEntry *entry = &g_array_index(excerpt->entries, LogEntry, i);
        entry->ends_file = true;
        if (!is_part_of_failure(entry, excerpt_end(excerpt)))
            break;
    }
}
