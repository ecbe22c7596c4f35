// Folds repeats of an event into one with a count, and caps what one file, or one writer of a plog file, can emit.
//
// The first occurrence passes at once. Repeats that follow within a minute of each other only raise its count, which
// is sent again each time it has doubled and at the end. Past LIMIT_PROCESS_EVENTS only identities, marks of a restart
// and the first fault of each code pass; the rest is counted in a Gap event.
#pragma once

#include <stdbool.h>

#include "common/event.h"

typedef struct Fold Fold;

Fold *fold_new(EventSink output);
void fold_free(Fold *fold);

EventSink fold_sink(Fold *fold);
bool fold_is_full(const Fold *fold);
// Sends counts that are due, or with `finished` all that have changed.
void fold_flush(Fold *fold, bool finished);
