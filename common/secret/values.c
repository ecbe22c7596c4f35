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
    guchar first = (guchar)secret_byte(text, 0);
    bool is_chinese = first >= 0xe4 && first <= 0xe9; // a remark such as "is empty"
    return !is_chinese && secret_fits(kind, bare_value(head_of(text), place)) ? bare_value(text, place) : SPAN_NONE;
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

// Steps over the type in `password: str = ...`.
static Span after_annotation(Span text) {
    Span head = head_of(text);
    if (!secret_is_listed((Span){head.at, secret_run(head, "")}, "str bytes optional secretstr"))
        return text;
    Span next = span_skip(text, secret_run(head, "[]| "));
    return span_starts(next, "=") ? skip_any(span_skip(next, 1), " ") : text;
}

// Steps over what joins a name to its value; SPAN_NONE if nothing does. Mere blanks make `kind` doubtful.
static Span after_separator(SecretName *kind, SecretPlace place, Span rest, bool is_quoted) {
    static const char *const separators[] = {"=>",   ":=",  "=",  ":",    "：",  "%3D",
                                             "为：", "为:", "为", "是：", "是:", "是"};
    Span next = skip_any(rest, " \t");
    if (span_starts(next, "==") || span_starts(next, "::"))
        return SPAN_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(separators); i++) {
        if (!span_starts(next, separators[i]))
            continue;
        Span value = span_skip(next, strlen(separators[i]));
        // In `PASSWORD= USER=root` it is empty.
        return next.at == rest.at && span_starts(next, "= ") ? SPAN_NONE : after_annotation(skip_any(value, " \t"));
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

// Steps over the b of b'...', the bracket of ['...'] and the class of SecretStr('...').
static Span at_opening_quote(Span text) {
    size_t class_len = g_ascii_isupper(secret_byte(text, 0)) ? secret_run(head_of(text), "") : 0;
    Span next = span_skip(text, class_len + 1);
    return secret_is_one_of(secret_byte(text, class_len), class_len ? "(" : "bruf[(") && quote_at(next).len ? next
                                                                                                            : text;
}

// The text of the string that follows `item` in a list, and all after it; SPAN_NONE if there is none.
static Span next_item(Span text, Span item, Span quote) {
    Span rest = span_skip(text, (size_t)(item.at - text.at) + item.len + quote.len);
    if (!span_starts(rest, ","))
        return SPAN_NONE;
    rest = skip_any(span_skip(rest, 1), " ");
    return quote_at(rest).len == quote.len && !memcmp(rest.at, quote.at, quote.len) ? span_skip(rest, quote.len)
                                                                                    : SPAN_NONE;
}

// A list is masked to its end from its first string, or from its second, since the first may be a user's name.
static Span quoted_secret(SecretName kind, Span text, Span quote, bool is_list) {
    Span first = quoted_value(head_of(text), quote);
    if (is_list && !secret_fits(kind, first))
        text = next_item(text, first, quote);
    if (!text.at || !secret_fits(kind, quoted_value(head_of(text), quote)))
        return SPAN_NONE;
    Span last = quoted_value(text, quote);
    for (Span next; is_list && (next = next_item(text, last, quote)).len;)
        last = quoted_value(next, quote);
    return (Span){text.at, (size_t)(last.at - text.at) + last.len};
}

// `text` follows an XML tag. Without a closing tag it must be one word, as on a line that was cut.
static Span element_secret(SecretName kind, Span text) {
    Span value = span_until(text, "<>\n\"");
    bool is_element = span_starts(span_skip(text, value.len), "</") || secret_run(value, "+=_") == value.len;
    return is_element && secret_fits(kind, span_trim(value)) ? span_trim(value) : SPAN_NONE;
}

// Steps to the end of the label in {"name": NAME, "value": ...}, <name>NAME</name><value> and "NAME provided: ...".
static Span after_label(Span rest) {
    Span next = span_starts(rest, "</name>") ? span_skip(rest, strlen("</name>")) : rest;
    next = skip_any(next, "\"'\\, \t\r\n<");
    Span label = {next.at, secret_run(head_of(next), "")};
    bool is_label =
        secret_is_listed(label, "value provided") && secret_is_one_of(secret_byte(next, label.len), "\"'\\:=>");
    return is_label ? span_skip(next, label.len) : rest;
}

SecretValue secret_find_value(SecretName kind, SecretPlace place, Span rest) {
    rest = place == SECRET_AFTER_NAME ? after_label(rest) : rest;
    if (place == SECRET_AFTER_NAME && span_starts(rest, ">"))
        return (SecretValue){.text = element_secret(kind, span_skip(rest, 1))};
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
        return (SecretValue){.text = quoted_secret(kind, text, quote, secret_is_one_of(quote.at[-1], "[("))};
    return (SecretValue){bare_secret(kind, place, span_skip(text, first == '[')), name_quote};
}
