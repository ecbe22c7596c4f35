// Finds the process that takes a rank's cores, by comparing two looks at every process of the node.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Takers Takers;

typedef struct {
    int pid;
    char name[16];
} Taker;

Takers *takers_new(void);
void takers_free(Takers *takers);

// Reads the times of all processes, which is too costly to do while no rank waits.
void takers_look(Takers *takers);

// The process that used most CPU between the last two looks, on a core that `pid` may run on. Other ranks, the keys of
// `ranks`, are passed over: they are busy by right. False if nobody used enough to matter.
bool takers_find(const Takers *takers, int pid, GHashTable *ranks, Taker *taker);
