#include "common/catalog/spelling.h"

#define SEPARATORS "=:"

// A shorter part, such as "error code", is in too many lines to be worth a scan by itself.
enum { RARE_BYTES = 16 };

static bool is_separator(char letter) {
    return letter == '=' || letter == ':';
}

// GLib's is a call, which took a tenth of the time in a flood of errors.
static int folded(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static const char *past_blanks(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

// Where the keyword ends if it starts at `at`, else NULL.
static const char *end_of_keyword(const char *at, const char *end, Span keyword) {
    const char *keyword_end = keyword.at + keyword.len;
    for (const char *letter = keyword.at; letter < keyword_end;) {
        const char *next = past_blanks(letter, keyword_end);
        bool separates = next < keyword_end && is_separator(*next);
        at = separates ? past_blanks(at, end) : at;
        letter = separates ? next : letter;
        if (at == end || folded(*at++) != folded(*letter++))
            return NULL;
        if (separates) {
            at = past_blanks(at, end);
            letter = past_blanks(letter, keyword_end);
        }
    }
    return at;
}

static const char *next_of(char letter, const char *from, const char *end) {
    return memchr(from, letter, (size_t)(end - from)) ?: end;
}

Span spelling_after(Span text, const char *keyword) {
    if (!text.at)
        return SPAN_NONE;
    Span word = span_of(keyword);
    const char *end = text.at + text.len;
    char small = g_ascii_tolower(*keyword), capital = g_ascii_toupper(*keyword);
    const char *next_small = next_of(small, text.at, end),
               *next_capital = small == capital ? end : next_of(capital, text.at, end);
    for (const char *at; (at = MIN(next_small, next_capital)) < end;) {
        bool may_fit = word.len < 2 || at + 1 == end || !g_ascii_isalnum(keyword[1]) || is_separator(*keyword) ||
                       folded(at[1]) == folded(keyword[1]);
        const char *after = may_fit ? end_of_keyword(at, end, word) : NULL;
        if (after)
            return span_skip(text, (size_t)(after - text.at));
        if (at == next_small)
            next_small = next_of(small, at + 1, end);
        else
            next_capital = next_of(capital, at + 1, end);
    }
    return SPAN_NONE;
}

static Span longest_part(const char *keyword) {
    Span longest = SPAN_NONE;
    for (Span rest = span_of(keyword); rest.len;) {
        Span part = span_until(rest, SEPARATORS), fixed = span_trim(part);
        longest = fixed.len > longest.len ? fixed : longest;
        rest = span_skip(rest, part.len + 1);
    }
    return longest;
}

static char *respaced(const char *keyword, bool blank_before, bool blank_after) {
    GString *text = g_string_new(NULL);
    for (Span rest = span_of(keyword); rest.len;) {
        Span part = span_until(rest, SEPARATORS), word = span_trim(part);
        g_string_append_len(text, word.at, (gssize)word.len);
        if (part.len < rest.len)
            g_string_append_printf(text, "%s%c%s", blank_before ? " " : "", rest.at[part.len], blank_after ? " " : "");
        rest = span_skip(rest, part.len + 1);
    }
    return g_strstrip(g_string_free(text, false));
}

void spelling_add_anchors(const char *keyword, GPtrArray *anchors) {
    Span part = longest_part(keyword);
    g_ptr_array_add(anchors, part.len >= RARE_BYTES ? g_strndup(part.at, part.len) : g_strdup(keyword));
    for (int blanks = 0; blanks < 4 && part.len < RARE_BYTES && strpbrk(keyword, SEPARATORS); blanks++)
        g_ptr_array_add(anchors, respaced(keyword, blanks & 1, blanks & 2));
}

static bool ends_with(Span text, const char *word) {
    size_t len = strlen(word);
    return text.len >= len && g_ascii_strncasecmp(text.at + text.len - len, word, len) == 0;
}

static Span without_punctuation_at_end(Span text) {
    while (text.len && strchr(" \t=:[(<'\"", text.at[text.len - 1]))
        text.len--;
    return text;
}

static bool ends_with_any(Span text, const char *const *words) {
    for (; *words; words++)
        if (ends_with(text, *words))
            return true;
    return false;
}

static bool speaks_of_npu(Span line) {
    static const char *const words[] = {"acl", "npu", "cann", "ascend", "hccl", "runtime", "device", "stream"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (spelling_after(line, words[i]).at)
            return true;
    return span_has(line, " rt") || span_starts(line, "rt");
}

typedef enum { KEY_NONE = 0, KEY_VAGUE = 1, KEY_SURE = 2 } ErrorKey;

// The key under which `number`, a part of `text`, stands as a whole number.
static ErrorKey key_of(Span text, Span number) {
    static const char *const sure[] = {"error code", "error_code",     "errorcode", "errcode",
                                       "retcode",    "runtime result", NULL};
    static const char *const vague[] = {"code", "result", "ret",   "return", "returned", "rc",
                                        "err",  "error",  "errno", "failed", "status",   NULL};
    Span before = without_punctuation_at_end((Span){text.at, (size_t)(number.at - text.at)});
    Span rest = span_skip(text, (size_t)(number.at - text.at) + number.len);
    bool is_decimal = rest.len > 1 && *rest.at == '.' && g_ascii_isdigit(rest.at[1]);
    if ((rest.len && (g_ascii_isalnum(*rest.at) || is_decimal)) || !before.len ||
        !g_ascii_isalpha(before.at[before.len - 1]))
        return KEY_NONE;
    before.len -= ends_with(before, " is") ? strlen(" is") : 0;
    return ends_with_any(before, sure) ? KEY_SURE : ends_with_any(before, vague) ? KEY_VAGUE : KEY_NONE;
}

bool spelling_may_be_error_number(Span text, Span number) {
    return key_of(text, number) != KEY_NONE;
}

// A job's own figures can follow "error" or "failed" too.
bool spelling_has_error_number(Span line, const char *number) {
    unsigned keys = KEY_NONE;
    for (Span rest = line; (rest = spelling_after(rest, number)).at;)
        keys |= key_of(line, (Span){rest.at - strlen(number), strlen(number)});
    return keys & KEY_SURE || (keys & KEY_VAGUE && speaks_of_npu(line));
}
