#include "tests/sim/inference.h"

#include "tests/sim/say.h"
#include "tests/sim/startup.h"

// Only the keys that tell the instances apart; what a real pod prints around its table is not known.
static void print_rank_table(const SimRun *run) {
    g_autoptr(GString) table = g_string_new("{\"status\": \"completed\", \"server_list\": [");
    EACH (const SimRank, rank, run->ranks)
        if (rank->device == 0)
            g_string_append_printf(table, "%s{\"server_id\": \"%s\", \"container_ip\": \"%s\"}", rank->rank ? ", " : "",
                                   rank->server->address, rank->server->address);
    SimLine line = {run->init_us, SIM_POD_LOG, .text = sim_text(run->sim, "%s]}", table->str)};
    g_array_append_val(((SimRank *)run->ranks->pdata[0])->lines, line);
}

SimRun *sim_start_instance(Sim *sim, int first, int count) {
    SimRun *run = sim_launch(sim, sim->options.job, first, count, 0);
    sim_start_training(run);
    print_rank_table(run);
    EACH (SimRank, rank, run->ranks) {
        SimThread thread = {rank, THREAD_MAIN, run->init_us};
        if (rank->device == 0)
            sim_say(&thread, SAY_MINDIE, "[endpoint] useTls is 0, localIp is %s, port is 1025", rank->server->address);
        sim_say(&thread, SAY_MINDIE,
                "local link info: global_rank = %d, local_host_ip = %s, local_instance_id = %d, local_device_ip = %s, "
                "local_logic_device_id = %d, local_physical_device_id = %d.",
                rank->rank, rank->server->address, first, rank->ip, rank->logical_device, rank->device);
    }
    return run;
}

void sim_kv_link_fails(SimRank *rank, const SimRank *target, int64_t at_us) {
    sim_say(&(SimThread){rank, THREAD_LINK, at_us}, SAY_MINDIE_ERROR,
            "Link from %s to %s failed, error code is MIE05E01001B", rank->ip, target->ip);
}

// The line's wording is not published, and is built around its known keywords.
void sim_kv_pull_fails(SimRank *rank, const SimRank *target, int64_t at_us) {
    sim_say(&(SimThread){rank, THREAD_LINK, at_us}, SAY_MINDIE_ERROR,
            "pull kv from %s to %s failed, error code is MIE05E01001A", rank->ip, target->ip);
}
