// Writing log records for a rank.
#pragma once

#include "tests/sim/run.h"

// CANN cuts a record here, newline included.
enum { SIM_RECORD_BYTES = 1023 };

// Who speaks: decides the file, the level, the module and what comes before the message.
typedef enum {
    SAY_START,
    SAY_INIT,
    SAY_INIT_ERROR,
    SAY_LINK_ERROR,
    SAY_HEARTBEAT,
    SAY_HEARTBEAT_ERROR,
    SAY_TASK_ERROR,
    SAY_RUNTIME,
    SAY_RUNTIME_ERROR,
    SAY_APP_ERROR,
    SAY_HCCP_ERROR,
    SAY_DEVICE_HCCP,
    SAY_AICPU,
    SAY_AICPU_ERROR,
    SAY_MINDIE,
    SAY_MINDIE_ERROR,
} SimLogSource;

// Threads of a process. Each link is set up by a thread of its own, from THREAD_LINK on.
enum { THREAD_MAIN, THREAD_ROOT, THREAD_HEARTBEAT, THREAD_RUNTIME, THREAD_LINK };

// A thread at a moment. Each record moves the moment on a little.
typedef struct {
    SimRank *rank;
    int thread;
    int64_t at_us;
} SimThread;

void sim_say(SimThread *thread, SimLogSource source, const char *format, ...) G_GNUC_PRINTF(3, 4);

// The spelling of the rank's dialect.
const char *sim_spell(const SimRank *rank, const char *g2, const char *g3);

// A moment on the rank's clock, in g_date_time_format's notation.
const char *sim_clock_text(const SimRank *rank, int64_t at_us, const char *format);

// A moment as a record's header spells it: 2026-03-09-09:00:00.413.984.
WallText sim_header_time(int64_t wall_us);
