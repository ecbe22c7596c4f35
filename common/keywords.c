#include "common/keywords.h"

#include <hs.h>
#include <stdatomic.h>
#include <string.h>

#include "common/error.h"

enum { SLOTS = 64, SHORTEST_IN_ANY_CASE = 5 };

struct Keywords {
    hs_database_t *database; // NULL for an empty list
    // Idle scratch space. Each thread has a slot, since a lock around a shared pool cost as much as scanning a line.
    hs_scratch_t *_Atomic *slots;
};

typedef struct {
    KeywordFn found;
    void *user;
} KeywordScan;

Keywords *keywords_new(const char *const *words, size_t count, KeywordCase letter_case, GError **error) {
    g_autoptr(Keywords) keywords = g_new0(Keywords, 1);
    keywords->slots = g_malloc0_n(SLOTS, sizeof *keywords->slots);
    if (!count)
        return g_steal_pointer(&keywords);

    g_autofree unsigned *ids = g_new(unsigned, count);
    g_autofree unsigned *flags = g_new(unsigned, count);
    g_autofree size_t *lengths = g_new(size_t, count);
    for (size_t i = 0; i < count; i++) {
        ids[i] = (unsigned)i;
        lengths[i] = strlen(words[i]);
        flags[i] = letter_case == KEYWORDS_ANY_CASE && lengths[i] >= SHORTEST_IN_ANY_CASE ? HS_FLAG_CASELESS : 0;
    }
    // Tables for the wider instructions take four times as long to make, and scan no faster.
    const hs_platform_info_t any_processor = {0};
    hs_compile_error_t *failure = NULL;
    if (hs_compile_lit_multi(words, flags, ids, lengths, (unsigned)count, HS_MODE_BLOCK, &any_processor,
                             &keywords->database, &failure) != HS_SUCCESS) {
        error_set(error, "cannot compile the keyword list: %s", failure->message);
        hs_free_compile_error(failure);
        return NULL;
    }
    return g_steal_pointer(&keywords);
}

void keywords_free(Keywords *keywords) {
    if (!keywords)
        return;
    for (size_t i = 0; i < SLOTS; i++)
        hs_free_scratch(keywords->slots[i]);
    g_free((void *)keywords->slots);
    hs_free_database(keywords->database);
    g_free(keywords);
}

static int on_match(unsigned id, G_GNUC_UNUSED unsigned long long from, unsigned long long to,
                    G_GNUC_UNUSED unsigned flags, void *context) {
    const KeywordScan *scan = context;
    scan->found(id, (size_t)to, scan->user);
    return 0;
}

// Neighbouring slots share a cache line, so the first few threads get distant ones.
static unsigned own_slot(void) {
    static atomic_uint threads;
    static _Thread_local unsigned number;
    number = number ?: ++threads;
    return number * 9 % SLOTS;
}

void keywords_scan(const Keywords *keywords, Span text, KeywordFn found, void *user) {
    if (!keywords->database || !text.len)
        return;
    hs_scratch_t *_Atomic *slot = &keywords->slots[own_slot()];
    hs_scratch_t *scratch = atomic_exchange(slot, NULL);
    if (!scratch && hs_alloc_scratch(keywords->database, &scratch) != HS_SUCCESS)
        g_error("out of memory for a keyword scan");
    KeywordScan scan = {found, user};
    hs_scan(keywords->database, text.at, (unsigned)text.len, 0, scratch, on_match, &scan);
    hs_free_scratch(atomic_exchange(slot, scratch));
}

static void set_bit(unsigned index, G_GNUC_UNUSED size_t end, void *bits) {
    *(uint64_t *)bits |= UINT64_C(1) << index;
}

uint64_t keywords_present(const Keywords *keywords, Span text) {
    uint64_t bits = 0;
    keywords_scan(keywords, text, set_bit, &bits);
    return bits;
}
