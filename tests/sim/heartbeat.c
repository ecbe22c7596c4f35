#include "tests/sim/heartbeat.h"

static const double LOST_AFTER_S = 30, SUMMARY_WINDOW_S = 300;
enum { G2_SUMMARY_LINES = 3 };

static const struct {
    const char *status, *type, *reason;
} WORDS[] = {
    [HEARTBEAT_NO_RETRY] = {"OPRETRY NOT SUPPORT", "OpRetry Not Supported Occurred", "OpRetry is not supported"},
    [HEARTBEAT_CQE] = {"ERROR CQE", "Error cqe Occurred", "1.Network Disconnected, 2.Remote Rank Coredown"},
    [HEARTBEAT_STUCK] = {"STUCK", "Stuck Occurred", "1.Host process is stuck, 2.Device task is stuck"},
    [HEARTBEAT_LOST] = {"LOST", "Heartbeat Lost Occurred", "1. Process has exited, 2. Network Disconnected"},
};

static bool reaches(const SimRank *from, const SimRank *to) {
    return from->server == to->server || (!from->server->cut_off && !to->server->cut_off);
}

static bool is_known(const SimHeartbeatEvent *event) {
    EACH_IN_ARRAY (SimHeartbeatEvent, old, event->subject->run->heartbeat_events)
        if (old->subject == event->subject && old->kind == event->kind && reaches(old->informer, event->informer))
            return true;
    return false;
}

void sim_flood(SimHeartbeatEvent event) {
    SimRun *run = event.subject->run;
    if (run->heartbeat_off || is_known(&event))
        return;
    g_array_append_val(run->heartbeat_events, event);
    EACH (SimRank, rank, run->ranks) {
        if (!reaches(event.informer, rank) || (event.kind == HEARTBEAT_LOST && rank == event.subject))
            continue;
        SimThread thread = {rank, THREAD_HEARTBEAT,
                            event.at_us + (rank == event.informer ? 0 : sim_between_us(run, 0.001, 0.2))};
        if (run->options->dialect == SIM_G3)
            sim_say(
                &thread, SAY_HEARTBEAT,
                "[TaskExecStage][HeartbeatAbnormal]local rank [%s]: crimer rank [%s] status[%s] by informer rank [%s]",
                rank->id, event.subject->id, WORDS[event.kind].status, event.informer->id);
        else
            sim_say(&thread, SAY_HEARTBEAT, "[HCCL_TRACE]rank [%s]: rank [%s] status[%s] by rank [%s]", rank->id,
                    event.subject->id, WORDS[event.kind].status, event.informer->id);
    }
}

static int64_t stuck_poll_us(const SimRun *run) {
    return MAX(sim_exec_timeout_us(run) / 3, sim_delay_us(run, 60));
}

// The event is as old as the wait, counting the time that it took to detect.
static bool fits_wait(const SimHeartbeatEvent *event, const SimThread *thread) {
    const SimRun *run = thread->rank->run;
    int64_t detection_us = event->kind == HEARTBEAT_LOST    ? sim_delay_us(run, LOST_AFTER_S)
                           : event->kind == HEARTBEAT_STUCK ? 2 * stuck_poll_us(run)
                                                            : 0;
    int64_t age_us = thread->at_us - event->at_us;
    return age_us >= 0 && ABS(age_us + detection_us - sim_exec_timeout_us(run)) <= sim_delay_us(run, SUMMARY_WINDOW_S);
}

static void say_summary_line(SimThread *thread, const SimHeartbeatEvent *event) {
    const SimRank *rank = thread->rank;
    time_t arrival_s = sim_wall_us(rank->run->sim, rank->server, event->at_us) / US_PER_S;
    struct tm fields;
    char arrival[32];
    strftime(arrival, sizeof arrival, "%a %b %e %T %Y", gmtime_r(&arrival_s, &fields));
    g_autofree char *discoverer =
        event->kind == HEARTBEAT_LOST ? g_strdup_printf("Discoverer:[%s], ", event->informer->id) : g_strdup("");
    sim_say(thread, SAY_TASK_ERROR,
            "%sCluster Exception Location[IP/ID]:[%s], Arrival Time:[%s], %sExceptionType:[%s], Possible Reason:%s",
            sim_spell(rank, "", "[TaskExecStage][HeartbeatAbnormal]"), event->subject->id, arrival, discoverer,
            WORDS[event->kind].type, WORDS[event->kind].reason);
}

void sim_say_summary(SimThread *thread) {
    const SimRun *run = thread->rank->run;
    int room = run->options->dialect == SIM_G2 ? G2_SUMMARY_LINES : INT_MAX;
    for (SimHeartbeatKind kind = 0; kind < HEARTBEAT_KINDS; kind++)
        EACH_IN_ARRAY (SimHeartbeatEvent, event, run->heartbeat_events)
            if (event->kind == kind && reaches(event->informer, thread->rank) && fits_wait(event, thread) && room-- > 0)
                say_summary_line(thread, event);
}

void sim_idle(SimRank *rank, int64_t since_us) {
    SimRun *run = rank->run;
    if (run->heartbeat_off)
        return;
    double polls = g_rand_double_range(run->sim->random, 1, 1.9);
    SimThread thread = {rank, THREAD_HEARTBEAT, since_us + (int64_t)(polls * (double)stuck_poll_us(run))};
    sim_say(&thread, SAY_HEARTBEAT, "[HCCL_TRACE]rank:%s, count of currently executed operators:5120", rank->id);
    sim_flood((SimHeartbeatEvent){HEARTBEAT_STUCK, rank, rank, thread.at_us});
}

GPtrArray *sim_remote_neighbours(const SimRank *rank) {
    GPtrArray *neighbours = g_ptr_array_new();
    for (SimGroupKind kind = SIM_PP; kind < SIM_GROUP_KINDS; kind++) {
        for (int step = -1; step <= 1 && rank->groups[kind]; step += 2) {
            SimRank *next = kind == SIM_ALL ? sim_across(rank, step) : sim_ring_neighbour(rank, kind, step);
            if (next != rank && !g_ptr_array_find(neighbours, next, NULL))
                g_ptr_array_add(neighbours, next);
        }
    }
    return neighbours;
}

void sim_lose(const SimRank *rank, const SimRank *silent, int64_t since_us) {
    int64_t at_us = since_us + sim_between_us(rank->run, LOST_AFTER_S, LOST_AFTER_S + 0.9);
    if (at_us < rank->end_us)
        sim_flood((SimHeartbeatEvent){HEARTBEAT_LOST, silent, rank, at_us});
}

static void notice_end(const SimRank *gone) {
    g_autoptr(GPtrArray) neighbours = sim_remote_neighbours(gone);
    g_ptr_array_insert(neighbours, 0, sim_ring_neighbour(gone, SIM_TP, -1));
    g_ptr_array_insert(neighbours, 1, sim_ring_neighbour(gone, SIM_TP, 1));
    bool closes_sockets = gone->server->dark_us == SIM_NEVER;
    EACH (SimRank, neighbour, neighbours) {
        bool connected = neighbour->server == gone->server || (!neighbour->port_dead && !gone->port_dead);
        if (closes_sockets && connected && neighbour->end_us > gone->end_us)
            sim_say(&(SimThread){neighbour, THREAD_HEARTBEAT, gone->end_us + sim_between_us(gone->run, 0.01, 0.1)},
                    SAY_HEARTBEAT, "[IRecv]except size [712 Byte], actual size [0 Byte], ret[128207]");
        sim_lose(neighbour, gone, gone->end_us);
    }
}

void sim_notice_ends(SimRun *run, int64_t since_us) {
    EACH (SimRank, rank, run->ranks)
        if (!run->heartbeat_off && rank->end_us >= since_us && rank->end_us != SIM_NEVER)
            notice_end(rank);
}
