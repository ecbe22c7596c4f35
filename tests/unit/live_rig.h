// The aggregator's real state, transactions, workers and verdicts, on a clock that the test moves.
//
// Each call returns once the loop has run out of work. Between calls no worker runs, so a test may change `live->fleet`
// directly, through route.h; the next call commits that.
#pragma once

#include "aggregator/live/report_request.h"

extern int64_t rig_now_us;
extern Live *rig_live;
extern uv_loop_t rig_loop;

// On a new database. One is open at a time.
void live_rig_open(Catalog *catalog, int64_t now_us);
void live_rig_close(void);
// As a new aggregator process would find it.
void live_rig_restart(void);

// Commits what was changed, and makes the verdicts that are due.
void live_rig_settle(void);
// The same, after the aggregator's periodic work.
void live_rig_tick(void);
// As the API gives it; NULL if there is none. Free it with g_free.
char *live_rig_report(const char *job_id, ReportChoice choice);
