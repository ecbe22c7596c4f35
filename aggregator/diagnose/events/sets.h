// Disjoint sets of the numbers below a count.
#pragma once

#include <glib.h>

// Free it with g_free.
static inline unsigned *sets_new(unsigned count) {
    unsigned *parents = g_new(unsigned, count);
    for (unsigned i = 0; i < count; i++)
        parents[i] = i;
    return parents;
}

// A set goes by its smallest member.
static inline unsigned sets_find(unsigned *parents, unsigned member) {
    for (; parents[member] != member; member = parents[member])
        parents[member] = parents[parents[member]];
    return member;
}

static inline void sets_join(unsigned *parents, unsigned a, unsigned b) {
    a = sets_find(parents, a);
    b = sets_find(parents, b);
    parents[MAX(a, b)] = MIN(a, b);
}
