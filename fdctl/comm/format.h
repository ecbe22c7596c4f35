// Ranks, durations and numbers as findings and output files spell them. Words are phrases of the given pool.
#pragma once

#include <stdint.h>

#include "common/phrase.h"
#include "fdctl/comm/profile.h"

// "rank 3" or "ranks 0-3, 7", from ascending ints. A long list is cut short.
const char *ranks_phrase(Pool *pool, const GArray *ranks);
// "rank 5 (node1 device 1)", as far as that is known.
const char *rank_phrase(Pool *pool, const ProfileRank *rank);
// "3 of 24 operators", or "the only operator".
const char *operators_phrase(Pool *pool, guint count, guint total);
// One sentence after another. `second` may be NULL.
const char *sentences_join(Pool *pool, const char *first, const char *second);
// A list with one more item.
const char *list_append(Pool *pool, const char *list, const char *item);
// A phrase in the language of this process, for an error message.
const char *phrase_for_error(const Pool *pool, const char *text);
// Adds a sentence, which may begin with a phrase such as "rank 3", with a capital letter.
void json_add_sentence(cJSON *object, const char *key, Pool *pool, const char *text);
void json_add_sentences(cJSON *object, const char *key, const Pool *pool, const GPtrArray *texts);

typedef struct {
    char text[48];
} NumberText;
// These four round nothing above zero to zero. Use them in place: duration_text(ms).text.
// "3 us", "0.25 ms", "40.4 ms", "4.30 s" or "12.5 min".
NumberText duration_text(double ms);
// "512 B", "4.1 kB", "37.7 MB" or "12.0 GB".
NumberText size_text(double mb);
// "18.25 GB/s" or "0.0042 GB/s".
NumberText bandwidth_text(double gb_per_s);
// "51%" or "<1%".
NumberText percent_text(double share);

// With up to nine decimals and at least one: 0.0, 8.388608.
NumberText format_number(double value);
// Nanoseconds as microseconds, exactly.
NumberText format_us(int64_t ns);
