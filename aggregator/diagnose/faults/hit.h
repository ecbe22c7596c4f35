// What selection and ranking both ask of a hit.
#pragma once

#include "aggregator/diagnose/fault_events.h"

// ROLE_OTHER for a code that the catalogue lacks.
FaultRole fault_hit_role(const FaultHit *hit);

// Whether it is just the first of a run of CANN errors, which no entry describes.
bool fault_hit_is_unlisted(const FaultHit *hit);

// What the reader noted about the line under this name, or NULL.
const char *fault_hit_attribute(const FaultHit *hit, const char *name);

// A total order: by time, with unknown times last, then by place in the file.
int fault_hit_compare(const FaultHit *a, const FaultHit *b);
// The time of the last repeat that is folded into it.
int64_t fault_hit_last_us(const FaultHit *hit);
