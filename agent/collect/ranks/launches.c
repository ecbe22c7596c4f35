#include "agent/collect/ranks/launches.h"

#include "agent/collect/process/environment.h"
#include "common/each.h"

// A process may turn out to be a rank a while after its exit.
#define REMEMBER_US (10 * G_TIME_SPAN_SECOND)
// Start times are rounded down to this.
#define TICK_US (10 * G_TIME_SPAN_MILLISECOND)

// A launch of workers that ends with them, or of programs that meet at one address.
typedef struct {
    char *name;
    GHashTable *ranks;   // world rank -> the identity of its worker
    GPtrArray *programs; // HostProcess; those that run, or did a moment ago
} Launch;

struct Launches {
    const Processes *processes;
    const char *node;
    GHashTable *latest; // what its processes have in common -> Launch
};

static void launch_free(void *data) {
    Launch *launch = data;
    g_free(launch->name);
    g_hash_table_unref(launch->ranks);
    g_ptr_array_unref(launch->programs);
    g_free(launch);
}

static char *name_after(const Launches *launches, const HostProcess *process, const char *detail) {
    g_autofree char *identity = process_identity(process);
    g_autofree char *text = g_strjoin(" ", identity, detail, NULL);
    g_autofree char *digest = identity_digest(text);
    return g_strjoin("-", launches->node, digest, NULL);
}

static const char *value_of(const HostProcess *process, const char *name) {
    return environment_get(process->environment, name) ?: "";
}

char *launch_network(const HostProcess *process) {
    // Containers on the node's own network may be the parts of one job, but only if its launcher says there are
    // several.
    int local_size = environment_number(process->environment, "LOCAL_WORLD_SIZE");
    bool has_other_parts = (local_size > 0 && local_size < environment_number(process->environment, "WORLD_SIZE")) ||
                           environment_number(process->environment, "CROSS_SIZE") > 1;
    g_autofree char *text = g_strdup_printf("%s %" G_GUINT64_FORMAT " %s", process_boot_id(), process->network,
                                            has_other_parts ? "" : rootfs_key(process->rootfs));
    return identity_digest(text);
}

// Whether the launcher may restart its workers. torchrun may then move to another port.
static bool launcher_restarts(const HostProcess *worker) {
    return worker->parent && (environment_number(worker->environment, "TORCHELASTIC_MAX_RESTARTS") > 0 ||
                              environment_number(worker->environment, "TORCHELASTIC_RESTART_COUNT") > 0 ||
                              g_str_equal(worker->parent->stat.name, "torchrun"));
}

static bool ran_after(const Launches *launches, const HostProcess *program, int64_t time_us) {
    return processes_is_running(launches->processes, program) || program->exit_us > time_us;
}

// A worker whose rank number is already in use begins a new launch, and so does a program that starts when all the
// others are gone.
static bool belongs_to_launch(const Launches *launches, const Launch *launch, const HostProcess *leader,
                              const char *identity) {
    if (leader->world_rank >= 0)
        return g_str_equal(g_hash_table_lookup(launch->ranks, GINT_TO_POINTER(leader->world_rank)) ?: identity,
                           identity);
    EACH (const HostProcess, program, launch->programs)
        if (program == leader || ran_after(launches, program, leader->start_us + TICK_US))
            return true;
    return false;
}

// `leader` is the process's worker or program, and `name` is NULL unless it is known already.
static char *join(Launches *launches, const HostProcess *process, HostProcess *leader, const char *name) {
    const HostProcess *member = leader->world_rank >= 0 ? leader : process;
    g_autofree char *job = environment_job(member->environment, "");
    g_autofree char *network = launch_network(member);
    g_autofree char *launcher =
        leader->world_rank >= 0 && leader->parent ? process_identity(leader->parent) : g_strdup("");
    g_autofree char *key =
        g_strjoin("\n", job, value_of(member, "MASTER_ADDR"), value_of(member, "MASTER_PORT"), network, launcher, NULL);
    g_autofree char *identity = process_identity(leader);
    Launch *launch = g_hash_table_lookup(launches->latest, key);
    if (!launch || !(name ? g_str_equal(name, launch->name) : belongs_to_launch(launches, launch, leader, identity))) {
        launch = g_new(Launch, 1);
        *launch = (Launch){g_strdup(name) ?: name_after(launches, leader, ""),
                           g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           g_ptr_array_new_with_free_func((GDestroyNotify)process_unref)};
        g_hash_table_replace(launches->latest, g_steal_pointer(&key), launch);
    }
    g_hash_table_replace(launch->ranks, GINT_TO_POINTER(leader->world_rank), g_steal_pointer(&identity));
    if (!g_ptr_array_find(launch->programs, leader, NULL))
        g_ptr_array_add(launch->programs, process_ref(leader));
    return g_strdup(launch->name);
}

static char *find(Launches *launches, HostProcess *process, const char *known_name) {
    HostProcess *worker = process_worker(process), *program = process_main(process);
    if (worker && launcher_restarts(worker))
        return name_after(launches, worker->parent, value_of(worker, "TORCHELASTIC_RUN_ID"));
    g_autofree char *job = environment_job(process->environment, "");
    if (worker || *job)
        return join(launches, process, worker ?: program, known_name);
    const char *ray_job = environment_ray_job(program->environment);
    if (ray_job && program->parent &&
        program->parent->pid == environment_number(program->environment, "RAY_RAYLET_PID"))
        return name_after(launches, program->parent, ray_job);
    return name_after(launches, program, "");
}

char *launches_join(Launches *launches, HostProcess *process) {
    return environment_has_job_id(process->environment) ? g_strdup("") : find(launches, process, NULL);
}

void launches_rejoin(Launches *launches, HostProcess *process, const char *name) {
    if (*name)
        g_free(find(launches, process, name));
}

static gboolean is_long_over(void *key G_GNUC_UNUSED, void *value, void *user) {
    Launch *launch = value;
    const Launches *launches = user;
    for (unsigned i = launch->programs->len; i-- > 0;)
        if (!ran_after(launches, launch->programs->pdata[i], g_get_real_time() - REMEMBER_US))
            g_ptr_array_remove_index(launch->programs, i);
    return launch->programs->len == 0;
}

void launches_poll(Launches *launches) {
    g_hash_table_foreach_remove(launches->latest, is_long_over, launches);
}

Launches *launches_new(const Processes *processes, const char *node) {
    Launches *launches = g_new(Launches, 1);
    *launches = (Launches){processes, node, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, launch_free)};
    return launches;
}

void launches_free(Launches *launches) {
    g_hash_table_unref(launches->latest);
    g_free(launches);
}
