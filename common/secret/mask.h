// Finds passwords, tokens and keys in text, and puts SECRET_MASK in their place.
//
// Not found: a secret with no telling name or shape (alone on a line, positional, or piped to a command); a password
// like a short word or a number in round brackets, under a plural name or in a login with no scheme; an unquoted one
// that begins with a Chinese character, or reads like a sentence after `NAME:`. In a path, a token with a short prefix
// is found only from 32 characters on.
#pragma once

#include "common/secret/words.h"

// A masked copy, or NULL if there is nothing to mask, as in text that is masked already. Takes linear time.
char *secret_mask(Span text);
// The same, but a secret ends with its folder's name, so that the paths of different files stay different.
char *secret_mask_path(Span path);
// Always a new string.
char *secret_masked_copy(const char *text);
