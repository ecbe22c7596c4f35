#include "agent/parse/collected/content.h"

#include "common/language.h"
#include "common/regex.h"
#include "common/text.h"

enum { BINARY_SAMPLE_BYTES = 1024, BINARY_PERCENT = 5 };

// A text is of a kind if it opens with one of `openings`, or if that share of its lines start with one of `lines`.
typedef struct {
    const char *reason;
    const char *openings, *lines; // parted by |
    unsigned percent;
} TextKind;

static const TextKind report = {N_("is an earlier report"), "The diag job starts|The single-diag job starts", "", 100};

static const TextKind other_kinds[] = {
    {N_("is source code or a document"),
     "#!|#include|import |\"\"\"|/*|<?xml|<!DOCTYPE|<html|%PDF|diff --git|-----BEGIN",
     "import |from |def |class |#include|#define|export |echo |# |## |### |```|// ", 25},
    {N_("is data or configuration"), "apiVersion:", "{\"|[{|\"|}|]|{", 100},
};

bool content_is_binary(Span start) {
    size_t length = MIN(start.len, BINARY_SAMPLE_BYTES), odd = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = start.at[i];
        odd += g_ascii_iscntrl(byte) && !g_ascii_isspace(byte) && byte != '\033' && byte != '\b';
    }
    return odd * 100 > length * BINARY_PERCENT;
}

static bool starts_with_any(Span text, const char *prefixes) {
    for (Span rest = span_of(prefixes), prefix; span_split(&rest, '|', &prefix);)
        if (prefix.len && text.len >= prefix.len && memcmp(text.at, prefix.at, prefix.len) == 0)
            return true;
    return false;
}

static bool is_of_kind(Span text, const TextKind *kind) {
    unsigned lines = 0, fitting = 0;
    for (Span rest = text, line; span_split(&rest, '\n', &line);) {
        line = span_trim(line);
        lines += line.len > 0;
        // A trainer prints Python's dictionaries, and a traceback quotes code.
        fitting += starts_with_any(line, kind->lines) && !span_starts(line, "{'");
    }
    return starts_with_any(span_trim(text), kind->openings) ||
           (fitting && fitting * 100 >= lines * kind->percent && !span_has(text, "\", line "));
}

static void append(Span text, void *sample) {
    g_string_append_len(sample, text.at, (gssize)text.len);
}

static GString *decode_sample(Span start) {
    g_autoptr(GString) sample = g_string_new(NULL);
    g_auto(TextDecoder) decoder = {.take = append, .user = sample};
    text_decoder_feed((Span){start.at, MIN(start.len, CONTENT_SAMPLE_BYTES)}, &decoder);
    return text_decode((Span){sample->str, sample->len});
}

const char *content_against_named_console(Span start) {
    g_autoptr(GString) sample = decode_sample(start);
    return starts_with_any((Span){sample->str, sample->len}, report.openings) ? report.reason : NULL;
}

const char *content_against_console(Span start) {
    g_autoptr(GString) sample = decode_sample(start);
    Span text = {sample->str, sample->len};
    if (!span_trim(text).len)
        return N_("is empty");
    if (content_is_binary(text))
        return N_("is not text");
    for (size_t i = 0; i < G_N_ELEMENTS(other_kinds); i++)
        if (is_of_kind(text, &other_kinds[i]))
            return other_kinds[i].reason;
    return is_of_kind(text, &report) ? report.reason : NULL;
}

static bool sample_matches(Regex *pattern, Span start) {
    g_autoptr(GString) sample = decode_sample(start);
    return regex_occurs(pattern, (Span){sample->str, sample->len});
}

bool content_is_system_log(Span start) {
    static Regex header = {.source =
                               "(?m)^\\S+(?: +\\d+ |T)\\d\\d:\\d\\d:\\d\\d\\S* \\S+ \\S+: |^\\[ *\\d+\\.\\d{6}\\] |"
                               "\\bkernel: |\\|kernel\\["};
    return sample_matches(&header, start);
}

bool content_looks_logged(Span start) {
    static Regex logged = {.source = "\\d\\d:\\d\\d|\\b(?:INFO|WARN|WARNING|ERROR|DEBUG)\\b|\\w(?:Warning|Error)\\b|"
                                     "(?i:loss|step|iter|iteration|epoch|rank)\\W{0,12}\\d"};
    return sample_matches(&logged, start);
}
