// Turns wait blocks into edges.
#include "aggregator/diagnose/scene/waitgraph.h"

#include <string.h>

#include "common/each.h"
#include "common/limits.h"

// Until the last device is known, parties are numbered from here.
#define PARTY_BASE (1U << 30)

static Stage stage_of(const Fd__Wait *wait) {
    return wait->kind >= FD__WAIT__KIND__TASK   ? STAGE_EXECUTION
           : wait->kind >= FD__WAIT__KIND__LINK ? STAGE_LINK
                                                : STAGE_NEGOTIATION;
}

static void add_edge(Scene *scene, unsigned from, unsigned to, const Block *block, const Comm *comm, bool singles_out) {
    if (from != to)
        g_array_append_vals(scene->graph->edges, &(Edge){from, to, block, comm, singles_out}, 1);
}

static Party *party_of(Scene *scene, Comm *comm, Stage stage) {
    if (comm->parties[stage])
        return comm->parties[stage];
    Party *party = comm->parties[stage] = POOL_NEW(scene->pool, Party);
    *party = (Party){.comm = comm,
                     .stage = stage,
                     .index = scene->graph->parties->len,
                     .waiters = pool_array(scene->pool, sizeof(Waiter)),
                     .present = pool_table(scene->pool)};
    g_ptr_array_add(scene->graph->parties, party);
    return party;
}

// Returns NULL if the rank is in that party already.
static Party *attend(Scene *scene, const Rank *rank, Comm *comm, const Block *block) {
    Party *party = party_of(scene, comm, stage_of(&block->wait));
    if (!g_hash_table_add(party->present, rank->device))
        return NULL;
    Waiter waiter = {rank->device, block, node_time(rank->device->server->node, block->event->time_us),
                     timeout_of(rank->life, &block->wait, NULL)};
    g_array_append_val(party->waiters, waiter);
    return party;
}

static void await_party(Scene *scene, const Rank *rank, Comm *comm, const Block *block) {
    Party *party = comm && !comm->ambiguous ? attend(scene, rank, comm, block) : NULL;
    if (!party)
        return;
    party->awaited = true;
    add_edge(scene, rank->device->index, PARTY_BASE + party->index, block, comm, false);
}

static Comm *largest_comm(const Life *life) {
    return life->memberships ? life_widest(life)->comm : NULL;
}

// The lines of a failed negotiation name no communicator: they are about the one that never became ready.
static Comm *negotiated_comm(const Life *life, const Fd__Wait *wait) {
    const Membership *named = *wait->comm ? membership_of(life, wait) : NULL, *open = NULL;
    EACH_IN_ARRAY (Membership, membership, life->memberships)
        if (membership->failed || (!membership->ready_us && !(open && open->failed)))
            open = membership;
    return named ? named->comm : open ? open->comm : largest_comm(life);
}

static void read_negotiation(Scene *scene, const Rank *rank, const Block *block) {
    Comm *comm = negotiated_comm(rank->life, &block->wait);
    if (comm && block->wait.kind != FD__WAIT__KIND__NO_ANSWER && block->wait.kind != FD__WAIT__KIND__MISSING_RANKS &&
        block->wait.kind != FD__WAIT__KIND__ROOT_UNREACHABLE)
        comm->root = rank->device;
    await_party(scene, rank, comm, block);
}

// worldCommSendRecv_<source>_<destination>_<communicator> gives the peer even where no rank is printed.
static int peer_in_tag(const char *tag, int own_rank) {
    Span ends = span_after(span_of(tag), "SendRecv_");
    int64_t source = span_int(ends, -1), destination = span_int(span_after(ends, "_"), -1);
    if (source < 0 || destination < 0 || source > INT32_MAX || destination > INT32_MAX)
        return -1;
    return (int)(source == own_rank ? destination : destination == own_rank ? source : -1);
}

// Task lines of a graph-mode group print world ranks.
static Device *ranked_peer(Scene *scene, const Membership *membership, int rank) {
    return membership ? comm_member(scene, membership->graph_group ? scene->world : membership->comm, rank) : NULL;
}

static void read_task(Scene *scene, const Rank *rank, const Block *block) {
    const Fd__Wait *wait = &block->wait;
    const Membership *membership = membership_of(rank->life, wait);
    Comm *comm = membership ? membership->comm : NULL;
    bool pairwise = strstr(wait->tag, "SendRecv") != NULL;
    int peer_rank = wait->peer ? wait->peer->rank : membership ? peer_in_tag(wait->tag, membership->rank) : -1;
    Device *peer = ranked_peer(scene, membership, peer_rank);
    if (peer)
        add_edge(scene, rank->device->index, peer->index, block, comm, pairwise || !peer->life);
    if (wait->copy_failed || (wait->local && !peer) || (pairwise && peer))
        return;
    await_party(scene, rank, comm ? comm : largest_comm(rank->life), block);
    if (peer && comm && comm->parties[STAGE_EXECUTION])
        comm->parties[STAGE_EXECUTION]->names_peers = true;
}

// A link table names no communicator, but the transport error of the same failure has its tag.
static const Membership *link_membership(const Life *life, const Fd__Wait *wait, const char *tag) {
    Fd__Wait tagged = *wait;
    tagged.tag = *wait->tag ? wait->tag : EVENT_STRING(tag);
    return membership_of(life, &tagged);
}

static void read_link(Scene *scene, const Rank *rank, const Block *block, const char *tag) {
    const Fd__Wait *wait = &block->wait;
    Server *server = rank->device->server;
    const Membership *membership = link_membership(rank->life, wait, tag);
    Device *peer = scene_resolve(scene, server, wait->peer, false);
    Device *by_rank = !peer && wait->peer ? ranked_peer(scene, membership, wait->peer->rank) : NULL;
    if (by_rank && (by_rank->server || !*wait->peer->address))
        peer = by_rank;
    peer = peer ? peer : scene_resolve(scene, server, wait->peer, true);
    // A probe's finding is relayed, so its source need not be the writer.
    Device *source =
        wait->kind == FD__WAIT__KIND__PROBE ? scene_resolve(scene, server, wait->origin, false) : rank->device;
    if (peer && source)
        add_edge(scene, source->index, peer->index, block, membership ? membership->comm : NULL, true);
}

static void read_blocks(Scene *scene, const Rank *rank) {
    const char *link_tag = "";
    const Block *first_link = NULL, *vague = NULL;
    bool has_task = false;
    EACH_IN_ARRAY (Block, block, rank->life->blocks) {
        has_task |= block->wait.kind == FD__WAIT__KIND__TASK && !block->wait.copy_failed;
        if (stage_of(&block->wait) == STAGE_LINK && !*link_tag)
            link_tag = block->wait.tag;
    }
    unsigned edges_before = scene->graph->edges->len;
    EACH_IN_ARRAY (Block, block, rank->life->blocks) {
        Fd__Wait__Kind kind = block->wait.kind;
        if (kind == FD__WAIT__KIND__TASK || kind == FD__WAIT__KIND__AICPU_TASK)
            read_task(scene, rank, block);
        else if (stage_of(&block->wait) == STAGE_NEGOTIATION)
            read_negotiation(scene, rank, block);
        else if (kind == FD__WAIT__KIND__RUNTIME)
            vague = vague || has_task || block->wait.local ? vague : block;
        else if (kind != FD__WAIT__KIND__SOCKET)
            read_link(scene, rank, block, link_tag);
        first_link = first_link || kind != FD__WAIT__KIND__LINK ? first_link : block;
    }
    bool names_nobody = scene->graph->edges->len == edges_before;
    const Membership *linking = first_link ? link_membership(rank->life, &first_link->wait, link_tag) : NULL;
    Comm *comm = linking ? linking->comm : largest_comm(rank->life);
    if (names_nobody && (first_link || vague))
        await_party(scene, rank, comm, first_link ? first_link : vague);
    else if (first_link && comm)
        attend(scene, rank, comm, first_link);
}

// The ranks that the root missed: those listed, or else those left over from a whole list of the connected.
static void read_roll(const Party *party, GHashTable *missing) {
    g_autoptr(GHashTable) connected = g_hash_table_new(NULL, NULL);
    int64_t announced = -1;
    EACH_IN_ARRAY (Waiter, waiter, party->waiters) {
        EACH_IN_ARRAY (Block, block, waiter->device->life->blocks) {
            const Fd__Wait *wait = &block->wait;
            announced = wait->kind == FD__WAIT__KIND__ROOT_TIMEOUT ? MAX(announced, wait->count) : announced;
            for (size_t i = 0; i < wait->n_ranks; i++)
                g_hash_table_add(wait->kind == FD__WAIT__KIND__MISSING_RANKS ? missing : connected,
                                 GINT_TO_POINTER(wait->ranks[i]));
        }
    }
    if (!g_hash_table_size(connected) || g_hash_table_size(connected) < announced)
        return;
    for (int rank = 0; rank < MIN(party->comm->size, LIMIT_JOB_RANKS); rank++)
        if (!g_hash_table_contains(connected, GINT_TO_POINTER(rank)))
            g_hash_table_add(missing, GINT_TO_POINTER(rank));
}

// A member that could not reach the root is the one missing, provided that some other member could.
static void call_the_roll(Scene *scene, Party *party) {
    g_autoptr(GHashTable) missing = g_hash_table_new(NULL, NULL);
    read_roll(party, missing);
    g_autoptr(GPtrArray) absentees = g_ptr_array_new();
    for (int rank = 0; g_hash_table_size(missing) && rank < MIN(party->comm->size, LIMIT_JOB_RANKS); rank++)
        if (g_hash_table_contains(missing, GINT_TO_POINTER(rank)))
            g_ptr_array_add(absentees, comm_member(scene, party->comm, rank));
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH (Device, device, absentees)
        g_hash_table_add(listed, device);
    unsigned reached = 0;
    EACH_IN_ARRAY (Waiter, waiter, party->waiters) {
        bool unreachable = waiter->block->wait.kind == FD__WAIT__KIND__ROOT_UNREACHABLE;
        reached +=
            !unreachable && waiter->device != party->comm->root && !g_hash_table_contains(listed, waiter->device);
        if (unreachable && !g_hash_table_size(missing))
            g_ptr_array_add(absentees, waiter->device);
    }
    // If nobody else got through, the fault is on the root's side.
    if (!reached && party->waiters->len > 1 && absentees->len > 1 && (int)absentees->len + 1 >= party->comm->size)
        return;
    party->has_roll = absentees->len && (reached || g_hash_table_size(missing));
    EACH (const Device, device, party->has_roll ? absentees : NULL)
        if (device)
            add_edge(scene, PARTY_BASE + party->index, device->index, NULL, party->comm, true);
}

static void find_absentees(Scene *scene, Party *party) {
    const Comm *comm = party->comm;
    if (party->stage == STAGE_NEGOTIATION)
        call_the_roll(scene, party);
    EACH (const Device, member, comm->members)
        party->absent += !g_hash_table_contains(party->present, member);
    party->unknown = (unsigned)MAX(comm->size - (int)comm->members->len, 0);
    if (!party->awaited || party->has_roll)
        return;
    EACH (const Device, member, comm->members)
        if (!g_hash_table_contains(party->present, member))
            add_edge(scene, PARTY_BASE + party->index, member->index, NULL, comm, party->absent + party->unknown == 1);
}

// Those whom the root missed do not also wait for it: that would close a cycle round the very rank to blame.
static void drop_waits_of_the_missing(Scene *scene) {
    GArray *edges = scene->graph->edges;
    g_autofree const Comm **missed_by = g_new0(const Comm *, scene->devices->len + 1);
    EACH_IN_ARRAY (Edge, edge, edges)
        if (edge->from >= PARTY_BASE && ((Party *)scene->graph->parties->pdata[edge->from - PARTY_BASE])->has_roll)
            missed_by[edge->to] = edge->comm;
    unsigned kept = 0;
    EACH_IN_ARRAY (Edge, edge, edges)
        if (edge->from >= PARTY_BASE || edge->to < PARTY_BASE || missed_by[edge->from] != edge->comm)
            g_array_index(edges, Edge, kept++) = *edge;
    g_array_set_size(edges, kept);
}

static int compare_sources(const void *a, const void *b) {
    return ORDER(((const Edge *)a)->from, ((const Edge *)b)->from);
}

static void index_edges(Scene *scene) {
    WaitGraph *graph = scene->graph;
    graph->device_count = scene->devices->len;
    graph->vertex_count = graph->device_count + graph->parties->len;
    graph->first_edge = pool_alloc(scene->pool, (graph->vertex_count + 1) * sizeof(unsigned));
    EACH_IN_ARRAY (Edge, edge, graph->edges) {
        edge->from -= edge->from >= PARTY_BASE ? PARTY_BASE - graph->device_count : 0;
        edge->to -= edge->to >= PARTY_BASE ? PARTY_BASE - graph->device_count : 0;
        graph->first_edge[edge->from + 1]++;
    }
    g_array_sort(graph->edges, compare_sources);
    for (unsigned vertex = 0; vertex < graph->vertex_count; vertex++)
        graph->first_edge[vertex + 1] += graph->first_edge[vertex];
}

void waitgraph_build(Scene *scene) {
    scene->graph = POOL_NEW(scene->pool, WaitGraph);
    scene->graph->parties = pool_list(scene->pool);
    scene->graph->edges = pool_array(scene->pool, sizeof(Edge));
    // Reserved so that an empty graph still has an edge array to point into.
    g_array_set_size(g_array_set_size(scene->graph->edges, 1), 0);
    EACH_IN_ARRAY (Rank, rank, scene->ranks)
        if (rank->life->blocks)
            read_blocks(scene, rank);
    EACH (Party, party, scene->graph->parties)
        find_absentees(scene, party);
    drop_waits_of_the_missing(scene);
    index_edges(scene);
}

Device *waitgraph_device(const Scene *scene, unsigned vertex) {
    return vertex < scene->graph->device_count ? scene->devices->pdata[vertex] : NULL;
}

Party *waitgraph_party(const Scene *scene, unsigned vertex) {
    const WaitGraph *graph = scene->graph;
    return vertex >= graph->device_count ? graph->parties->pdata[vertex - graph->device_count] : NULL;
}

Span operator_of(const char *tag, const Comm *comm) {
    Span text = span_of(tag);
    return comm && span_has(text, comm->name) ? span_until(text, "_") : text;
}
