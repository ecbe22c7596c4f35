#include "common/secret/values.h"

static Span skip_any(Span text, const char *set) {
    while (secret_is_one_of(secret_byte(text, 0), set))
        text = span_skip(text, 1);
    return text;
}

// The quote that the text starts with, with the backslashes that a string inside a string has before it; else empty.
static Span quote_at(Span text) {
    size_t len = 0;
    while (len < 7 && secret_byte(text, len) == '\\')
        len++;
    return (Span){text.at, secret_is_one_of(secret_byte(text, len), "\"'") ? len + 1 : 0};
}

// Up to the closing quote. A line that was cut has none.
static Span quoted_value(Span text, Span quote) {
    size_t len = 0, backslashes = 0;
    for (; len < text.len && text.at[len] != '\n'; len++) {
        if (text.at[len] == quote.at[quote.len - 1] && (backslashes < quote.len || backslashes % 2 == 0))
            return (Span){text.at, len - MIN(backslashes, quote.len - 1)};
        backslashes = text.at[len] == '\\' ? backslashes + 1 : 0;
    }
    return (Span){text.at, len};
}

static bool ends_any_value(Span rest) {
    return (unsigned char)rest.at[0] < ' ' || quote_at(rest).len || span_starts(rest, "\\n") ||
           span_starts(rest, "\\r");
}

// A password may hold a comma, but then no NAME= follows it.
static bool ends_bare_value(Span rest, SecretPlace place) {
    char c = rest.at[0];
    if (c == ' ' || ends_any_value(rest) || span_starts(rest, "，") || span_starts(rest, "。"))
        return true;
    if (place == SECRET_IN_URL)
        return secret_is_one_of(c, "&#<>");
    size_t name = secret_is_one_of(c, ",;&") ? secret_run(span_skip(rest, 1), "_-.") : 0;
    return name && secret_is_one_of(secret_byte(rest, name + 1), "=:");
}

static Span bare_value(Span text, SecretPlace place) {
    size_t len = 0;
    while (len < text.len && !ends_bare_value(span_skip(text, len), place))
        len++;
    while (len && secret_is_one_of(text.at[len - 1], ",;.:)]}"))
        len--;
    return (Span){text.at, len};
}

// The rest of a header's line. A quote ends it, but for those of NAME="VALUE".
static Span header_value(Span text) {
    size_t len = 0;
    while (len < text.len) {
        Span rest = span_skip(text, len), quote = quote_at(rest);
        if (quote.len && len && text.at[len - 1] == '=' && g_ascii_isalnum(secret_byte(rest, quote.len)))
            len += quoted_value(span_skip(rest, quote.len), quote).len + 2 * quote.len;
        else if (ends_any_value(rest))
            break;
        else
            len++;
    }
    return span_trim((Span){text.at, MIN(len, text.len)});
}

static Span head_of(Span text) {
    return (Span){text.at, MIN(text.len, SECRET_JUDGED_BYTES)};
}

static Span bare_secret(SecretName kind, SecretPlace place, Span text) {
    return secret_fits(kind, bare_value(head_of(text), place)) ? bare_value(text, place) : SPAN_NONE;
}

Span secret_find_bearer(Span rest) {
    return span_starts(rest, " ") ? bare_secret(SECRET_NAME_DOUBTFUL, SECRET_AFTER_NAME, span_skip(rest, 1))
                                  : SPAN_NONE;
}

// The scheme is kept where a single word follows it.
static Span header_secret(SecretName kind, Span text) {
    Span first = bare_value(head_of(text), SECRET_AFTER_NAME);
    if (kind == SECRET_NAME_AUTHORIZATION && secret_is_listed(first, "bearer basic token negotiate ntlm apikey"))
        return bare_secret(SECRET_NAME_CERTAIN, SECRET_AFTER_NAME, skip_any(span_skip(text, first.len), " "));
    bool is_secret = kind == SECRET_NAME_COOKIE ? !secret_is_masked(first) && span_has(first, "=")
                                                : secret_fits(SECRET_NAME_CERTAIN, first);
    return is_secret ? header_value(text) : bare_secret(SECRET_NAME_DOUBTFUL, SECRET_AFTER_NAME, text);
}

// Steps over what joins a name to its value; SPAN_NONE if nothing does. Mere blanks make `kind` doubtful.
static Span after_separator(SecretName *kind, SecretPlace place, Span rest, bool is_quoted) {
    static const char *const separators[] = {"=>", ":=", "=", ":", "：", "%3D"};
    Span next = skip_any(rest, " \t");
    if (span_starts(next, "==") || span_starts(next, "::"))
        return SPAN_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(separators); i++) {
        if (!span_starts(next, separators[i]))
            continue;
        Span value = span_skip(next, strlen(separators[i]));
        // In `PASSWORD= USER=root` it is empty.
        return next.at == rest.at && span_starts(next, "= ") ? SPAN_NONE : skip_any(value, " \t");
    }
    if (is_quoted) // a list of arguments
        return place == SECRET_AFTER_FLAG && span_starts(next, ",") ? skip_any(span_skip(next, 1), " ") : SPAN_NONE;
    if (span_starts(next, "...")) { // Megatron's table of arguments
        next = skip_any(next, ".");
        return span_starts(next, " ") ? span_skip(next, 1) : SPAN_NONE;
    }
    if (next.at == rest.at || (place != SECRET_AFTER_FLAG && *kind != SECRET_NAME_CERTAIN))
        return SPAN_NONE;
    if (place == SECRET_AFTER_FLAG)
        return next;
    *kind = SECRET_NAME_DOUBTFUL;
    next = span_skip(next, span_starts(next, "is ") ? strlen("is ") : 0);
    // In "password authentication failed" a long word is only a word.
    Span word = {next.at, secret_run(head_of(next), "_-+/")};
    return span_until(word, G_CSET_DIGITS).len < word.len ? next : SPAN_NONE;
}

// Steps over the b of b'...', and the bracket of ['...'].
static Span at_opening_quote(Span text) {
    Span next = span_skip(text, 1);
    return secret_is_one_of(secret_byte(text, 0), "bruf[(") && quote_at(next).len ? next : text;
}

SecretValue secret_find_value(SecretName kind, SecretPlace place, Span rest) {
    Span name_quote = quote_at(rest);
    rest = span_skip(rest, name_quote.len);
    rest = span_skip(rest, name_quote.len && span_starts(rest, "]")); // os.environ["NAME"] = ...
    rest = at_opening_quote(after_separator(&kind, place, rest, name_quote.len));
    Span quote = quote_at(rest), text = span_skip(rest, quote.len);
    char first = secret_byte(text, 0);
    // A quote before a comma closes the string that the name is in.
    if (!first || secret_is_one_of(first, name_quote.len && quote.len ? "" : ",}] ") ||
        (place == SECRET_AFTER_FLAG && span_starts(text, "--")) ||
        (!quote.len && secret_is_one_of(first, name_quote.len ? "{[" : "{")))
        return (SecretValue){0};
    if (kind == SECRET_NAME_AUTHORIZATION || kind == SECRET_NAME_COOKIE)
        return (SecretValue){.text = quote.len || !name_quote.len ? header_secret(kind, text) : SPAN_NONE};
    if (quote.len)
        return (SecretValue){.text = secret_fits(kind, quoted_value(head_of(text), quote)) ? quoted_value(text, quote)
                                                                                           : SPAN_NONE};
    return (SecretValue){bare_secret(kind, place, span_skip(text, first == '[')), name_quote};
}
