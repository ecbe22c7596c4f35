// Folds repeats of an event into one with a count, and holds each writer to its cap, as common/facts.h lays down.
//
// The first occurrence passes at once. Repeats that follow within a minute of each other only raise its count, which
// is sent again when it has doubled or grown stale, and at the end. For a line that may be noise, the allowed gap
// doubles with every fifty events: one that comes every few minutes for a month makes a few hundred, while one that
// returns after an unusual silence is still news. For a fault that may recur after a recovery, the gap is two seconds
// in its first fifty events. What the cap refuses is counted in a Gap event.
#pragma once

#include "common/facts.h"

// The caps of the writers of one or more files.
typedef struct WriterCaps WriterCaps;

WriterCaps *writer_caps_new(void);
void writer_caps_free(WriterCaps *caps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WriterCaps, writer_caps_free)

typedef struct Fold Fold;

// For the lines of one pid in one file. `device` is that of a device's log, or -1. Borrows `caps`.
Fold *fold_new(WriterCaps *caps, int pid, int device, EventSink output);
void fold_free(Fold *fold);

EventSink fold_sink(Fold *fold);

// Where an event went that was only counted.
typedef struct {
    struct Repeat *repeat; // NULL if the cap refused it
    FactKind kind;
    unsigned era;
    int64_t time_us, wall_us;
} FoldCount;

// Takes an event as the sink does. Returns whether it was only counted, and then says where.
bool fold_take(Fold *fold, const Fd__Event *event, FoldCount *count);
// Counts such events once more, as if they came again `later_us` later. If one of them would then be news, it counts
// none and returns false.
bool fold_count_again(Fold *fold, const FoldCount *counts, unsigned number, int64_t later_us);
// Takes the event only if it is a repeat.
bool fold_take_repeat(Fold *fold, const Fd__Event *event);
// See fact_cap_is_full.
bool fold_is_full(const Fold *fold, FactKind kind, int64_t wall_us);
// Sends what is held back and the counts that are due, or with `finished` all that have changed.
void fold_flush(Fold *fold, bool finished);
