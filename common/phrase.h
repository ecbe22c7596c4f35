// Sentences that are written once and read later, by people of either language: verdicts, advice, notes.
//
// A phrase is its English text, and its pool knows the Chinese. JSON has both, as "summary" and "summary_zh", and so is
// the same in every locale. Whoever shows it picks one.
#pragma once

#include "common/json.h"
#include "common/language.h"
#include "common/pool.h"

// As pool_printf, for a format that is a message of po/. In the Chinese, each %s that is a phrase of this pool or a
// message itself is translated too. Widths and precisions are written in the format, not given as `*`.
const char *phrase(Pool *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *phrase_v(Pool *pool, const char *format, va_list arguments) G_GNUC_PRINTF(2, 0);
// A phrase whose Chinese comes from elsewhere. `chinese` may be NULL or empty.
const char *phrase_pair(Pool *pool, const char *english, const char *chinese);
// A phrase of `from`, or any other text, as one of `to`. NULL stays NULL.
const char *phrase_copy(Pool *to, const Pool *from, const char *text);
// A text that was recorded in English, as "cause: detail", with each part translated that is a message.
const char *phrase_of_recorded(Pool *pool, const char *text);
// The texts as one phrase, with a separator that is the same in both languages.
const char *phrase_join(Pool *pool, const GPtrArray *texts, const char *separator);
// Makes the phrases of `source` count as the pool's own. `source` must outlast it, and no longer change.
void phrases_inherit(Pool *pool, const Pool *source);

// A new pool that inherits from `source`, for a reader that may not change that.
Pool *phrases_beside(const Pool *source);

// The Chinese of a phrase or a message; any other text, and NULL, as it is. `pool` may be NULL, here and below.
const char *phrase_chinese(const Pool *pool, const char *text);

// Its text in the language of this thread.
static inline const char *phrase_shown(const Pool *pool, const char *text) {
    return language_get() == LANGUAGE_CHINESE ? phrase_chinese(pool, text) : text;
}

// Adds `key`, as null for NULL, and `key`_zh if the text has a translation. ascend-fd's KEY_en always gets its KEY_zh.
void json_add_phrase(cJSON *object, const char *key, const Pool *pool, const char *text);
// The same for an array of texts: those up to a NULL, or of a list.
void json_add_phrases(cJSON *object, const char *key, const Pool *pool, const char *const *texts);
void json_add_phrase_list(cJSON *object, const char *key, const Pool *pool, const GPtrArray *texts);
// For display: takes every KEY_zh out of a document. In Chinese, it becomes the value of KEY, or of ascend-fd's KEY_en,
// unless it is empty.
void json_localize(cJSON *json, Language language);
