// Scenarios in which a communicator cannot be made, or cannot set up its links.
#include "tests/sim/heartbeat.h"
#include "tests/sim/links.h"
#include "tests/sim/scenarios.h"
#include "tests/sim/stall.h"
#include "tests/sim/startup.h"

// Only init from root info negotiates, and the root's server must get as far as listening.
static SimRank *culprit_of_negotiation(Sim *sim) {
    sim->options.rank_table = false;
    SimRun *run = sim_new_job(sim);
    SimRank *x = sim_culprit(run);
    run->fault_us = run->init_us;
    sim_start_processes(run);
    return x->server->index == 0 ? sim_across(x, 1) : x;
}

// Only the environment of such a process says which rank it is.
static SimAnswer *blame_unidentified(const SimRank *x, const char *findings) {
    SimAnswer *answer = sim_blame(x, findings);
    sim_logs_may_say(answer, sim_text(x->run->sim, "%s rank-%d", SIM_WORLD, x->rank), "no-log investigate");
    sim_logs_may_say(answer, sim_text(x->run->sim, "%s device-Unknown", x->server->name), findings);
    return answer;
}

void play_dies_before_init(Sim *sim) {
    SimRank *x = culprit_of_negotiation(sim);
    sim_bad_setting(x, x->run->init_us - sim_delay_us(x->run, 2));
    sim_negotiation_times_out(x->run);
    // Only since CANN 8.5 is the bad setting logged.
    SimAnswer *answer = blame_unidentified(x, sim->options.dialect == SIM_G3 ? "own-fault fix-job" : "exited fix-job");
    if (sim->options.launcher_kills && sim->options.dialect == SIM_G2)
        sim_logs_may_say(answer, "", NULL);
}

void play_late_for_init(Sim *sim) {
    SimRank *x = culprit_of_negotiation(sim);
    SimRun *run = x->run;
    x->stopped = true;
    sim_negotiation_times_out(run);
    sim_root_unreachable(x, run->init_us + sim_connect_timeout_us(run) + sim_delay_us(run, 80));
    // A fork has its parent's environment.
    if (sim->options.launcher_kills)
        blame_unidentified(x, "absent investigate")->has_only_logs = x->is_fork;
    else
        sim_blame(x, "late fix-job");
}

void play_wrong_interface(Sim *sim) {
    SimRank *x = culprit_of_negotiation(sim);
    SimRun *run = x->run;
    x->server->interface = "docker0";
    x->server->address = sim->options.ipv6 ? "fd00:17::1" : "172.17.0.1";
    EACH (SimRank, mate, x->groups[SIM_TP]->members) {
        mate->stopped = true;
        sim_root_unreachable(mate, run->init_us + sim_between_us(run, 0.1, 1));
    }
    sim_negotiation_times_out(run);
    sim_blame_both(run, x->server->name, NULL, "unreachable check-network");
}

// The communicator is one that the server's ranks make at first use. The mates wait for root info that never comes.
void play_root_port_taken(Sim *sim) {
    sim->options.rank_table = false;
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    sim_root_port_taken(x, run->fault_us);
    EACH (SimRank, mate, x->groups[SIM_TP]->members) {
        mate->stopped = true;
        if (mate != x)
            sim_idle(mate, run->fault_us);
    }
    sim_stall(run, run->fault_us);
    sim_blame(x, "own-fault fix-job");
}

void play_first_collective_skipped(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    sim_links_wait_for_absent(x, run->fault_us);
    sim_blame(x, "absent investigate");
}

void play_tls_differs(Sim *sim) {
    SimRun *run = sim_new_job(sim);
    SimRank *x = sim_culprit(run);
    x->tls_off = true;
    if (sim->options.dialect == SIM_G3 && !sim->options.rank_table) {
        run->fault_us = run->init_us;
        sim_start_processes(run);
        sim_tls_check_fails(x);
    } else {
        sim_start_training(run);
        sim_links_refused_by_tls(x, run->fault_us);
    }
    sim_blame(x, "tls-mismatch check-network");
}

void play_count_differs(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    SimRank *x = sim_culprit(run);
    sim_links_find_other_count(x, run->fault_us);
    sim_blame(x, "mismatch fix-job");
}
