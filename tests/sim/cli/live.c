// The launcher starts this program again for each rank, with a rank's environment. Each copy plays the scenario anew
// from the same seed and start time, and acts out its own part. With --forked it starts one copy for each server,
// which forks the ranks: they have its environment, and so no RANK of their own.
//
// A server that loses power only has its ranks killed: its agent runs on. Restarted ranks get new pids, and a skewed
// clock shows only in the logs. --speed shortens HCCL's delays, but none of the daemons' own.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "common/order.h"
#include "tests/sim/cli/commands.h"
#include "tests/sim/run.h"
#include "tests/sim/silent_hangs.h"

#define PART_VARIABLE "FD_SIM_PART"
#define EPOCH_VARIABLE "FD_SIM_EPOCH_US"
#define ZONE_VARIABLE "FD_SIM_ZONE_US"

static int64_t number_from_environment(const char *name, int64_t fallback) {
    const char *text = g_getenv(name);
    return text ? g_ascii_strtoll(text, NULL, 10) : fallback;
}

void live_set_clock(SimOptions *options) {
    options->epoch_us = number_from_environment(EPOCH_VARIABLE, g_get_real_time());
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    options->zone_us = number_from_environment(ZONE_VARIABLE, g_date_time_get_utc_offset(now));
}

static int64_t elapsed_us(const Sim *sim) {
    return g_get_real_time() - sim->options.epoch_us;
}

static void sleep_until(const Sim *sim, int64_t at_us) {
    int64_t left_us = at_us - elapsed_us(sim);
    if (left_us > 0)
        g_usleep(left_us);
}

// As CANN does it: no descriptor stays open.
static bool append(const char *path, const GString *text, GError **error) {
    g_autofree char *parent = g_path_get_dirname(path);
    int file =
        g_mkdir_with_parents(parent, 0750) == 0 ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640) : -1;
    bool written = file >= 0 && write(file, text->str, text->len) == (ssize_t)text->len;
    if (!written)
        error_set(error, "cannot write %s: %s", path, g_strerror(errno));
    if (file >= 0)
        close(file);
    return written;
}

static bool write_lines(const Sim *sim, SimLogger *logger, const char *folder, GError **error) {
    const SimServer *server = logger->rank->server;
    g_autoptr(GString) record = g_string_new(NULL);
    EACH_IN_ARRAY (SimLine, line, logger->rank->lines) {
        sleep_until(sim, line->at_us);
        const char *file = sim_logger_write(logger, line, sim_wall_us(sim, server, elapsed_us(sim)), record);
        g_autofree char *path = g_build_filename(folder, server->name, file, NULL);
        if (!append(path, record, error))
            return false;
    }
    return true;
}

// The last rank prints the steps. Each then leaves its stack where the stand-in for py-spy looks.
static bool train_and_hang(const Sim *sim, const SimRank *rank, const char *folder, GError **error) {
    const int64_t step_us = US_PER_S / 2;
    bool prints = rank->rank + 1 == (int)rank->run->ranks->len;
    for (int step = 1; prints && elapsed_us(sim) + step_us < rank->run->fault_us; step++) {
        g_usleep(step_us);
        g_autofree char *line = sim_step_line(sim_wall_us(sim, rank->server, elapsed_us(sim)), step, step_us);
        fputs(line, stdout);
        fflush(stdout);
    }
    sleep_until(sim, rank->run->fault_us);
    const char *stack = sim_hung_stack(sim, rank);
    g_autofree char *dump = sim_spy_dump(stack, g_str_has_prefix(stack, "pack_sequences"));
    g_autofree char *path = g_strdup_printf("%s/%s/py-spy/%d.dump", folder, rank->server->name, getpid());
    g_autoptr(GString) text = g_string_new(dump);
    return append(path, text, error);
}

static bool act_as_rank(const Sim *sim, SimLogger *logger, const char *folder, GError **error) {
    const SimRank *rank = logger->rank;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!write_lines(sim, logger, folder, error) || (sim->culprit_stack && !train_and_hang(sim, rank, folder, error)))
        return false;
    sleep_until(sim, rank->end_us);
    if (rank->status < 0)
        raise(rank->signal ? rank->signal : SIGKILL);
    _exit(rank->status);
}

// As in CANN, a fork goes on with the files that its parent has begun, and begins the others itself.
static bool act_as_parent(const Sim *sim, SimLogger *logger, const char *folder, GError **error) {
    const SimRank *parent = logger->rank;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, SIG_IGN);
    if (!write_lines(sim, logger, folder, error))
        return false;
    EACH (const SimRank, rank, parent->forks) {
        pid_t child = fork();
        if (child < 0)
            return error_set(error, "cannot fork: %s", g_strerror(errno));
        if (child == 0) {
            logger->parent_pid = logger->pid;
            logger->pid = getpid();
            logger->rank = rank;
            return act_as_rank(sim, logger, folder, error);
        }
    }
    wait(NULL);
    _exit(parent->status);
}

static char **set_number(char **environment, const char *name, int64_t value) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    return g_environ_setenv(environment, name, text, TRUE);
}

static char **rank_environment(const Sim *sim, unsigned part, const char *folder) {
    const SimRank *rank = sim->log_owners->pdata[part];
    const SimOptions *options = &sim->options;
    g_autofree char *relative_root = g_build_filename(folder, rank->server->name, "process_log", NULL);
    g_autofree char *root = g_canonicalize_filename(relative_root, NULL);
    char **environment = g_environ_setenv(g_get_environ(), "ASCEND_PROCESS_LOG_PATH", root, TRUE);
    environment = g_environ_setenv(environment, "FD_JOB_ID", sim_rank_job(rank), TRUE);
    if (rank->server->zone_us != options->zone_us) {
        // POSIX counts westwards.
        int minutes = (int)(rank->server->zone_us / US_PER_S / 60);
        g_autofree char *zone =
            g_strdup_printf("SIM%c%d:%02d", minutes > 0 ? '-' : '+', ABS(minutes) / 60, ABS(minutes) % 60);
        environment = g_environ_setenv(environment, "TZ", zone, TRUE);
    }
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {
        {PART_VARIABLE, part},
        {EPOCH_VARIABLE, options->epoch_us},
        {ZONE_VARIABLE, options->zone_us},
        {"WORLD_SIZE", rank->run->ranks->len},
        {"LOCAL_WORLD_SIZE", options->devices},
        {"HCCL_CONNECT_TIMEOUT", options->connect_timeout_s},
        {"HCCL_EXEC_TIMEOUT", options->exec_timeout_s},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        environment = set_number(environment, numbers[i].name, numbers[i].value);
    if (rank->rank < 0)
        return environment;
    return set_number(set_number(environment, "RANK", rank->rank), "LOCAL_RANK", rank->logical_device);
}

static bool start_rank(const Sim *sim, unsigned part, const LiveOptions *options, GError **error) {
    g_auto(GStrv) environment = rank_environment(sim, part, options->folder);
    const SimRank *rank = sim->log_owners->pdata[part];
    g_autofree char *path = g_strdup_printf("%s/%s/%s.log", options->folder, rank->server->name, sim_rank_job(rank));
    int console = sim->culprit_stack ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640) : -1;
    bool started =
        g_spawn_async_with_fds(NULL, options->argv, environment, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, NULL,
                               NULL, NULL, -1, console, console, error);
    if (console >= 0)
        close(console);
    return started;
}

// What the launcher does at a moment: it starts a rank, or changes a port.
typedef struct {
    int64_t at_us;
    unsigned part;
    const SimServer *server;
    const SimPortChange *port;
} Step;

static int compare_steps(const void *a, const void *b) {
    const Step *first = a, *second = b;
    return ORDER(first->at_us, second->at_us);
}

static GArray *plan_steps(const Sim *sim) {
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(Step));
    for (unsigned part = 0; part < sim->log_owners->len; part++)
        g_array_append_vals(steps, &(Step){((SimRank *)sim->log_owners->pdata[part])->start_us, part}, 1);
    EACH (SimServer, server, sim->servers)
        EACH_IN_ARRAY (SimPortChange, port, server->port_changes)
            g_array_append_vals(steps, &(Step){port->at_us, 0, server, port}, 1);
    g_array_sort(steps, compare_steps);
    return steps;
}

static bool change_port(const Step *step, const char *tools, GError **error) {
    if (!tools)
        return true;
    g_autofree char *path = g_strdup_printf("%s/%s/%d.link", tools, step->server->name, step->port->device);
    g_autoptr(GString) record = g_string_new(NULL);
    g_string_printf(record, "%" G_GINT64_FORMAT " %s\n", g_get_real_time() / US_PER_S, step->port->up ? "UP" : "DOWN");
    return append(path, record, error);
}

// Ranks are reaped as they end, so that none lingers as a zombie and looks alive.
static bool launch(const Sim *sim, const LiveOptions *options, GError **error) {
    signal(SIGCHLD, SIG_IGN);
    g_autoptr(GArray) steps = plan_steps(sim);
    EACH_IN_ARRAY (Step, step, steps) {
        sleep_until(sim, step->at_us);
        if (!(step->port ? change_port(step, options->tools, error) : start_rank(sim, step->part, options, error)))
            return false;
    }
    // With SIGCHLD ignored, this returns once no child is left.
    wait(NULL);
    return true;
}

bool live_run(const Sim *sim, const LiveOptions *options, GError **error) {
    int64_t part = number_from_environment(PART_VARIABLE, -1);
    if (part >= 0 && part < sim->log_owners->len) {
        SimLogger logger = {sim->log_owners->pdata[part], getpid(), options->rotate_bytes};
        return (logger.rank->forks ? act_as_parent : act_as_rank)(sim, &logger, options->folder, error);
    }
    EACH (SimServer, server, sim->servers) {
        g_autofree char *root = g_build_filename(options->folder, server->name, "process_log", NULL);
        if (g_mkdir_with_parents(root, 0750) != 0)
            return error_set(error, "cannot create %s: %s", root, g_strerror(errno));
    }
    return launch(sim, options, error);
}
