#include "tests/sim/stall.h"

#include "tests/sim/heartbeat.h"

static bool enters(const SimRank *rank, const SimGroup *group) {
    if (rank->failed_in)
        return group->kind < rank->failed_in->kind;
    return !rank->stopped && !rank->blocked_in && rank->end_us == SIM_NEVER;
}

static bool can_complete(const SimGroup *group) {
    EACH (SimRank, member, group->members)
        if (!enters(member, group))
            return false;
    return !group->broken;
}

static void block_step(SimRun *run) {
    for (SimGroupKind kind = 0; kind < SIM_GROUP_KINDS; kind++) {
        EACH (SimGroup, group, run->groups) {
            if (group->kind != kind || can_complete(group))
                continue;
            EACH (SimRank, member, group->members)
                if (enters(member, group))
                    member->blocked_in = group;
        }
    }
}

void sim_stall(SimRun *run, int64_t since_us) {
    sim_notice_ends(run, since_us);
    block_step(run);
    if (run->options->exec_timeout_s == 0)
        return;
    EACH (SimRank, rank, run->ranks)
        if (rank->blocked_in)
            sim_time_out(rank, rank->blocked_in, since_us + sim_between_us(run, 0.05, 4));
    sim_notice_ends(run, since_us + sim_exec_timeout_us(run));
}

void sim_hosts_report_waiting(SimRun *run, int64_t since_us, int64_t until_us) {
    int64_t period_us = sim_delay_us(run, 180);
    EACH (SimRank, rank, run->ranks) {
        SimThread thread = {rank, THREAD_RUNTIME, since_us + sim_between_us(run, 0, 4)};
        while (rank->blocked_in && (thread.at_us += period_us) < until_us)
            sim_say(&thread, SAY_RUNTIME, "%s",
                    sim_spell(rank, "ReportTimeoutProc: report timeout! streamId=6, taskId=4417",
                              "SynchronizeExecutedTask: report three minutes timeout! stream_id=6, task_id=4417, "
                              "pendingNum=12."));
    }
}
