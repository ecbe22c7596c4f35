#include "tests/sim/network.h"

#include "tests/sim/heartbeat.h"
#include "tests/sim/stall.h"

static SimThread out_of_retransmissions(SimRank *sender, int64_t since_us) {
    return (SimThread){sender, THREAD_HEARTBEAT, since_us + sim_between_us(sender->run, 34, 35)};
}

int64_t sim_retransmit(SimRank *sender, const SimRank *remote, int64_t since_us) {
    SimThread thread = out_of_retransmissions(sender, since_us);
    if (thread.at_us >= sender->end_us)
        return thread.at_us;
    const char *time = sim_clock_text(sender, thread.at_us, "%F %H:%-M:%S.%f");
    sim_say(&thread, SAY_HCCP_ERROR,
            "ra_hdc_lite_period_poll_cqe(533) : [create][ra_hdc_period_poll]failed CQE status[12], wr[0]");
    if (sender->run->options->dialect == SIM_G3)
        sim_say(&thread, SAY_HEARTBEAT_ERROR,
                "[TaskExecStage][HeartbeatAbnormal][ROCE CQE ERROR]cqe error status[12], time:[%s], "
                "localInfo{server[%s],deviceId[%d],deviceIp[%s]}, remoteIP{server[%s],deviceId[%d],deviceIp[%s]}",
                time, sender->server->address, sender->device, sender->ip, remote->server->address, remote->device,
                remote->ip);
    else
        sim_say(&thread, SAY_HEARTBEAT_ERROR, "[Heartbeat]cqe error status[12], time:[%s],localIP[%s], remoteIP:[%s]",
                time, sender->ip, remote->ip);
    sim_flood((SimHeartbeatEvent){HEARTBEAT_CQE, sender, sender, thread.at_us});
    return thread.at_us;
}

static void notice_cut(SimRank *rank, const SimRank *remote, int64_t since_us) {
    sim_lose(rank, remote, since_us);
    sim_retransmit(rank, remote, since_us);
}

void sim_cut_ports(SimRun *run, int64_t since_us) {
    EACH (SimRank, rank, run->ranks) {
        if (!rank->port_dead)
            continue;
        rank->groups[sim_first_remote_kind(rank)]->broken = true;
        g_autoptr(GPtrArray) neighbours = sim_remote_neighbours(rank);
        EACH (SimRank, neighbour, neighbours) {
            notice_cut(rank, neighbour, since_us);
            if (!neighbour->port_dead)
                notice_cut(neighbour, rank, since_us);
        }
    }
}

SimRank *sim_remote_peer(const SimRank *rank) {
    return sim_ring_neighbour(rank, sim_first_remote_kind(rank), 1);
}

int64_t sim_retry_succeeds(SimRank *sender, int64_t since_us) {
    const SimGroup *group = sender->groups[sim_first_remote_kind(sender)];
    SimThread thread = out_of_retransmissions(sender, since_us);
    sim_say(&thread, SAY_HEARTBEAT,
            "[Heartbeat][SaveQpnForOpRetry]receive a cqe error [12][208], dstrank[%d] identifier[%s]",
            sim_remote_peer(sender)->group_ranks[group->kind], group->name);
    int64_t over_us = thread.at_us + sim_delay_us(sender->run, 7);
    EACH (SimRank, member, group->members)
        sim_say(&(SimThread){member, THREAD_RUNTIME, over_us}, SAY_AICPU,
                "[OpRetry][AICPU]retry exec success, retryCnt [1], tag [%s_%s], take time [7]s", sim_operator(group),
                group->name);
    return over_us;
}

// The wording of "can not retry" is not published, and is built around its known keywords.
void sim_retry_fails(SimRank *sender, int64_t since_us) {
    SimRun *run = sender->run;
    SimGroup *group = sender->groups[sim_first_remote_kind(sender)];
    group->broken = true;
    int64_t over_us = sim_retransmit(sender, sim_remote_peer(sender), since_us) + sim_delay_us(run, 5);
    sim_say(&(SimThread){sender, THREAD_RUNTIME, over_us}, SAY_AICPU_ERROR,
            "[OpRetry][AICPU]hccl aicpu can not retry, tag[%s_%s]", sim_operator(group), group->name);
    sim_flood((SimHeartbeatEvent){HEARTBEAT_NO_RETRY, sender, sender, over_us});
    sim_say(
        &(SimThread){group->members->pdata[0], THREAD_ROOT, over_us + sim_delay_us(run, 0.3)}, SAY_HEARTBEAT_ERROR,
        "[OpRetry][Server]OpRetryServerWaitResp dst rank[%d] with IpInfo[%s] retry fail, command all rank retry fail",
        sender->group_ranks[group->kind], sender->ip);
    EACH (SimRank, member, group->members)
        sim_abort_wait(member, group, over_us + sim_between_us(run, 1, 2));
}
