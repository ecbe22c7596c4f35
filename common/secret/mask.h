// Finds passwords, tokens and keys in text, and puts SECRET_MASK in their place.
#pragma once

#include "common/secret/words.h"

// A masked copy, or NULL if there is nothing to mask, as in text that is masked already. Takes linear time.
char *secret_mask(Span text);
// The same, but a secret ends with its folder's name, so that the paths of different files stay different.
char *secret_mask_path(Span path);
// Always a new string.
char *secret_masked_copy(const char *text);
