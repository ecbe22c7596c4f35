// Builds an attempt, and keeps it up between verdicts.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"

// Places the scope's runs on devices and joins their communicators. The attempt borrows both arguments, and holds until
// `events->topology_changed`.
Attempt *attempt_new(const JobEvents *events, const AttemptScope *scope);
void attempt_free(Attempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)

// Makes it ready for a verdict, from events that are settled. The first time is like any other, with a change in every
// rank. `now_us` is 0 once the job has ended. Returns how many ranks' waits it had to read.
unsigned attempt_update(Attempt *attempt, const Catalog *catalog, int64_t now_us);
