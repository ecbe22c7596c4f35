// What a name says about its value, and whether a value can be a secret.
#pragma once

#include <glib.h>

#include "common/span.h"

#define SECRET_MASK "***"

typedef enum {
    SECRET_NAME_NONE,
    SECRET_NAME_DOUBTFUL, // such as `token`, which is also a piece of a model's input: the value decides
    SECRET_NAME_CERTAIN,
    SECRET_NAME_AUTHORIZATION,
    SECRET_NAME_COOKIE,
} SecretName;

// A value is judged by this many bytes at most, so that refusing one takes constant time.
enum { SECRET_JUDGED_BYTES = 64 };

// The byte at `offset`, or NUL past the end.
static inline char secret_byte(Span text, size_t offset) {
    return offset < text.len ? text.at[offset] : '\0';
}

static inline bool secret_is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

// How many bytes at the start are letters, digits or in `others`.
size_t secret_run(Span text, const char *others);
// Whether `word` is in a list such as "one two three", in any letter case.
bool secret_is_listed(Span word, const char *list);

// `in_url` is for the name of a query parameter.
SecretName secret_name_kind(Span name, bool in_url);
// Whether it begins with the mask and no more of a word.
bool secret_is_masked(Span value);
// Whether it stands for a value and is none: None, $TOKEN, <password>, args.token, the mask.
bool secret_is_placeholder(Span value);
// Whether it looks made up by a machine, unlike a number, a word, a path or a variable's name.
bool secret_is_opaque(Span value);
// Whether `value` is a secret when it is given to a name of this kind.
bool secret_fits(SecretName kind, Span value);
