#include "agent/parse/progress/step_line.h"

#include "common/regex.h"
#include "common/walltime.h"

#define NUMBER "\\d+(?:\\.\\d+)?"
// After a colour code, or after anything that cannot be part of a name.
#define WORD_START "(?:(?<=\\dm)|(?<![\\w/.-]))"
#define STEP_AND_TOTAL "(?<step>\\d{1,12})(?: */ *(?<total>\\d{1,12}))?"

enum { LABEL_BYTES = 48 };

// The first row that fits decides. `keyword` spares most lines the regex.
static const struct {
    Fd__Progress__Source source;
    const char *keyword;
    Regex *regex;
} forms[] = {
    // Megatron and MindSpeed.
    {FD__PROGRESS__SOURCE__FRAMEWORK, "consumed samples",
     &(Regex){.source = "iteration +" STEP_AND_TOTAL " \\|(?:.*per iteration \\(ms\\): (?<ms>" NUMBER "))?"
                        "(?:.*global batch size: +(?<batch>\\d+))?"}},
    // mindformers.
    {FD__PROGRESS__SOURCE__FRAMEWORK, "step:[",
     &(Regex){.source = "step:\\[ *" STEP_AND_TOTAL "\\](?:.*per_step_time: +(?<ms>" NUMBER ")ms)?"}},
    // DeepSpeed.
    {FD__PROGRESS__SOURCE__FRAMEWORK, ", skipped=", &(Regex){.source = "step=(?<step>\\d{1,12}), skipped="}},
    // verl.
    {FD__PROGRESS__SOURCE__FRAMEWORK, "step:",
     &(Regex){.source =
                  WORD_START "step:(?<step>\\d{1,12}) - (?:.*timing_s/step:(?:np\\.float\\d+\\()?(?<s>" NUMBER "))?"}},
    // tqdm, with a total and without.
    {FD__PROGRESS__SOURCE__BAR, "%|",
     &(Regex){.source = "^(?<label>.{0,400}?)\\d{1,3}%\\|[^|]*+\\| *+" STEP_AND_TOTAL " \\["}},
    {FD__PROGRESS__SOURCE__BAR, "it [", &(Regex){.source = "^(?<label>.{0,400}?)(?<![\\w/])(?<step>\\d{1,12})it \\["}},
    // ms-swift.
    {FD__PROGRESS__SOURCE__PLAIN, "global_step/max_steps", &(Regex){.source = "max_steps': '" STEP_AND_TOTAL}},
    // Any other, but not a heading such as "Step 2: build the model".
    {FD__PROGRESS__SOURCE__PLAIN, "",
     &(Regex){.source = "^(?<label>.{0,400}?)" WORD_START
                        "(?:(?:[Gg]lobal|[Tt]rain)[_/])?(?:[Ss]tep|STEP|[Ii]ter(?:ation)?)['\"]?"
                        "(?: *+[:=#] *+| ++)\\[? *+(?>" STEP_AND_TOTAL ")(?![\\w%]|\\.\\d|[:.] (?!.*oss)\\D++$)"}},
};

static double number_of(Span text) {
    char digits[32];
    g_snprintf(digits, sizeof digits, "%.*s", (int)text.len, text.at ?: "");
    return MIN(g_ascii_strtod(digits, NULL), 1e9);
}

// Of the words just before the counter. Times, ranks and epochs are digits, and so make no difference.
static uint32_t series_of(size_t form, Span label, int64_t total) {
    uint32_t hash = (uint32_t)form * 7919 + (uint32_t)total;
    label = span_skip(label, label.len > LABEL_BYTES ? label.len - LABEL_BYTES : 0);
    size_t start = label.len;
    for (unsigned words = 0; start > 0 && words < 2; start--)
        words += g_ascii_isalpha(label.at[start - 1]) && (start == 1 || !g_ascii_isalpha(label.at[start - 2]));
    for (size_t i = start; i < label.len; i++)
        hash = g_ascii_isalpha(label.at[i]) ? hash * 33 + (uint32_t)label.at[i] : hash;
    return hash ?: 1;
}

static bool is_side_work(Span label) {
    static Regex side = {
        .source = "(?i)eval|valid|(?<![a-z])(?:val|test(?:ing)?|map|filter)(?![a-z])|predict|load|fetch|"
                  "sav(?:e|ing)|checkpoint|tokeni|generat|prompts|captur|convert|resolv|warm|retry|resum|continuing"};
    // A logger's prefix may name any file.
    const char *prefix_end = label.len ? memrchr(label.at, ']', label.len) : NULL;
    return regex_occurs(&side, prefix_end ? span_skip(label, (size_t)(prefix_end - label.at)) : label);
}

// A container's log may hold several drawings of a bar in one line, with their carriage returns escaped.
static Span last_drawing(Span line, const char *keyword) {
    const char *bar = g_strrstr_len(line.at, (gssize)line.len, keyword);
    const char *before = bar ? g_strrstr_len(line.at, bar - line.at, "\\r") : NULL;
    return before ? span_skip(line, (size_t)(before + 2 - line.at)) : line;
}

static void read_counter(Span line, StepLine *read) {
    for (size_t form = 0; form < G_N_ELEMENTS(forms); form++) {
        const char *keyword = forms[form].keyword;
        if (*keyword && !span_has(line, keyword))
            continue;
        bool is_bar = forms[form].source == FD__PROGRESS__SOURCE__BAR;
        g_autoptr(RegexMatch) match = regex_find(forms[form].regex, is_bar ? last_drawing(line, keyword) : line);
        if (!match)
            continue;
        Span label = regex_group(match, "label");
        read->has_counter = true;
        read->source = is_side_work(label) ? FD__PROGRESS__SOURCE__SIDE_WORK : forms[form].source;
        read->step = span_int(regex_group(match, "step"), -1);
        read->total = span_int(regex_group(match, "total"), -1);
        // A plain line may have any text before its counter.
        read->series = series_of(form, is_bar ? label : SPAN_NONE, read->total) +
                       2 * (read->source == FD__PROGRESS__SOURCE__SIDE_WORK);
        read->step_us =
            (int64_t)(number_of(regex_group(match, "ms")) * 1000 + number_of(regex_group(match, "s")) * US_PER_S);
        read->batch_size = span_int(regex_group(match, "batch"), 0);
        return;
    }
}

// vLLM prints its line every ten seconds while it has requests, and once more after the last.
static bool read_server(Span line, StepLine *read) {
    static Regex vllm = {.source = "prompt throughput: (?<prompt>" NUMBER
                                   ") .{0,40}generation throughput: (?<generation>" NUMBER
                                   ") .{0,200}Running: (?<running>\\d+) reqs(?:, Waiting: (?<waiting>\\d+))?"};
    g_autoptr(RegexMatch) match = span_has(line, "generation throughput: ") ? regex_find(&vllm, line) : NULL;
    if (!match)
        return false;
    read->is_idle = !number_of(regex_group(match, "running")) && !number_of(regex_group(match, "waiting"));
    read->has_counter =
        read->is_idle || number_of(regex_group(match, "prompt")) || number_of(regex_group(match, "generation"));
    read->source = FD__PROGRESS__SOURCE__SERVER;
    read->series = 1;
    return true;
}

// The first loss of a line decides. Megatron leaves out a loss that is not finite, and counts those steps.
static LossState loss_of(Span line) {
    static Regex loss = {.source = "[Ll](?<![a-z]l|[Bb]est[_ ].|[Mm]in[_ ].|val[_ ].)oss['\"]?(?: is|:|=| ) *+[\\['(]?"
                                   "(?:tensor\\()?-?(?:\\d|(?<bad>(?i:nan|inf)\\b))"};
    static Regex counted = {.source = "number of nan iterations: +[1-9]"};
    g_autoptr(RegexMatch) match = span_has(line, "oss") ? regex_find(&loss, line) : NULL;
    if (match)
        return regex_group(match, "bad").at ? LOSS_NOT_FINITE : LOSS_FINITE;
    return span_has(line, "nan iterations") && regex_occurs(&counted, line) ? LOSS_NOT_FINITE : LOSS_UNSTATED;
}

static void read_announcement(Span line, StepLine *read) {
    static Regex words = {
        .source = "(?i)\\b(?:(?<checkpoint>(?:saving|writing) (?:\\w+ ){0,2}checkpoint)|"
                  "(?<evaluation>evaluating|validating|(?:running|start(?:ing)?) (?:evaluation|validation))|"
                  "saved (?:\\w+ ){0,2}checkpoint|checkpoint (?:was )?saved)"};
    bool may_fit = span_has(line, "heckpoint") || span_has(line, "valuat") || span_has(line, "alidat");
    g_autoptr(RegexMatch) match = may_fit ? regex_find(&words, line) : NULL;
    read->has_announcement = match != NULL;
    read->announced = regex_group(match, "checkpoint").at   ? FD__ANNOUNCED__CHECKPOINT
                      : regex_group(match, "evaluation").at ? FD__ANNOUNCED__EVALUATION
                                                            : FD__ANNOUNCED__NOTHING;
}

StepLine step_line_read(Span line) {
    StepLine read = {.step = -1, .total = -1};
    // CANN's own lines, which a rank may print, count the steps of an algorithm.
    bool is_plog = span_starts(line, "[") && span_has(span_until(span_after(line, "] "), " "), "):20");
    // A server may log its users' prompts, which say anything.
    if (is_plog || span_has(line, "Received request ") || read_server(line, &read))
        return read;
    read_announcement(line, &read);
    read_counter(line, &read);
    if (read.has_announcement && (read.source == FD__PROGRESS__SOURCE__PLAIN || read.total < 0))
        read.has_counter = false;
    read.loss = read.has_counter && read.source == FD__PROGRESS__SOURCE__SIDE_WORK ? LOSS_UNSTATED : loss_of(line);
    return read;
}

bool step_line_is_whole_bar(Span line) {
    line = span_trim(line);
    return line.len && line.at[line.len - 1] == ']' && (span_has(line, "%|") || span_has(line, "it ["));
}
