// Finds why a job is slow, from summaries of its measurements whose size does not grow with its age.
// After a restart the summaries are rebuilt from the stored samples, which are a job's latest.
#pragma once

#include "aggregator/diagnose/slow/findings.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "common/event.h"

typedef struct SlowState SlowState;

SlowState *slow_state_new(void);
void slow_state_free(SlowState *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SlowState, slow_state_free)

// Takes Metrics events and the Settings that name a port's switch, and ignores all others. Keeps nothing of `event`.
// The samples of one device or process must come in order of time, as agents and readers send them: one that is no
// newer than the last is taken for a duplicate.
void slow_state_add(SlowState *state, const Fd__Event *event);
// Frees what is known of the processes whose last sample is older.
void slow_state_forget_ranks(SlowState *state, int64_t before_us);

SlowFindings *slow_diagnose(const SlowState *state, const SlowScope *scope, const SlowThresholds *thresholds);

// Pause frames as a share of received frames, for Metrics with `traffic`; -1 if there was too little traffic to tell.
double slow_pfc_share(const Fd__Metrics *metrics);
