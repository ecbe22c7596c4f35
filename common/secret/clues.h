// Tells at a fraction of a scan's cost that a text holds no secret, as nearly every text does.
#pragma once

#include "common/span.h"

// Notes a word that comes with a secret. Its first four bytes count, in any letter case; a blank stands for a digit
// or most punctuation. For constructors only: afterwards many threads read the clues.
void secret_add_clue(const char *word);
bool secret_has_clue(Span text);
