// Scenarios in which a process or its device fails in the middle of a job, and those in which nothing does.
#include <signal.h>

#include "tests/sim/heartbeat.h"
#include "tests/sim/inference.h"
#include "tests/sim/network.h"
#include "tests/sim/own_faults.h"
#include "tests/sim/scenarios.h"
#include "tests/sim/stall.h"
#include "tests/sim/startup.h"

// Rank 0 saves the model after the others have left, and so loses their heartbeats.
static void end_cleanly(SimRun *run, int64_t at_us) {
    EACH (SimRank, rank, run->ranks)
        sim_shut_down(rank, at_us + (rank->rank ? sim_between_us(run, 0, 3) : sim_delay_us(run, 40)), 0);
    sim_notice_ends(run, at_us);
    sim_blame_nobody(run, SIM_HEALTHY, "");
}

void play_clean_end(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    end_cleanly(run, run->fault_us);
}

// One server writes a checkpoint for two thirds of the timeout, while the others wait at a barrier.
void play_harmless_noise(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    sim_allocator_recovers(x, run->fault_us - sim_delay_us(run, 5));
    EACH (SimRank, writer, sim_stranger(x)->groups[SIM_TP]->members)
        sim_idle(writer, run->fault_us);
    end_cleanly(run, run->fault_us + 2 * sim_exec_timeout_us(run));
}

// Logs cannot tell a kill from a freeze.
static SimAnswer *blame_killed(const SimRank *x) {
    SimAnswer *answer = sim_blame(x, "exited restart-job");
    sim_logs_may_say(answer, x->name, "heartbeat-lost investigate");
    // A launcher that acts before the heartbeat is lost leaves nothing about the victim in any log.
    if (x->run->options->launcher_kills)
        sim_logs_may_say(answer, "", NULL);
    return answer;
}

void play_rank_killed(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    sim_kill(x, run->fault_us, SIGKILL);
    if (sim->options.seed % 2)
        sim_retransmit(sim_remote_peer(x), x, run->fault_us);
    sim_stall(run, run->fault_us);
    blame_killed(x);
}

void play_rank_killed_then_its_server(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    sim_kill(x, run->fault_us, SIGKILL);
    EACH (SimRank, mate, x->groups[SIM_TP]->members)
        sim_kill(mate, run->fault_us + sim_between_us(run, 5, 5.1), SIGTERM);
    sim_stall(run, run->fault_us);
    sim_logs_may_say(blame_killed(x), x->server->name, "heartbeat-lost investigate");
}

// Without the heartbeat, nothing says that it stood still, only that it did not come.
static SimAnswer *hang(SimRank *x) {
    x->stopped = true;
    sim_idle(x, x->run->fault_us);
    sim_stall(x->run, x->run->fault_us);
    return sim_blame(x, x->run->heartbeat_off ? "absent investigate" : "stuck investigate");
}

void play_host_hang(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    hang(sim_culprit(run));
    sim_hosts_report_waiting(run, run->fault_us, run->fault_us + sim_exec_timeout_us(run));
}

void play_host_hang_without_heartbeat(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    run->heartbeat_off = true;
    hang(sim_culprit(run));
}

// No error line is ever logged. Someone cancels the job.
void play_host_hang_without_timeout(Sim *sim) {
    sim->options.exec_timeout_s = 0;
    SimRun *run = sim_training_job(sim);
    int64_t cancel_us = run->fault_us + sim_delay_us(run, 400);
    hang(sim_culprit(run));
    sim_hosts_report_waiting(run, run->fault_us, cancel_us);
    sim_cancel(run, cancel_us);
}

static SimRank *fail_by_itself(SimRank *x, void (*fault)(SimRank *rank, int64_t at_us)) {
    fault(x, x->run->fault_us);
    sim_stall(x->run, x->run->fault_us);
    return x;
}

void play_ai_core_fault(Sim *sim) {
    sim_blame_kernel_crash(fail_by_itself(sim_culprit(sim_training_job(sim)), sim_ai_core_fails));
}

void play_out_of_memory(Sim *sim) {
    sim_blame(fail_by_itself(sim_culprit(sim_training_job(sim)), sim_memory_runs_out), "own-fault fix-job");
}

void play_chip_failure(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    for (int side = -1; side <= 1; side += 2)
        sim_fail_copy(sim_ring_neighbour(x, SIM_TP, side), x, run->fault_us + sim_between_us(run, 0.2, 3));
    sim_blame(fail_by_itself(x, sim_chip_fails), "own-fault drain-node");
}

void play_wrong_operator(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    x->odd_operator = "AllGather";
    run->world->broken = true;
    sim_stall(run, run->fault_us);
    sim_blame(x, "operator-mismatch fix-job");
}

void play_slower_than_timeout(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    hang(x);
    sim_time_out(x, x->groups[SIM_TP], run->fault_us + sim_exec_timeout_us(run) + sim_delay_us(run, 300));
}

// One rank calls the world's collective before its server's, and its mates call them the other way round.
void play_deadlock(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    sim_culprit(run)->blocked_in = run->world;
    sim_stall(run, run->fault_us);
    sim_blame_nobody(run, SIM_DEADLOCK, "deadlock fix-job");
}

void play_host_hang_with_skewed_clocks(Sim *sim) {
    SimServer *ahead = sim->servers->pdata[1], *abroad = sim->servers->pdata[2];
    ahead->clock_ahead_us = US_PER_S * 40 * 60;
    abroad->zone_us -= US_PER_S * 8 * 3600;
    play_host_hang_without_heartbeat(sim);
    ((SimAnswer *)sim->answers->pdata[0])->noted = ahead->name;
}

void play_restart_beside_healthy_job(Sim *sim) {
    SimRun *first = sim_training_job(sim);
    SimRank *x = sim_culprit(first);
    sim_blame_kernel_crash(fail_by_itself(x, sim_ai_core_fails));

    int servers = sim->options.servers;
    SimRun *second = sim_launch(sim, first->job, 0, servers, sim_finish(first) + sim_delay_us(first, 45));
    sim_start_training(second);
    hang(second->ranks->pdata[sim_stranger(x)->rank]);

    SimRun *healthy = sim_launch(sim, sim_text(sim, "%s-neighbour", first->job), 0, 2, sim_delay_us(first, 90));
    sim_start_training(healthy);
    end_cleanly(healthy, second->fault_us + sim_delay_us(first, 90));
}

// One prefill instance and two decode instances, which fail to reach the dead device and serve on until stopped.
void play_prefill_device_dies(Sim *sim) {
    int size = sim->options.servers / 3, prefill_size = sim->options.servers - 2 * size;
    SimRun *prefill = sim_start_instance(sim, 0, prefill_size);
    SimRank *x = sim_culprit(prefill);
    sim_kill(x, prefill->fault_us, SIGKILL);
    sim_stall(prefill, prefill->fault_us);
    int64_t stop_us = sim_finish(prefill) + sim_delay_us(prefill, 120);

    SimRun *pulling = sim_start_instance(sim, prefill_size, size);
    SimRun *linking = sim_start_instance(sim, prefill_size + size, size);
    sim_kv_pull_fails(pulling->ranks->pdata[x->device], x, prefill->fault_us + sim_delay_us(prefill, 2));
    sim_kv_link_fails(linking->ranks->pdata[x->device], x, prefill->fault_us + sim_delay_us(prefill, 20));
    sim_cancel(pulling, stop_us);
    sim_cancel(linking, stop_us);
    SimAnswer *answer = sim_blame(x, "exited restart-job");
    sim_logs_may_say(answer, x->name, "heartbeat-lost investigate");
    if (sim->options.launcher_kills)
        sim_logs_may_say(answer, x->name, "kv-link investigate");
}
