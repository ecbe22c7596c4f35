#include "common/secret/clues.h"

#include <glib.h>

enum { CLUE_BYTES = 4, CLASS_BITS = 5, CLUE_COUNT = 1 << (CLUE_BYTES * CLASS_BITS) };

#define LETTER(c) [c] = (c) - 'a' + 1, [(c) - 'a' + 'A'] = (c) - 'a' + 1

// '%' begins an encoded ':' or '='. Class 31 is the last two bytes of 密, 钥 and 令.
static const uint8_t classes[256] = {
    LETTER('a'), LETTER('b'), LETTER('c'), LETTER('d'), LETTER('e'), LETTER('f'), LETTER('g'), LETTER('h'),
    LETTER('i'), LETTER('j'), LETTER('k'), LETTER('l'), LETTER('m'), LETTER('n'), LETTER('o'), LETTER('p'),
    LETTER('q'), LETTER('r'), LETTER('s'), LETTER('t'), LETTER('u'), LETTER('v'), LETTER('w'), LETTER('x'),
    LETTER('y'), LETTER('z'), ['-'] = 27,  ['_'] = 28,  [':'] = 29,  ['/'] = 30,  ['%'] = 29,  [0xaf] = 31,
    [0x86] = 31, [0x92] = 31, [0xa5] = 31, [0xbb] = 31, [0xa4] = 31,
};

// A bit for each run of four classes.
static uint64_t clues[CLUE_COUNT / 64];

static uint32_t shift_in(uint32_t window, char c) {
    return window << CLASS_BITS | classes[(unsigned char)c];
}

void secret_add_clue(const char *word) {
    uint32_t clue = 0, len = 0;
    for (; len < CLUE_BYTES && word[len]; len++)
        clue = shift_in(clue, word[len]);
    // Anything may stand before a shorter one.
    for (; clue < CLUE_COUNT; clue += 1u << (len * CLASS_BITS))
        clues[clue / 64] |= UINT64_C(1) << clue % 64;
}

bool secret_has_clue(Span text) {
    uint32_t window = 0;
    uint64_t found = 0;
    for (size_t i = 0; i < text.len; i++) {
        window = shift_in(window, text.at[i]);
        found |= clues[window % CLUE_COUNT / 64] >> window % 64;
    }
    return found & 1;
}
