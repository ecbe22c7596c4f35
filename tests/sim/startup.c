#include "tests/sim/startup.h"

#include "tests/sim/say.h"

static int device_type(const SimRank *rank) {
    return rank->run->options->devices == 16 ? 4 : 2;
}

static void say_timeout(SimThread *thread, const char *name, int seconds, int usual_s, const char *fraction) {
    sim_say(thread, SAY_INIT, "%s%s set by %s to [%d%s]s", sim_spell(thread->rank, "", "[HCCL_ENV] "), name,
            seconds == usual_s ? "default" : "environment", seconds, fraction);
}

// A fork has CANN loaded already. Since 8.5, "attr init success" is a debug line.
static void say_loaded(SimThread *thread) {
    if (thread->rank->is_fork)
        return;
    if (thread->rank->run->options->dialect == SIM_G2)
        sim_say(thread, SAY_START, "attr init success, timeout=0ms.");
    else
        sim_say(thread, SAY_RUNTIME, "GetVisibleDevices: ASCEND_RT_VISIBLE_DEVICES param was not set");
}

static void say_start(SimRank *rank) {
    const SimOptions *options = rank->run->options, usual = sim_default_options();
    SimThread thread = {rank, THREAD_MAIN, rank->start_us + sim_delay_us(rank->run, 1)};
    say_loaded(&thread);
    say_timeout(&thread, "HCCL_CONNECT_TIMEOUT", options->connect_timeout_s, usual.connect_timeout_s, "");
    say_timeout(&thread, "HCCL_EXEC_TIMEOUT", options->exec_timeout_s, usual.exec_timeout_s,
                sim_spell(rank, "", ".00"));
    sim_say(&thread, SAY_DEVICE_HCCP, "rs_ssl_init(1402) : TLS SWITCH (%d)", !rank->tls_off);
}

void sim_start_processes(SimRun *run) {
    EACH (SimRank, parent, run->parents)
        say_loaded(&(SimThread){parent, THREAD_MAIN, parent->start_us});
    EACH (SimRank, rank, run->ranks)
        say_start(rank);
}

static void say_root_info_entry(SimThread *thread, const SimGroup *group) {
    const SimRank *rank = thread->rank, *root = group->members->pdata[0];
    int position = rank->group_ranks[group->kind];
    if (rank == root) {
        sim_say(thread, SAY_INIT, "Entry-HcclGetRootInfo:rootInfo[0xffffc81d20a0], deviceLogicId[%d]",
                rank->logical_device);
        sim_say(thread, SAY_INIT, "[HCCL_TRACE]HcclGetRootInfo success, take time [2141]us, identifier[%s]",
                group->generated_id);
    }
    sim_say(thread, SAY_INIT,
            "Entry-HcclCommInitRootInfoConfigInner:ranks[%u], rank[%d], rootinfo: host ip[%s] port[%d] nicDeploy[1] "
            "identifier[%s], deviceLogicId[%d]",
            group->members->len, position, root->server->address, 60000 + root->device, group->name,
            rank->logical_device);
    sim_say(thread, SAY_INIT,
            "[HCCL_TRACE]%sSetupAgent rankNum[%u], rank[%d], rootInfo identifier[%s], server[%s%%%s], "
            "serverPort[%d]deviceType[%d], logicDevId[%d], phydevId[%d], deviceIp[%s]",
            sim_spell(rank, "", "[Flat]"), group->members->len, position, group->generated_id, rank->server->address,
            rank->server->interface, 60000 + root->device, device_type(rank), rank->logical_device, rank->device,
            rank->ip);
}

static void say_entry(SimThread *thread, const SimGroup *group) {
    const SimRank *rank = thread->rank;
    if (!rank->run->options->rank_table)
        say_root_info_entry(thread, group);
    else if (group->kind == SIM_ALL)
        sim_say(thread, SAY_INIT,
                "Entry-HcclCommInitClusterInfo: clusterInfo[/config/hccl.json], rank[%d], deviceLogicId[%d].",
                rank->rank, rank->logical_device);
    else
        sim_say(thread, SAY_INIT, "Entry-HcclCreateSubCommConfig: rankNum[%u], rank[%d], deviceLogicId[%d]",
                group->members->len, rank->group_ranks[group->kind], rank->logical_device);
}

static void say_key_info(SimThread *thread, const SimGroup *group) {
    const SimRank *rank = thread->rank;
    unsigned size = group->members->len, devices = rank->run->options->devices;
    unsigned servers = group->kind == SIM_TP || group->kind == SIM_ALL ? size / devices : size;
    bool super_pods = devices == 16;
    sim_say(thread, SAY_INIT,
            "[Communicator Key Info]identifier[%s] rankSize[%u] serverNum[%u] moduleNum[%u] superPodNum[%u] "
            "multiModuleDiffDeviceNumMode[0] multiSuperPodDiffServerNumMode[0]",
            group->name, size, servers, servers, super_pods ? servers : 0);
    sim_say(thread, SAY_INIT,
            "[LocalRank Key Info]userRank[%d] hostIp[%s] devicePhyId[%d] server[%s] deviceIp[%s] superPodId[%d] "
            "useSuperPodMode[%d] isStandardCard[0]",
            rank->group_ranks[group->kind], rank->server->address, rank->device, rank->server->address, rank->ip,
            super_pods ? rank->server->index : 0, super_pods);
}

static void say_listening(SimThread *thread, const char *kind, const char *ip) {
    sim_say(thread, SAY_INIT,
            "[Start][%s]Listen on ip[%s], port[16666] %s, devPhyId[%d], devLogicId[%d], isAutoPort[0]", kind, ip,
            sim_spell(thread->rank, "sucess", "success"), thread->rank->device, thread->rank->logical_device);
}

static void say_success(SimThread *thread, const SimGroup *group) {
    const SimRank *rank = thread->rank;
    int position = rank->group_ranks[group->kind];
    if (!rank->run->options->rank_table)
        sim_say(thread, SAY_INIT,
                "[HCCL_TRACE]HcclCommInitRootInfoConfigInner success, take time [731902]us, rankNum[%u], rank[%d]",
                group->members->len, position);
    else if (group->kind == SIM_ALL)
        sim_say(thread, SAY_INIT,
                "[HCCL_TRACE]HcclCommInitClusterInfo success, take time [731902]us, clusterInfo[/config/hccl.json], "
                "rank[%d], deviceLogicId[%d].",
                position, rank->logical_device);
    else
        sim_say(thread, SAY_INIT,
                "[HCCL_TRACE]HcclCreateSubCommConfig success, take time [9177]us, sub commm identifier[%s], "
                "rankNum[%u], rank[%d], deviceLogicId[%d]",
                group->name, group->members->len, position, rank->logical_device);
}

static void say_ready(SimThread *thread, const SimGroup *group) {
    const SimRank *rank = thread->rank;
    const SimOptions *options = rank->run->options;
    if (options->dialect == SIM_G3)
        say_key_info(thread, group);
    if (group->kind == SIM_ALL) {
        say_listening(thread, "Vnic", rank->vnic_ip);
        say_listening(thread, "Nic", rank->ip);
    }
    sim_say(thread, SAY_INIT,
            "hcclCommInitInfo:commId[hccl-%d-0-%" G_GINT64_FORMAT "-hccl_world_group], rank[%d], totalRanks[%u], "
            "serverId[%s%s%s], deviceType[%d],logicDevId[%d], identifier[%s]",
            rank->pid, (options->epoch_us + rank->start_us) / US_PER_S, rank->group_ranks[group->kind],
            group->members->len, rank->server->address, options->rank_table ? "" : "%",
            options->rank_table ? "" : rank->server->interface, device_type(rank), rank->logical_device, group->name);
    say_success(thread, group);
}

// Members arrive within a second of each other, the root first, and all leave together.
static void make_group(SimRun *run, const SimGroup *group) {
    int64_t at_us = run->init_us + sim_delay_us(run, group->kind == SIM_ALL ? 0 : 2 + 2 * group->kind);
    EACH (SimRank, rank, group->members) {
        bool root = rank->group_ranks[group->kind] == 0;
        SimThread thread = {rank, THREAD_MAIN, at_us + (root ? 0 : sim_between_us(run, 0.1, 1))};
        say_entry(&thread, group);
        thread.at_us = at_us + sim_between_us(run, 1.5, 1.6);
        say_ready(&thread, group);
    }
}

void sim_start_training(SimRun *run) {
    sim_start_processes(run);
    EACH (SimGroup, group, run->groups)
        make_group(run, group);
}

void sim_enter_world(SimRank *rank, int64_t at_us) {
    say_entry(&(SimThread){rank, THREAD_MAIN, at_us}, rank->run->world);
}

void sim_shut_down(SimRank *rank, int64_t at_us, int status) {
    SimThread thread = {rank, THREAD_MAIN, at_us};
    for (SimGroupKind kind = 0; kind < SIM_GROUP_KINDS; kind++)
        if (rank->groups[kind])
            sim_say(&thread, SAY_INIT,
                    "Entry-HcclCommDestroy op_base comm destroy complete, take time [61344]us, group[%s], "
                    "deviceLogicId[%d].",
                    rank->groups[kind]->name, rank->logical_device);
    sim_exit(rank, thread.at_us + sim_between_us(rank->run, 0.5, 1.5), status);
}
