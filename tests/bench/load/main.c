// fd-load: the agents of one simulated job, each on a connection of its own to an aggregator on loopback.
//
// It reads one command a line, and answers each with a line of JSON once every agent is connected and has had all its
// events acknowledged. It stops at the end of its input.
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "common/error.h"
#include "common/exit_status.h"
#include "common/json.h"
#include "common/token.h"
#include "tests/bench/load/load_uplink.h"
#include "tests/bench/load/script.h"

static const char SUMMARY[] = "Commands on standard input, of which the first four send their part of the job:\n"
                              "  start, flood, timeout, exit\n"
                              "  measure   sends one round of metrics at once\n"
                              "  steady    sends metrics at the agents' own pace from now on\n"
                              "  hang      the steps and the traffic of a silent hang stop\n"
                              "  wait      only waits until every agent is connected";

enum { CHECK_MS = 5, LONGEST_RUN_S = 1800, READING_GAP_MS = READING_INTERVAL_S * 1000 / READINGS };

typedef struct {
    LoadUplink *uplink;
    Script script;
    uv_timer_t sampler, dumper;
    unsigned samples;
    int64_t request, span_us; // the latest for stacks
} Agent;

static struct {
    LoadFleet fleet;
    GArray *agents; // Agent
    const char *culprits;
    int64_t measured_us; // when the last round of `measure` was taken; they begin with the job
    bool is_hung;
    uv_poll_t input;
    uv_timer_t check;
    uint64_t awaited; // events
} load;

static void measure(Agent *agent, Reading reading, int64_t time_us) {
    for (unsigned rank = 0; rank < agent->script.starts->len; rank++)
        load_uplink_queue(agent->uplink, script_reading(&agent->script, rank, reading, load.is_hung, time_us));
}

static void on_sample(uv_timer_t *timer) {
    Agent *agent = timer->data;
    measure(agent, agent->samples++ % READINGS, g_get_real_time());
    if (agent == &g_array_index(load.agents, Agent, load.agents->len - 1) && agent->script.stacks->len && !load.is_hung)
        load_uplink_queue(agent->uplink, script_step(&agent->script, g_get_real_time()));
}

static void on_dumped(uv_timer_t *timer) {
    Agent *agent = timer->data;
    load_uplink_queue(agent->uplink, script_stacks(&agent->script, agent->request, agent->span_us));
    load_uplink_wake(agent->uplink, 0);
}

static void on_asked(const Fd__Request *request, void *user) {
    Agent *agent = user;
    if (request->kind != FD__REQUEST__KIND__DUMP_STALLED || request->id == agent->request)
        return;
    agent->request = request->id;
    agent->span_us = request->span_us;
    uv_timer_start(&agent->dumper, on_dumped, (uint64_t)request->span_us / 1000, 0);
}

static void obey(Agent *agent, const char *command) {
    static const char *const phases[PHASES] = {"start", "flood", "timeout", "exit"};
    for (LoadPhase phase = 0; phase < PHASES; phase++)
        while (g_str_equal(command, phases[phase]) && agent->script.phases[phase].length)
            load_uplink_queue(agent->uplink, g_queue_pop_head(&agent->script.phases[phase]));
    for (Reading reading = 0; g_str_equal(command, "measure") && reading < READINGS; reading++)
        measure(agent, reading, load.measured_us);
    // Heartbeats that came all together would share their commits, which those of real agents do not.
    bool steady = g_str_equal(command, "steady");
    if (!g_str_equal(command, "hang"))
        load_uplink_wake(agent->uplink, steady ? g_random_int_range(0, READING_GAP_MS) : 0);
    if (steady)
        uv_timer_start(&agent->sampler, on_sample, g_random_int_range(0, READING_GAP_MS), READING_GAP_MS);
}

static void answer_if_done(uv_timer_t *timer) {
    if (load.fleet.connected < load.agents->len || load.fleet.acknowledged < load.awaited)
        return;
    uv_timer_stop(timer);
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "culprits", load.culprits);
    cJSON_AddNumberToObject(json, "events", (double)load.fleet.acknowledged);
    cJSON_AddNumberToObject(json, "redials", (double)load.fleet.redials);
    g_autofree char *line = cJSON_PrintUnformatted(json);
    puts(line);
    fflush(stdout);
}

static void on_input(G_GNUC_UNUSED uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events) {
    char command[32];
    if (!fgets(command, sizeof command, stdin))
        exit(EXIT_DONE);
    g_strstrip(command);
    load.is_hung |= g_str_equal(command, "hang");
    load.measured_us += g_str_equal(command, "measure") ? READING_INTERVAL_S * US_PER_S : 0;
    EACH_IN_ARRAY (Agent, agent, load.agents)
        obey(agent, command);
    load.awaited = load.fleet.queued;
    uv_timer_start(&load.check, answer_if_done, 0, CHECK_MS);
}

static void write_scripts(const Sim *sim) {
    load.agents = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Agent)), sim->servers->len);
    for (unsigned i = 0; i < sim->servers->len; i++) {
        g_autoptr(GPtrArray) ranks = g_ptr_array_new();
        for (int device = 0; device < sim->options.devices; device++)
            g_ptr_array_add(ranks, sim->ranks->pdata[i * sim->options.devices + device]);
        script_write(&g_array_index(load.agents, Agent, i).script, sim, sim->servers->pdata[i], ranks);
    }
}

// The agents come up one by one, as those of a real cluster do.
static void start_agents(const Sim *sim) {
    uv_update_time(uv_default_loop());
    EACH (SimServer, server, sim->servers) {
        Agent *agent = &g_array_index(load.agents, Agent, server->index);
        agent->uplink = load_uplink_new(&load.fleet, server->name, server->index / 2, agent);
        uv_timer_init(uv_default_loop(), &agent->sampler);
        uv_timer_init(uv_default_loop(), &agent->dumper);
        agent->sampler.data = agent->dumper.data = agent;
    }
}

// The job is dated so that its waits expire at about this moment.
static bool prepare(char **argv, GError **error) {
    SimOptions options = sim_default_options();
    g_autofree char *scenario_name = NULL, *job = NULL, *secret_file = NULL;
    const GOptionEntry flags[] = {
        {"port", 0, 0, G_OPTION_ARG_INT, &load.fleet.port, "The aggregator's port for agents", "N"},
        {"secret", 0, 0, G_OPTION_ARG_FILENAME, &secret_file, "Use TLS, with tokens made from this secret", "FILE"},
        {"scenario", 0, 0, G_OPTION_ARG_STRING, &scenario_name, "Of `fd-sim list`, with one attempt", "NAME"},
        {"job", 0, 0, G_OPTION_ARG_STRING, &job, "The job's id", "ID"},
        {"servers", 0, 0, G_OPTION_ARG_INT, &options.servers, "Agents, of eight ranks each (4)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &options.seed, "Seeds every choice (1)", "N"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, SUMMARY);
    g_option_context_add_main_entries(context, flags, NULL);
    g_auto(GStrv) words = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &words, error) ||
        (secret_file && !(load.fleet.secret = token_read(secret_file, error))))
        return false;
    const SimScenario *scenario = scenario_name ? sim_scenario_find(scenario_name) : NULL;
    if (!scenario || !job || !load.fleet.port)
        return error_set(error, "give --port, --job and a --scenario that `fd-sim list` names");

    options.job = job;
    options.epoch_us = load.measured_us = g_get_real_time() - (options.warm_up_s + options.exec_timeout_s) * US_PER_S;
    g_autoptr(Sim) sim = sim_play(scenario, &options, error);
    if (!sim)
        return false;
    load.culprits = g_strdup(((SimAnswer *)sim->answers->pdata[0])->culprits);
    load.fleet.asked = on_asked;
    write_scripts(sim);
    start_agents(sim);
    return true;
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    alarm(LONGEST_RUN_S);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    g_autoptr(GError) error = NULL;
    if (!prepare(argv, &error)) {
        fprintf(stderr, "fd-load: %s\n", error->message);
        return EXIT_USAGE;
    }
    uv_timer_init(uv_default_loop(), &load.check);
    uv_poll_init(uv_default_loop(), &load.input, STDIN_FILENO);
    uv_poll_start(&load.input, UV_READABLE, on_input);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
