#include "tests/sim/sim.h"

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "tests/sim/run.h"
#include "tests/sim/silent_hangs.h"

SimOptions sim_default_options(void) {
    return (SimOptions){
        .job = "sim-job",
        .servers = 4,
        .devices = 8,
        .dialect = SIM_G3,
        .culprit = -1,
        .seed = 1,
        .connect_timeout_s = 120,
        .exec_timeout_s = 1836,
        .warm_up_s = 600,
        .speed = 1,
        .epoch_us = walltime_from_fields(2026, 3, 9, 1, 0, 0),
        .zone_us = 8 * 3600 * US_PER_S,
    };
}

const char *sim_text(Sim *sim, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(sim->strings, text);
}

static SimServer *server_new(Sim *sim, int index) {
    SimServer *server = g_new0(SimServer, 1);
    server->index = index;
    server->name = sim_text(sim, "worker-%d", index);
    server->address = sim->options.ipv6 ? sim_text(sim, "fd00:20::%x", index + 1)
                                        : sim_text(sim, "172.20.%d.%d", index / 200, 21 + index % 200);
    server->interface = "bond0";
    server->zone_us = sim->options.zone_us;
    server->dark_us = SIM_NEVER;
    server->port_changes = g_array_new(FALSE, FALSE, sizeof(SimPortChange));
    return server;
}

static void server_free(void *data) {
    SimServer *server = data;
    g_array_unref(server->port_changes);
    g_free(server);
}

static void answer_free(void *data) {
    SimAnswer *answer = data;
    g_array_unref(answer->verdicts);
    g_free(answer);
}

static bool check_options(const SimScenario *scenario, const SimOptions *options, GError **error) {
    if (options->servers < scenario->min_servers || options->servers > LIMIT_NODES)
        return error_set(error, "%s takes %d to %d servers", scenario->name, scenario->min_servers, LIMIT_NODES);
    if (options->devices != 8 && options->devices != 16)
        return error_set(error, "a server has 8 or 16 devices, not %d", options->devices);
    if (options->culprit < -1 || options->culprit >= options->servers * options->devices)
        return error_set(error, "the job has no rank %d", options->culprit);
    if (options->parent_is_rank && !options->forked)
        return error_set(error, "only forked ranks have a parent that is a rank");
    if (!(options->speed > 0) || options->connect_timeout_s < 1 || options->exec_timeout_s < 1 ||
        options->warm_up_s < 0)
        return error_set(error, "the speed and the timeouts must be positive, and the warm-up not negative");
    return true;
}

Sim *sim_new(const SimOptions *options) {
    Sim *sim = g_new0(Sim, 1);
    sim->options = *options;
    sim->servers = g_ptr_array_new_with_free_func(server_free);
    sim->ranks = g_ptr_array_new();
    sim->log_owners = g_ptr_array_new();
    sim->answers = g_ptr_array_new_with_free_func(answer_free);
    sim->runs = g_ptr_array_new_with_free_func((GDestroyNotify)sim_run_free);
    sim->random = g_rand_new_with_seed(options->seed);
    sim->strings = g_string_chunk_new(1 << 16);
    if (options->culprit < 0)
        sim->options.culprit = g_rand_int_range(sim->random, 0, options->servers * options->devices);
    for (int index = 0; index < options->servers; index++)
        g_ptr_array_add(sim->servers, server_new(sim, index));
    return sim;
}

Sim *sim_play(const SimScenario *scenario, const SimOptions *options, GError **error) {
    if (!check_options(scenario, options, error))
        return NULL;
    Sim *sim = sim_new(options);
    scenario->play(sim);
    sim->fault_us = ((SimRun *)sim->runs->pdata[0])->fault_us;
    EACH (SimRun, run, sim->runs) {
        int64_t end_us = sim_finish(run);
        sim->end_us = MAX(sim->end_us, end_us);
    }
    return sim;
}

void sim_free(Sim *sim) {
    if (!sim)
        return;
    g_ptr_array_unref(sim->runs);
    g_ptr_array_unref(sim->answers);
    g_ptr_array_unref(sim->log_owners);
    g_ptr_array_unref(sim->ranks);
    g_ptr_array_unref(sim->servers);
    g_rand_free(sim->random);
    g_string_chunk_free(sim->strings);
    g_free(sim);
}

const SimScenario *sim_scenario_find(const char *name) {
    guint64 number = 0;
    g_ascii_string_to_unsigned(name, 10, 1, G_MAXINT, &number, NULL);
    const SimScenario *tables[] = {sim_scenarios, sim_silent_hangs};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const SimScenario *scenario = tables[i]; scenario->name; scenario++)
            if (g_str_equal(scenario->name, name) || (guint64)scenario->number == number)
                return scenario;
    return NULL;
}

const char *sim_rank_job(const SimRank *rank) {
    return rank->run->job;
}

int64_t sim_wall_us(const Sim *sim, const SimServer *server, int64_t at_us) {
    return sim->options.epoch_us + at_us + server->clock_ahead_us + server->zone_us;
}

char *sim_name_set(GPtrArray *names) {
    text_sort_natural(names);
    GString *set = g_string_new(NULL);
    for (unsigned i = 0; i < names->len; i++)
        if (i == 0 || !g_str_equal(names->pdata[i], names->pdata[i - 1]))
            g_string_append_printf(set, "%s%s", i ? ", " : "", (char *)names->pdata[i]);
    return g_string_free(set, FALSE);
}
