// A process logs its recovery in one file and its errors in another, so a reader folds errors across a recovery. This
// takes them apart again.
#pragma once

#include "common/event.h"

// A new list of a process's events, in order, in which an error that was repeated after a recovery stands twice: with
// its earlier repeats, and at the time of its last. Those two are shallow copies, which go into `*copies`; that array
// is made when the first is.
GPtrArray *repeats_split(const GPtrArray *events, GPtrArray **copies);
