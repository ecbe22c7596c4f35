// Secrets that are known by the name before them: NAME=VALUE, "NAME": "VALUE", --NAME VALUE and the like.
#pragma once

#include "common/secret/words.h"

typedef struct {
    Span text;  // SPAN_NONE if there is no secret
    Span quote; // to put around the mask, so that a JSON number becomes a string; mostly empty
} SecretValue;

typedef enum { SECRET_AFTER_NAME, SECRET_AFTER_FLAG, SECRET_IN_URL } SecretPlace;

// `rest` follows the name.
SecretValue secret_find_value(SecretName kind, SecretPlace place, Span rest);
// `rest` follows the word "Bearer".
Span secret_find_bearer(Span rest);
