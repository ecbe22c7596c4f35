#include "tests/sim/scenarios.h"

#include "tests/sim/startup.h"

const SimScenario sim_scenarios[] = {
    {1, "clean-end", play_clean_end, 2},
    {2, "harmless-noise", play_harmless_noise, 2},
    {3, "rank-killed", play_rank_killed, 2},
    {4, "rank-killed-then-its-server", play_rank_killed_then_its_server, 2},
    {5, "host-hang", play_host_hang, 2},
    {6, "host-hang-without-heartbeat", play_host_hang_without_heartbeat, 2},
    {7, "host-hang-without-timeout", play_host_hang_without_timeout, 2},
    {8, "ai-core-fault", play_ai_core_fault, 2},
    {9, "out-of-memory", play_out_of_memory, 2},
    {10, "chip-failure", play_chip_failure, 2},
    {11, "server-loses-power", play_server_loses_power, 2},
    {12, "port-down", play_port_down, 3},
    {13, "path-broken", play_path_broken, 2},
    {14, "switch-fails", play_switch_fails, 4},
    {15, "cured-flap-then-ai-core-fault", play_cured_flap_then_ai_core_fault, 2},
    {16, "retry-fails", play_retry_fails, 2},
    {17, "dies-before-init", play_dies_before_init, 2},
    {18, "late-for-init", play_late_for_init, 2},
    {19, "wrong-interface", play_wrong_interface, 2},
    {20, "root-port-taken", play_root_port_taken, 2},
    {21, "first-collective-skipped", play_first_collective_skipped, 2},
    {22, "tls-differs", play_tls_differs, 2},
    {23, "count-differs", play_count_differs, 2},
    {24, "wrong-operator", play_wrong_operator, 2},
    {25, "slower-than-timeout", play_slower_than_timeout, 2},
    {26, "deadlock", play_deadlock, 2},
    {27, "ai-core-fault-and-port-down", play_ai_core_fault_and_port_down, 3},
    {28, "host-hang-with-skewed-clocks", play_host_hang_with_skewed_clocks, 4},
    {29, "restart-beside-healthy-job", play_restart_beside_healthy_job, 2},
    {30, "prefill-device-dies", play_prefill_device_dies, 3},
    {0},
};

SimRun *sim_new_job(Sim *sim) {
    return sim_launch(sim, sim->options.job, 0, sim->options.servers, 0);
}

SimRun *sim_training_job(Sim *sim) {
    SimRun *run = sim_new_job(sim);
    sim_start_training(run);
    return run;
}
