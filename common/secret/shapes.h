// Secrets that are known by their own shape, with no name before them. Each function returns the part to mask, or
// SPAN_NONE.
#pragma once

#include "common/span.h"

// `text` starts where a token such as hf_... may. Its prefix is kept, since that tells which token to replace.
Span secret_find_token(Span text);
// `rest` follows "SCHEME://".
Span secret_find_login(Span scheme, Span rest);
// `path` follows "SCHEME://" too.
Span secret_find_webhook(Span path);
// `text` starts with "-----", and `before` is the text before it.
Span secret_find_private_key(Span before, Span text);
