#include "tests/sim/run.h"

#include <signal.h>

#include "common/order.h"
#include "tests/sim/heartbeat.h"

// The logger saves its buffer this often, so a process that dies of a signal loses as much.
static const double FLUSH_PERIOD_S = 0.2;

int64_t sim_delay_us(const SimRun *run, double seconds) {
    return (int64_t)(seconds * US_PER_S / run->options->speed);
}

int64_t sim_between_us(const SimRun *run, double least_s, double most_s) {
    return sim_delay_us(run, g_rand_double_range(run->sim->random, least_s, most_s));
}

int64_t sim_connect_timeout_us(const SimRun *run) {
    return run->options->connect_timeout_s * US_PER_S;
}

int64_t sim_exec_timeout_us(const SimRun *run) {
    return run->options->exec_timeout_s * US_PER_S;
}

static SimRank *rank_new(SimRun *run, SimServer *server, int device, int64_t at_us) {
    Sim *sim = run->sim;
    int devices = run->options->devices;
    SimRank *rank = g_new0(SimRank, 1);
    rank->run = run;
    rank->server = server;
    rank->rank = (int)run->ranks->len;
    rank->device = device;
    rank->logical_device = run->options->shifted_ids ? (device + devices / 2) % devices : device;
    rank->pid = (g_str_equal(run->job, run->options->job) ? 2100 : 7300) + 40 * device;
    rank->name = sim_text(sim, "%s device-%d", server->name, device);
    rank->id = sim_text(sim, "%s/%d", server->address, device);
    rank->ip = run->options->ipv6
                   ? sim_text(sim, "fd00:64::%x:%x", server->index + 1, device + 1)
                   : sim_text(sim, "198.%d.%d.%d", 18 + server->index / 256, server->index % 256, device + 1);
    rank->vnic_ip = sim_text(sim, "192.168.%d.199", device + 1);
    rank->start_us = at_us + sim_between_us(run, 0, 1);
    rank->end_us = SIM_NEVER;
    rank->status = -1;
    rank->lines = g_array_new(FALSE, FALSE, sizeof(SimLine));
    return rank;
}

static void rank_free(void *data) {
    SimRank *rank = data;
    g_array_unref(rank->lines);
    g_clear_pointer(&rank->forks, g_ptr_array_unref);
    g_free(rank);
}

static void group_free(void *data) {
    SimGroup *group = data;
    g_ptr_array_unref(group->members);
    g_free(group);
}

// The communicator of `size` ranks, `stride` apart, from world rank `first`.
static SimGroup *add_group(SimRun *run, SimGroupKind kind, int first, int stride, int size) {
    const SimRank *root = run->ranks->pdata[first];
    unsigned number = run->groups->len;
    SimGroup *group = g_new0(SimGroup, 1);
    group->kind = kind;
    group->name =
        kind == SIM_ALL && run->options->rank_table ? "hccl_world_group" : sim_text(run->sim, "group_name_%u", number);
    group->generated_id =
        sim_text(run->sim, "%s%%%s_%d_%d_%" G_GINT64_FORMAT, root->server->address, root->server->interface,
                 60000 + root->device, root->device, run->options->epoch_us + run->init_us + number);
    group->members = g_ptr_array_sized_new(size);
    for (int i = 0; i < size; i++) {
        SimRank *member = run->ranks->pdata[first + i * stride];
        member->groups[kind] = group;
        member->group_ranks[kind] = i;
        g_ptr_array_add(group->members, member);
    }
    g_ptr_array_add(run->groups, group);
    return group;
}

// The deepest pipeline of up to eight servers that leaves at least two replicas.
static int pipeline_stages(int servers) {
    int stages = 8;
    while (stages > 1 && (servers % stages != 0 || servers / stages < 2))
        stages--;
    return stages;
}

static void add_groups(SimRun *run, int servers) {
    int devices = run->options->devices, stages = pipeline_stages(servers), replicas = servers / stages;
    run->world = add_group(run, SIM_ALL, 0, 1, servers * devices);
    for (int server = 0; server < servers; server++)
        add_group(run, SIM_TP, server * devices, 1, devices);
    for (int replica = 0; stages > 1 && replica < replicas; replica++)
        for (int device = 0; device < devices; device++)
            add_group(run, SIM_PP, replica * stages * devices + device, devices, stages);
    for (int first = 0; replicas > 1 && first < stages * devices; first++)
        add_group(run, SIM_DP, first, stages * devices, replicas);
}

static SimRank *add_parent(SimRun *run, const SimRank *first, int64_t at_us) {
    SimRank *parent = g_new(SimRank, 1);
    *parent = (SimRank){.run = run, .server = first->server, .pid = first->pid - 60, .start_us = at_us};
    parent->rank = parent->device = parent->logical_device = -1;
    parent->lines = g_array_new(FALSE, FALSE, sizeof(SimLine));
    g_ptr_array_add(run->parents, parent);
    return parent;
}

static void add_log_owners(SimRun *run, int64_t at_us) {
    SimRank *owner = NULL;
    EACH (SimRank, rank, run->ranks) {
        if (!run->options->forked || !owner || owner->server != rank->server) {
            owner = run->options->forked && !run->options->parent_is_rank ? add_parent(run, rank, at_us) : rank;
            g_ptr_array_add(run->sim->log_owners, owner);
        }
        if (owner == rank)
            continue;
        rank->is_fork = true;
        owner->forks = owner->forks ?: g_ptr_array_new();
        g_ptr_array_add(owner->forks, rank);
    }
}

SimRun *sim_launch(Sim *sim, const char *job, int first, int count, int64_t at_us) {
    SimRun *run = g_new0(SimRun, 1);
    run->sim = sim;
    run->options = &sim->options;
    run->job = job;
    run->ranks = g_ptr_array_new_with_free_func(rank_free);
    run->parents = g_ptr_array_new_with_free_func(rank_free);
    run->groups = g_ptr_array_new_with_free_func(group_free);
    run->heartbeat_events = g_array_new(FALSE, FALSE, sizeof(SimHeartbeatEvent));
    run->init_us = at_us + sim_delay_us(run, 10);
    run->fault_us = run->init_us + sim_delay_us(run, 10) + sim->options.warm_up_s * US_PER_S;
    for (int server = first; server < first + count; server++)
        for (int device = 0; device < sim->options.devices; device++)
            g_ptr_array_add(run->ranks, rank_new(run, sim->servers->pdata[server], device, at_us));
    add_groups(run, count);
    add_log_owners(run, at_us);
    g_ptr_array_extend(sim->ranks, run->ranks, NULL, NULL);
    g_ptr_array_add(sim->runs, run);
    return run;
}

void sim_run_free(SimRun *run) {
    g_array_unref(run->heartbeat_events);
    g_ptr_array_unref(run->groups);
    g_ptr_array_unref(run->parents);
    g_ptr_array_unref(run->ranks);
    g_free(run);
}

static SimRank *round_the_ring(const GPtrArray *ranks, int position) {
    int size = (int)ranks->len;
    return ranks->pdata[(position % size + size) % size];
}

SimRank *sim_culprit(const SimRun *run) {
    return round_the_ring(run->ranks, run->options->culprit);
}

SimRank *sim_stranger(const SimRank *rank) {
    int servers = (int)rank->run->ranks->len / rank->run->options->devices;
    return sim_ring_neighbour(sim_across(rank, MAX(servers - 1, 1)), SIM_TP, 3);
}

SimRank *sim_ring_neighbour(const SimRank *rank, SimGroupKind kind, int steps) {
    return round_the_ring(rank->groups[kind]->members, rank->group_ranks[kind] + steps);
}

SimRank *sim_across(const SimRank *rank, int steps) {
    return sim_ring_neighbour(rank, SIM_ALL, steps * rank->run->options->devices);
}

SimGroupKind sim_first_remote_kind(const SimRank *rank) {
    return rank->groups[SIM_PP] ? SIM_PP : SIM_DP;
}

static void end(SimRank *rank, int64_t at_us, int status, int signal) {
    if (at_us >= rank->end_us)
        return;
    rank->end_us = at_us;
    rank->status = status;
    rank->signal = signal;
}

void sim_exit(SimRank *rank, int64_t at_us, int status) {
    end(rank, at_us, status, 0);
}

void sim_kill(SimRank *rank, int64_t at_us, int signal) {
    end(rank, at_us, -1, signal);
}

void sim_cancel(SimRun *run, int64_t at_us) {
    EACH (SimRank, rank, run->ranks)
        sim_kill(rank, at_us + sim_between_us(run, 0, 0.3), SIGTERM);
}

void sim_power_off(SimRun *run, SimServer *server, int64_t at_us) {
    server->dark_us = at_us;
    EACH (SimRank, rank, run->ranks)
        if (rank->server == server)
            end(rank, at_us, -1, 0);
}

void sim_set_port(const SimRank *rank, int64_t at_us, bool up) {
    SimPortChange change = {at_us, rank->device, up};
    g_array_append_val(rank->server->port_changes, change);
}

static int compare_lines(const void *a, const void *b) {
    const SimLine *first = a, *second = b;
    return ORDER(first->at_us, second->at_us);
}

static void drop_unsaved_lines(SimRank *rank) {
    int64_t saved_us = rank->end_us - (rank->status < 0 ? sim_delay_us(rank->run, FLUSH_PERIOD_S) : 0);
    g_array_sort(rank->lines, compare_lines);
    unsigned kept = rank->lines->len;
    while (kept > 0 && g_array_index(rank->lines, SimLine, kept - 1).at_us > saved_us)
        kept--;
    g_array_set_size(rank->lines, kept);
}

static int64_t first_failure_us(const SimRun *run) {
    int64_t first_us = SIM_NEVER;
    EACH (SimRank, rank, run->ranks)
        if (rank->status > 0 || rank->signal)
            first_us = MIN(first_us, rank->end_us);
    return first_us;
}

static int64_t last_end_us(const SimRun *run) {
    int64_t last_us = 0;
    EACH (SimRank, rank, run->ranks)
        if (rank->end_us != SIM_NEVER)
            last_us = MAX(last_us, rank->end_us);
    return last_us;
}

// It waits for its ranks, and fails if one of them did.
static void end_parent(SimRank *parent) {
    EACH (const SimRank, rank, parent->forks) {
        parent->end_us = MAX(parent->end_us, rank->end_us);
        parent->status |= rank->status != 0;
    }
}

int64_t sim_finish(SimRun *run) {
    int64_t failure_us = first_failure_us(run);
    // The delay depends on the seed alone, so that finishing a run again changes nothing that matters.
    if (run->options->launcher_kills && failure_us != SIM_NEVER)
        sim_cancel(run, failure_us + sim_delay_us(run, 5 + run->options->seed * 7 % 25));
    sim_cancel(run, last_end_us(run) + sim_delay_us(run, 60));
    EACH (SimRank, rank, run->ranks)
        drop_unsaved_lines(rank);
    EACH (SimRank, parent, run->parents)
        end_parent(parent);
    return last_end_us(run);
}
