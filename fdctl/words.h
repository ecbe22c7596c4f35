// Words that were not written for display, in the language of this process: the API's fixed words, and libraries'
// texts.
#pragma once

#include "common/language.h"

// A state, a verdict, a role, an action or a heading, as a table shows it. Else what _() gives.
const char *word_shown(const char *word);

// An error of GLib's, translated if it is a common one. Returns a new string.
char *words_of_library_error(const char *message);
