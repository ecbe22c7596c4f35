// What ranks.c shares with the files that end ranks and resume them.
#pragma once

#include "agent/collect/logs/root_search.h"
#include "agent/collect/ranks/launches.h"
#include "agent/collect/ranks/rank.h"
#include "agent/collect/ranks/ranks.h"
#include "agent/collect/ranks/side_logs.h"

typedef struct {
    Rank *rank;           // NULL once it has ended; its files are then not taken up again
    int64_t exit_seen_us; // monotonic
    Stall searching;      // for side logs
    Stall attaching;      // its consoles
    unsigned pipe_tries;  // left
    bool attached;        // its consoles, at least once
    bool child_has_logs;  // as when it is a script
    bool plog_read;       // as far as it went when the rank was found
    bool skipped_files;   // device logs, until then
    bool resumed;         // and its files are still being looked for
} Followed;

struct Ranks {
    RanksContext context;
    LogRoots *roots;
    Processes *processes;
    RootSearch *root_search;
    RankContext rank_context;
    Launches *launches;
    Consoles *consoles;
    SideLogs *side_logs;
    GHashTable *followed; // Process -> Followed; each has joined `roots`
    GQueue workers;       // Process; started by a launcher, and not adopted yet
    uv_timer_t *reaper;
    unsigned polls;
    bool exit_is_new; // so side logs get a last search
    bool swept;
};

// ranks.c

void ranks_report_stalled_root(const Ranks *ranks, const Process *process);
void ranks_attach_consoles(Ranks *ranks, Process *process, Followed *followed);
Followed *ranks_follow(Ranks *ranks, Process *process, RankRecord *record);
void ranks_sample(const Ranks *ranks, const Process *process, const Rank *rank);
// Reports a gap once for each job, which `told` lists.
void ranks_tell_job(const Ranks *ranks, const Rank *rank, const char *reason, GHashTable *told);

// ranks_exit.c. The exit goes after the last line of the logs, or ahead of those that hang. These are read when they
// answer again. Returns false if it should be tried again soon.
bool ranks_wind_up(Ranks *ranks, Process *process, Followed *followed);

// ranks_resume.c. Takes up the ranks of the agent's last run.
void ranks_resume(Ranks *ranks);
