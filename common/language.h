// The languages in which faultd speaks, and the translations of po/.
//
// Messages are marked, extracted, checked and compiled with gettext's tools, and built into the programs. The C
// library's gettext() is not called: it gives one language a process, and none whose locale the server lacks.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { LANGUAGE_ENGLISH, LANGUAGE_CHINESE } Language;

// "en" or "zh", alone or as the start of a locale's name. Returns false for any other.
bool language_from_name(const char *name, Language *language);
// The first that LANGUAGE, LC_ALL, LC_MESSAGES or LANG asks for, whether or not that locale is installed; else English.
Language language_of_environment(void);

// The language of what this thread prints. Each starts in English, so what a worker records is the same in any locale.
void language_set(Language language);
Language language_get(void);
// English until the end of the block that has: g_auto(SavedLanguage) saved = language_use_english();
typedef Language SavedLanguage;
SavedLanguage language_use_english(void);
void language_restore(const SavedLanguage *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SavedLanguage, language_restore)

// The message in that language, or the message itself if it has no translation.
const char *translate(Language language, const char *message) G_GNUC_FORMAT(2);
// A message in the language of this thread. A format must be one literal, so write %lld and not G_GINT64_FORMAT.
#define _(message) translate(language_get(), message)
// Marks a message that is translated later.
#define N_(message) message

// A fixed word of the JSON, such as a state or an action, as tables and alerts show it.
const char *translate_word(Language language, const char *word);
// Marks one, with the context "word". That makes it no message, so a job that is named "running" keeps its name.
#define NC_(context, word) word

// Calls `visit` with each message of the web pages' scripts and its Chinese.
void page_translations_each(void (*visit)(const char *message, const char *chinese, void *user), void *user);
