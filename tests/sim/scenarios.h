// The scenarios, by the stage that fails. `x` is the culprit in each. scenarios.c numbers and names them.
#pragma once

#include "tests/sim/answer.h"

// The simulation's job, on all servers, before it has logged anything.
SimRun *sim_new_job(Sim *sim);
// The same once its communicators are made.
SimRun *sim_training_job(Sim *sim);

void play_clean_end(Sim *sim);
void play_harmless_noise(Sim *sim);
void play_rank_killed(Sim *sim);
void play_rank_killed_then_its_server(Sim *sim);
void play_host_hang(Sim *sim);
void play_host_hang_without_heartbeat(Sim *sim);
void play_host_hang_without_timeout(Sim *sim);
void play_ai_core_fault(Sim *sim);
void play_out_of_memory(Sim *sim);
void play_chip_failure(Sim *sim);
void play_wrong_operator(Sim *sim);
void play_slower_than_timeout(Sim *sim);
void play_deadlock(Sim *sim);
void play_host_hang_with_skewed_clocks(Sim *sim);
void play_restart_beside_healthy_job(Sim *sim);
void play_prefill_device_dies(Sim *sim);

void play_server_loses_power(Sim *sim);
void play_port_down(Sim *sim);
void play_path_broken(Sim *sim);
void play_switch_fails(Sim *sim);
void play_cured_flap_then_ai_core_fault(Sim *sim);
void play_retry_fails(Sim *sim);
void play_ai_core_fault_and_port_down(Sim *sim);

void play_dies_before_init(Sim *sim);
void play_late_for_init(Sim *sim);
void play_wrong_interface(Sim *sim);
void play_root_port_taken(Sim *sim);
void play_first_collective_skipped(Sim *sim);
void play_tls_differs(Sim *sim);
void play_count_differs(Sim *sim);
