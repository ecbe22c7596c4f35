#include "common/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/error.h"

static pcre2_code *compile(const char *source, GError **error) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int cause = 0;
    size_t offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, PCRE2_DUPNAMES, &cause, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        char reason[256];
        pcre2_get_error_message(cause, (PCRE2_UCHAR *)reason, sizeof reason);
        error_set(error, "not a regular expression: %s at byte %zu", reason, offset);
    }
    return code;
}

Regex *regex_new(const char *source, GError **error) {
    Regex regex = {.source = source, .code = compile(source, error)};
    return regex.code ? g_memdup2(&regex, sizeof regex) : NULL;
}

void regex_free(Regex *regex) {
    pcre2_code_free(regex->code);
    g_free(regex);
}

bool regex_has_group(const Regex *regex, const char *name) {
    return pcre2_substring_number_from_name(regex->code, (PCRE2_SPTR)name) != PCRE2_ERROR_NOSUBSTRING;
}

static uint32_t number_about(const Regex *regex, uint32_t what) {
    uint32_t number = 0;
    pcre2_pattern_info(regex->code, what, &number);
    return number;
}

// Where this thread's matches go.
static GPrivate results = G_PRIVATE_INIT((GDestroyNotify)pcre2_match_data_free);

// The number of groups up to the last that took part, counting the whole match; 0 if `results` is too small for
// them; negative without a match.
static int search(Regex *regex, Span text, size_t from) {
    if (g_once_init_enter(&regex->is_ready)) {
        regex->code = regex->code ?: compile(regex->source, NULL);
        pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
        g_once_init_leave(&regex->is_ready, 1);
    }
    pcre2_match_data *data = g_private_get(&results);
    if (!data)
        g_private_set(&results, data = pcre2_match_data_create(1, NULL));
    int found = pcre2_jit_match(regex->code, (PCRE2_SPTR)text.at, text.len, from, 0, data, NULL);
    // The compiled code has a small stack, and a system may forbid it altogether.
    if (found == PCRE2_ERROR_JIT_STACKLIMIT || found == PCRE2_ERROR_JIT_BADOPTION)
        found = pcre2_match(regex->code, (PCRE2_SPTR)text.at, text.len, from, PCRE2_NO_JIT, data, NULL);
    return found;
}

// An entry of the table of names is the group's number, high byte first, and then its name.
static RegexMatch *match_new(Regex *regex, Span text, size_t groups) {
    const size_t *bounds = pcre2_get_ovector_pointer(g_private_get(&results));
    uint32_t names = number_about(regex, PCRE2_INFO_NAMECOUNT), size = number_about(regex, PCRE2_INFO_NAMEENTRYSIZE);
    PCRE2_SPTR entry = NULL;
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMETABLE, (void *)&entry);
    RegexMatch *match = g_malloc(sizeof *match + names * sizeof(RegexGroup));
    *match = (RegexMatch){regex, text, bounds[1], 0};
    for (; names > 0; names--, entry += size) {
        size_t number = (size_t)entry[0] << CHAR_BIT | entry[1];
        if (number < groups && bounds[2 * number] != PCRE2_UNSET)
            match->groups[match->group_count++] = (RegexGroup){
                (const char *)entry + 2, {text.at + bounds[2 * number], bounds[2 * number + 1] - bounds[2 * number]}};
    }
    return match;
}

static RegexMatch *find_from(Regex *regex, Span text, size_t from) {
    int groups = search(regex, text, from);
    if (groups == 0) {
        g_private_replace(&results, pcre2_match_data_create_from_pattern(regex->code, NULL));
        groups = search(regex, text, from);
    }
    return groups > 0 ? match_new(regex, text, (size_t)groups) : NULL;
}

RegexMatch *regex_find(Regex *regex, Span text) {
    return text.at ? find_from(regex, text, 0) : NULL;
}

void regex_find_next(RegexMatch **match) {
    g_autoptr(RegexMatch) last = *match;
    *match = find_from(last->regex, last->text, last->end);
}

bool regex_occurs(Regex *regex, Span text) {
    return text.at && search(regex, text, 0) >= 0;
}

Span regex_group(const RegexMatch *match, const char *name) {
    for (size_t i = 0; match && i < match->group_count; i++)
        if (*match->groups[i].name == *name && strcmp(match->groups[i].name, name) == 0)
            return match->groups[i].text;
    return SPAN_NONE;
}

int regex_id(const RegexMatch *match, const char *name) {
    Span digits = regex_group(match, name);
    return digits.at ? span_id(digits) : -1;
}
