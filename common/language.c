#include "common/language.h"

#include <string.h>

#include "common/embed.h"

// Where the header of gettext's MO format has the number of messages, and the places of its two tables. Each row of a
// table is a string's length and its offset. The originals are sorted.
enum { MO_COUNT = 8, MO_ORIGINALS = 12, MO_TRANSLATIONS = 16, MO_ROW_BYTES = 8, MO_ROW_OFFSET = 4 };

extern const EmbeddedFile embedded_mo[];

static _Thread_local Language spoken;

bool language_from_name(const char *name, Language *language) {
    bool is_chinese = g_str_has_prefix(name, "zh");
    if ((!is_chinese && !g_str_has_prefix(name, "en")) || g_ascii_isalpha(name[2]))
        return false;
    *language = is_chinese ? LANGUAGE_CHINESE : LANGUAGE_ENGLISH;
    return true;
}

Language language_of_environment(void) {
    Language language = LANGUAGE_ENGLISH;
    const char *const *name = g_get_language_names();
    while (*name && !language_from_name(*name, &language))
        name++;
    return language;
}

void language_set(Language language) {
    spoken = language;
}

Language language_get(void) {
    return spoken;
}

SavedLanguage language_use_english(void) {
    SavedLanguage saved = spoken;
    spoken = LANGUAGE_ENGLISH;
    return saved;
}

void language_restore(const SavedLanguage *saved) {
    spoken = *saved;
}

static size_t mo_number(const char *mo, size_t offset) {
    guint32 number;
    memcpy(&number, mo + offset, sizeof number);
    return GUINT32_FROM_LE(number);
}

static const char *mo_string(const char *mo, size_t table, size_t row) {
    return mo + mo_number(mo, mo_number(mo, table) + row * MO_ROW_BYTES + MO_ROW_OFFSET);
}

// Row 0 is the file's header, under the empty message.
const char *translate(Language language, const char *message) {
    if (language == LANGUAGE_ENGLISH || !message)
        return message;
    const char *mo = embedded_find(embedded_mo, "programs.mo")->content;
    for (size_t low = 1, high = mo_number(mo, MO_COUNT); low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(message, mo_string(mo, MO_ORIGINALS, middle));
        if (order == 0)
            return mo_string(mo, MO_TRANSLATIONS, middle);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return message;
}

const char *translate_word(Language language, const char *word) {
    g_autofree char *in_context = g_strconcat("word\004", word, NULL);
    const char *shown = translate(language, in_context);
    return shown == in_context ? word : shown;
}

void page_translations_each(void (*visit)(const char *message, const char *chinese, void *user), void *user) {
    const char *mo = embedded_find(embedded_mo, "pages.mo")->content;
    for (size_t row = 1; row < mo_number(mo, MO_COUNT); row++)
        visit(mo_string(mo, MO_ORIGINALS, row), mo_string(mo, MO_TRANSLATIONS, row), user);
}
