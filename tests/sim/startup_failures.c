#include "tests/sim/say.h"
#include "tests/sim/startup.h"

enum { RANKS_PER_LINE = 8 };

static const char *stage(const SimRank *rank) {
    return sim_spell(rank, "[Get][Connection]", "[InitGroupStage][RanktableDetect]");
}

static void exit_soon(const SimThread *thread) {
    sim_exit(thread->rank, thread->at_us + sim_between_us(thread->rank->run, 1, 2), 1);
}

static void fail_init(SimThread *thread, int code) {
    const SimRank *rank = thread->rank;
    sim_say(thread, SAY_INIT_ERROR,
            "[InitCommRootInfo]Init failed, return[0x00000000050000%02x], rankNum[%u], rank[%d], rootInfo "
            "identifier[%s], server[%s%%%s], logicDevId[%d]",
            code, rank->run->ranks->len, rank->rank, rank->run->world->name, rank->server->address,
            rank->server->interface, rank->logical_device);
    exit_soon(thread);
}

static void say_connected_ranks(SimThread *thread, const GPtrArray *connected) {
    const char *prefix = sim_spell(thread->rank, "[TopoInfoExchangeServer][DisplayConnectionedRank]",
                                   "[InitGroupStage][DisplayConnectedRank]");
    unsigned lines = (connected->len + RANKS_PER_LINE - 1) / RANKS_PER_LINE;
    sim_say(thread, SAY_INIT_ERROR, "%stotal connected num is [%u],line num is [%u]", prefix, connected->len, lines);
    if (thread->rank->run->options->dialect == SIM_G3)
        sim_say(thread, SAY_INIT_ERROR, "%sneed connect rankNum is [%u]", prefix, thread->rank->run->ranks->len);
    for (unsigned line = 0; line < lines; line++) {
        g_autoptr(GString) list = g_string_new(NULL);
        for (unsigned i = line * RANKS_PER_LINE; i < MIN(connected->len, (line + 1) * RANKS_PER_LINE); i++)
            g_string_append_printf(list, "%s[%016d]", list->len ? "," : "", ((SimRank *)connected->pdata[i])->rank);
        sim_say(thread, SAY_INIT_ERROR, "%sconnected rankinfo[LINE %u]: %s;", prefix, line, list->str);
    }
}

static void hear_no_answer(SimThread *thread, const char *missing) {
    if (thread->rank->run->options->dialect == SIM_G3) {
        sim_say(thread, SAY_INIT_ERROR, "%s TopoDetect ERROR occur fault_type[1], fault_info[\"[%s]\"]",
                stage(thread->rank), missing);
    } else {
        sim_say(thread, SAY_INIT_ERROR,
                "[Recv][RaSocket]errNo[0x000000000500000d] recv fail, data[0xffffc81d1f44], size[4]");
        sim_say(thread, SAY_INIT_ERROR, "[Recv][ClusterInfoMsg]receive msg length from fdhandle failed, ret[13]");
    }
    fail_init(thread, 4);
}

static void enter_on_time(SimRank *rank) {
    sim_enter_world(rank, rank->run->init_us + (rank->rank ? sim_between_us(rank->run, 0.1, 1) : 0));
}

void sim_negotiation_times_out(SimRun *run) {
    g_autoptr(GPtrArray) connected = g_ptr_array_new();
    g_autoptr(GString) missing = g_string_new(NULL);
    EACH (SimRank, rank, run->ranks) {
        if (rank->stopped)
            g_string_append_printf(missing, "%d,", rank->rank);
        else
            g_ptr_array_add(connected, rank);
    }

    SimThread root = {run->ranks->pdata[0], THREAD_ROOT, run->init_us + sim_connect_timeout_us(run)};
    sim_say(&root, SAY_INIT_ERROR, "%stopo exchange server get socket timeout! timeout[%d s]", stage(root.rank),
            run->options->connect_timeout_s);
    say_connected_ranks(&root, connected);
    if (run->options->dialect == SIM_G3)
        sim_say(&root, SAY_INIT_ERROR, "[TopoInfoExchangeServer]failed to connect rankList:[%s]", missing->str);
    EACH (SimRank, rank, connected) {
        enter_on_time(rank);
        hear_no_answer(&(SimThread){rank, THREAD_MAIN, root.at_us + sim_between_us(run, 0, 0.2)}, missing->str);
    }
}

void sim_root_unreachable(SimRank *rank, int64_t entered_us) {
    const SimRank *root = rank->run->ranks->pdata[0];
    sim_enter_world(rank, entered_us);
    SimThread thread = {rank, THREAD_MAIN, entered_us + sim_connect_timeout_us(rank->run)};
    sim_say(&thread, SAY_INIT_ERROR, "%stopo exchange agent get socket timeout! timeout[%d%s]", stage(rank),
            rank->run->options->connect_timeout_s, sim_spell(rank, "", " s"));
    sim_say(&thread, SAY_INIT_ERROR,
            "[TopoInfoExchangeAgent][Setup]TopoExchangeAgent: connect server[%s : 60000] failed",
            root->server->address);
    fail_init(&thread, 9);
}

// "[<server>/<rank>,<rank>];" for each server, as far as a record can hold it.
static char *ranks_with_tls(const SimRun *run) {
    GString *list = g_string_new(NULL);
    const SimServer *open = NULL;
    EACH (SimRank, rank, run->ranks) {
        if (rank->tls_off || list->len > SIM_RECORD_BYTES)
            continue;
        if (rank->server == open)
            g_string_append_printf(list, ",%d", rank->rank);
        else
            g_string_append_printf(list, "%s[%s/%d", open ? "];" : "", rank->server->address, rank->rank);
        open = rank->server;
    }
    return g_string_free(g_string_append(list, "];"), FALSE);
}

void sim_tls_check_fails(SimRank *odd) {
    SimRun *run = odd->run;
    g_autofree char *enabled = ranks_with_tls(run);
    EACH (SimRank, rank, run->ranks) {
        enter_on_time(rank);
        SimThread thread = {rank, THREAD_MAIN, run->init_us + sim_between_us(run, 1.5, 1.6)};
        sim_say(&thread, SAY_INIT_ERROR,
                "[InitGroupStage][RanktableCheck] Value Disable for config \"tls\" is invalid. Expected: \"All ranks "
                "are consistent. Current status: rankList for enabled tls: %s rankList for disabled tls:[%s/%d]; "
                "rankList for query failure tls:N/A.\"",
                enabled, odd->server->address, odd->rank);
        fail_init(&thread, 1);
    }
}

// The stage keyword came with G3, and G2's wording is not known: there the rank exits without a line.
void sim_bad_setting(SimRank *rank, int64_t at_us) {
    SimThread thread = {rank, THREAD_MAIN, at_us};
    if (rank->run->options->dialect == SIM_G3)
        sim_say(&thread, SAY_INIT_ERROR,
                "[InitGroupStage][EnvConfig]errNo[0x0000000005000001] In init env variable param, parse HCCL_RDMA_TC "
                "failed. errno[1]");
    rank->stopped = true;
    exit_soon(&thread);
}

// It has G3's wording in G2 too.
void sim_root_port_taken(SimRank *root, int64_t at_us) {
    SimThread thread = {root, THREAD_MAIN, at_us};
    sim_say(&thread, SAY_INIT, "Entry-HcclGetRootInfo:rootInfo[0xffffc81d20a0], deviceLogicId[%d]",
            root->logical_device);
    sim_say(&thread, SAY_INIT_ERROR,
            "[InitGroupStage][RanktableDetect] socket type[2], listen on ip[%s%%%s] and specific port[%d] fail. Please "
            "check the port status and whether the port is being used by other process.",
            root->server->address, root->server->interface, 60000 + root->device);
    exit_soon(&thread);
}
