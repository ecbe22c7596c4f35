#include "tests/sim/links.h"

#include "tests/sim/say.h"

// The peer through which the failure reaches a rank: the next one on the shortest way to `origin`.
static SimRank *towards(const SimRank *rank, SimRank *origin) {
    int servers = rank->run->options->servers;
    int ahead = (origin->server->index - rank->server->index + servers) % servers;
    return ahead == 0 ? origin : sim_across(rank, ahead <= servers / 2 ? 1 : -1);
}

static bool is_client(const SimRank *rank, const SimRank *peer) {
    return rank->rank > peer->rank;
}

static void say_table_row(SimThread *thread, const SimRank *peer) {
    const SimRank *rank = thread->rank;
    bool inside = rank->server == peer->server, client = is_client(rank, peer);
    sim_say(thread, SAY_LINK_ERROR, "   |  %s(%d)   |  %d  |   %s(%d)   |  %d  |  %s  | time out |%s",
            inside ? peer->vnic_ip : peer->ip, peer->rank, client ? 16666 : 0, inside ? rank->vnic_ip : rank->ip,
            rank->rank, client ? 0 : 16666, client ? "client" : "server",
            sim_spell(rank, "", rank->tls_off ? "   DISABLE  | LinkInfo" : "   ENABLE  | LinkInfo"));
}

static void say_socket_timeout(SimThread *thread, const SimRank *peer) {
    const SimRank *rank = thread->rank;
    sim_say(thread, SAY_LINK_ERROR,
            "[Wait][LinkEstablish]wait socket establish timeout, role[%d] rank[%d] timeout[%d%s]",
            is_client(rank, peer), rank->rank, rank->run->options->connect_timeout_s, sim_spell(rank, "", " s"));
    sim_say(thread, SAY_LINK_ERROR, "[Wait][LinksEstablishCompleted] is failed. ret[9].");
    sim_say(thread, SAY_LINK_ERROR, "   _________________________LINK_ERROR_INFO___________________________");
    sim_say(thread, SAY_LINK_ERROR, "   |  comm error, device[%d]", rank->logical_device);
    sim_say(
        thread, SAY_LINK_ERROR,
        "   |  dest_ip(user_rank)  |   dest_port   |  src_ip(user_rank)   |   src_port   |   MyRole   |   Status   |%s",
        sim_spell(rank, "", "    TlsStatus   |"));
    say_table_row(thread, peer);
    if (rank->run->options->dialect == SIM_G2)
        sim_say(thread, SAY_LINK_ERROR,
                "the connection failure between this device and target device may be due to the following reasons:");
    sim_say(thread, SAY_LINK_ERROR, "[Create][Sockets]Wait links establish completed failed, local role is %s. ret[9]",
            is_client(rank, peer) ? "client" : "server");
}

static void say_p2p_timeout(SimThread *thread, const SimRank *peer) {
    const SimRank *rank = thread->rank;
    sim_say(thread, SAY_LINK_ERROR,
            "[Wait][P2PConnected]connected p2p timeout, timeout:%d s. local logicDevid:%d, remote physic id:%d.",
            rank->run->options->connect_timeout_s, rank->logical_device, peer->device);
    sim_say(thread, SAY_LINK_ERROR,
            "[Create][DestSockets]Wait Enable P2P Failed, src devicePhyId[%d], dst devicePhyId[%d], ret[16]",
            rank->device, peer->device);
}

// Ends every failure of a link, and the process with it.
static void fail_transport(SimThread *thread, const SimRank *peer, const char *keyword) {
    SimRank *rank = thread->rank;
    const char *server = rank->server->address, *group = rank->run->world->name;
    if (rank->run->options->dialect == SIM_G3)
        sim_say(thread, SAY_LINK_ERROR,
                "[InitChannelStage][%s]Transport init error! createLink para:rank[%d]-localUserrank[%d]-localIpAddr[%s]"
                ", remoteRank[%d]-remoteUserrank[%d]-remoteIpAddr[%s], machineType[%d], linkMode[1], isUsedRdma[%d], "
                "tag[AllReduce_%s]",
                keyword, rank->rank, rank->rank, rank->id, peer->rank, peer->rank, peer->id, is_client(rank, peer),
                rank->server != peer->server, group);
    else
        sim_say(thread, SAY_LINK_ERROR,
                "[Create][DestLink]Transport init error! createLink para:rank[%d]-localUserrank[%d]-localIpAddr[%s], "
                "dst_rank[%d]-remoteUserrank[%d]-remote_ip_addr[%s], machineType[%d], serverId[%s], linkMode[1], "
                "tag[AllReduce_%s]",
                rank->rank, rank->rank, server, peer->rank, peer->rank, peer->server->address, is_client(rank, peer),
                server, group);
    sim_exit(rank, thread->at_us + sim_between_us(rank->run, 1, 2), 1);
}

// G3 probes its peers before it gives up. A rank that `deaf` is no peer of prints a neighbour's finding.
static void probe(SimThread *thread, const SimRank *peer, const SimRank *deaf) {
    if (thread->rank->run->options->dialect != SIM_G3)
        return;
    const SimRank *source = peer == deaf ? thread->rank : sim_across(deaf, 1);
    thread->at_us += sim_between_us(thread->rank->run, 30, 50);
    sim_say(thread, SAY_LINK_ERROR, "-------------------CONNECT TIMEOUT DETECT RESULT-----------------------");
    sim_say(thread, SAY_LINK_ERROR,
            "This node (server %s, device ID %d) detects that srcRank (server %s, device ID %d) fails to connect to "
            "dstRank (server %s, device ID [%d]). Continue to analyze the fault based on the logs of srcRank and "
            "dstRank.",
            source->server->address, source->device, source->server->address, source->device, deaf->server->address,
            deaf->device);
}

static SimThread link_thread(SimRank *rank, int link, int64_t at_us) {
    return (SimThread){rank, THREAD_LINK + link, at_us + sim_between_us(rank->run, 0, 0.5)};
}

void sim_links_wait_for_absent(SimRank *absent, int64_t at_us) {
    EACH (SimRank, rank, absent->run->ranks) {
        if (rank == absent)
            continue;
        const SimRank *peer = towards(rank, absent);
        SimThread thread = link_thread(rank, 0, at_us + sim_connect_timeout_us(rank->run));
        if (rank->server == absent->server)
            say_p2p_timeout(&thread, peer);
        else
            say_socket_timeout(&thread, peer);
        probe(&thread, peer, absent);
        fail_transport(&thread, peer, "Timeout");
    }
}

static void time_out(SimRank *rank, int link, const SimRank *peer, const SimRank *deaf, int64_t at_us) {
    SimThread thread = link_thread(rank, link, at_us + sim_connect_timeout_us(rank->run));
    say_socket_timeout(&thread, peer);
    if (link == 0)
        probe(&thread, peer, deaf);
    if (link == 0 || rank->run->options->dialect == SIM_G2)
        fail_transport(&thread, peer, "Timeout");
}

void sim_links_refused_by_tls(SimRank *odd, int64_t at_us) {
    int links = 0;
    EACH (SimRank, rank, odd->run->ranks) {
        if (rank == odd)
            continue;
        const SimRank *peer = towards(rank, odd);
        time_out(rank, 0, peer, odd, at_us);
        if (peer == odd)
            time_out(odd, links++, rank, rank, at_us);
    }
}

static void find_conflict(SimThread thread, const SimRank *peer, int own_count, int peer_count) {
    sim_say(
        &thread, SAY_LINK_ERROR, "%sCMD information count check fail. local[%d], remote[%d]",
        sim_spell(peer, "[RankConsistentcyChecker][ReportCmdInfoCheckFailed]", "[InitChannelStage][ParameterConflict]"),
        own_count, peer_count);
    fail_transport(&thread, peer, "RunFailed");
}

void sim_links_find_other_count(SimRank *odd, int64_t at_us) {
    enum { USUAL_COUNT = 4096, ODD_COUNT = 3072 };
    int links = 0;
    EACH (SimRank, rank, odd->run->ranks) {
        if (rank == odd)
            continue;
        const SimRank *peer = towards(rank, odd);
        if (peer == odd) {
            find_conflict(link_thread(rank, 0, at_us), odd, USUAL_COUNT, ODD_COUNT);
            find_conflict(link_thread(odd, links++, at_us), rank, ODD_COUNT, USUAL_COUNT);
        } else {
            SimThread thread = link_thread(rank, 0, at_us + sim_delay_us(rank->run, 3));
            sim_say(&thread, SAY_LINK_ERROR,
                    "[Recv][RaSocket]errNo[0x000000000500000d] recv fail, data[0xfffe40a1c2d0], size[2184]");
            fail_transport(&thread, peer, "RunFailed");
        }
    }
}
