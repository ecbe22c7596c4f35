// fd-sim: plays a scenario into collected log folders, or live with stand-in rank processes.
#include <stdio.h>

#include "common/error.h"
#include "common/exit_status.h"
#include "tests/sim/cli/commands.h"
#include "tests/sim/silent_hangs.h"

static const char SUMMARY[] =
    "  fd-sim list                    names the scenarios\n"
    "  fd-sim write SCENARIO -o DIR   writes DIR/worker-N, for `fdctl diag -i DIR`\n"
    "  fd-sim run SCENARIO -o DIR     runs rank processes that log under DIR/worker-N/process_log\n\n"
    "write and run print the planted answer as JSON. Where two defaults are given, the second is run's.";

typedef struct {
    SimOptions sim;
    char *folder, *tools, *job, *dialect;
    gboolean awaited_ranks, launcher_kills, shifted_ids, ipv6, rank_table, forked, parent_is_rank;
    gint64 rotate_bytes, filler_bytes;
} Arguments;

static void arguments_clear(Arguments *arguments) {
    g_free(arguments->folder);
    g_free(arguments->tools);
    g_free(arguments->job);
    g_free(arguments->dialect);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static SimOptions default_options(bool live) {
    SimOptions options = sim_default_options();
    if (live) {
        live_set_clock(&options);
        options.speed = 10;
        options.connect_timeout_s = 4;
        options.exec_timeout_s = 10;
        options.warm_up_s = 2;
    }
    return options;
}

static bool parse_flags(Arguments *arguments, char ***words, GError **error) {
    SimOptions *sim = &arguments->sim;
    const GOptionEntry flags[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &arguments->folder, "Where the servers' folders go", "DIR"},
        {"job", 0, 0, G_OPTION_ARG_STRING, &arguments->job, "The job's id (sim-job)", "ID"},
        {"servers", 0, 0, G_OPTION_ARG_INT, &sim->servers, "Servers in the job (4)", "N"},
        {"devices", 0, 0, G_OPTION_ARG_INT, &sim->devices, "Devices on a server (8)", "8|16"},
        {"dialect", 0, 0, G_OPTION_ARG_STRING, &arguments->dialect, "Before CANN 8.5, or since (G3)", "G2|G3"},
        {"awaited-ranks", 0, 0, G_OPTION_ARG_NONE, &arguments->awaited_ranks, "Waits name the awaited rank"},
        {"launcher-kills", 0, 0, G_OPTION_ARG_NONE, &arguments->launcher_kills, "Kill all after the first failed exit"},
        {"shifted-ids", 0, 0, G_OPTION_ARG_NONE, &arguments->shifted_ids, "Logical ids differ from physical ones"},
        {"ipv6", 0, 0, G_OPTION_ARG_NONE, &arguments->ipv6, "Servers and devices have IPv6 addresses"},
        {"rank-table", 0, 0, G_OPTION_ARG_NONE, &arguments->rank_table, "Init from a rank table, not from root info"},
        {"forked", 0, 0, G_OPTION_ARG_NONE, &arguments->forked, "A server's ranks log into their parent's files"},
        {"parent-is-rank", 0, 0, G_OPTION_ARG_NONE, &arguments->parent_is_rank, "write --forked: the first rank forks"},
        {"culprit", 0, 0, G_OPTION_ARG_INT, &sim->culprit, "The rank at fault (chosen by the seed)", "RANK"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &sim->seed, "Seeds every choice (1)", "N"},
        {"connect-timeout", 0, 0, G_OPTION_ARG_INT, &sim->connect_timeout_s, "HCCL_CONNECT_TIMEOUT (120; 4)",
         "SECONDS"},
        {"exec-timeout", 0, 0, G_OPTION_ARG_INT, &sim->exec_timeout_s, "HCCL_EXEC_TIMEOUT (1836; 10)", "SECONDS"},
        {"warm-up", 0, 0, G_OPTION_ARG_INT, &sim->warm_up_s, "Healthy training before the fault (600; 2)", "SECONDS"},
        {"speed", 0, 0, G_OPTION_ARG_DOUBLE, &sim->speed, "Divides every other delay (1; 10)", "FACTOR"},
        {"rotate-bytes", 0, 0, G_OPTION_ARG_INT64, &arguments->rotate_bytes, "Size of a full log file (20 MiB)", "N"},
        {"filler-bytes", 0, 0, G_OPTION_ARG_INT64, &arguments->filler_bytes, "write: INFO lines for each rank (0)",
         "N"},
        {"tools", 0, 0, G_OPTION_ARG_FILENAME, &arguments->tools, "run: record port changes in DIR/worker-N", "DIR"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("list|write|run [SCENARIO]");
    g_option_context_set_summary(context, SUMMARY);
    g_option_context_add_main_entries(context, flags, NULL);
    if (!g_option_context_parse_strv(context, words, error))
        return false;

    bool g2 = arguments->dialect && g_ascii_strcasecmp(arguments->dialect, "G2") == 0;
    if (arguments->dialect && !g2 && g_ascii_strcasecmp(arguments->dialect, "G3") != 0)
        return error_set(error, "--dialect is G2 or G3, not %s", arguments->dialect);
    if (arguments->rotate_bytes < 1 || arguments->filler_bytes < 0)
        return error_set(error, "--rotate-bytes must be positive, and --filler-bytes not negative");
    sim->dialect = g2 ? SIM_G2 : SIM_G3;
    sim->job = arguments->job ? arguments->job : sim->job;
    sim->awaited_ranks = arguments->awaited_ranks;
    sim->launcher_kills = arguments->launcher_kills;
    sim->shifted_ids = arguments->shifted_ids;
    sim->ipv6 = arguments->ipv6;
    sim->rank_table = arguments->rank_table;
    sim->forked = arguments->forked;
    sim->parent_is_rank = arguments->parent_is_rank;
    return true;
}

static int fail(int status, const char *message) {
    fprintf(stderr, "fd-sim: %s\n", message);
    return status;
}

static int list_scenarios(void) {
    const SimScenario *tables[] = {sim_scenarios, sim_silent_hangs};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const SimScenario *scenario = tables[i]; scenario->name; scenario++)
            printf("%2d  %s%s\n", scenario->number, scenario->name, tables[i] == sim_silent_hangs ? " (run only)" : "");
    return EXIT_DONE;
}

int main(int argc, char **argv) {
    const char *command = argc > 1 ? argv[1] : "";
    bool live = g_str_equal(command, "run");
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = g_strdupv(argv);
    g_auto(Arguments) arguments = {.sim = default_options(live), .rotate_bytes = SIM_ROTATE_BYTES};
    if (!parse_flags(&arguments, &words, &error))
        return fail(EXIT_USAGE, error->message);
    if (g_str_equal(command, "list"))
        return list_scenarios();
    if (!(live || g_str_equal(command, "write")) || g_strv_length(words) != 3 || !arguments.folder)
        return fail(EXIT_USAGE, "expected `list`, `write SCENARIO -o DIR` or `run SCENARIO -o DIR`; see --help");
    if (live && arguments.parent_is_rank)
        return fail(EXIT_USAGE, "--parent-is-rank goes with `write` alone");
    const SimScenario *scenario = sim_scenario_find(words[2]);
    if (!scenario)
        return fail(EXIT_USAGE, "there is no such scenario; `fd-sim list` names them");
    g_autoptr(Sim) sim = sim_play(scenario, &arguments.sim, &error);
    if (!sim)
        return fail(EXIT_USAGE, error->message);

    if (!live && sim->culprit_stack)
        return fail(EXIT_USAGE, "no log shows this scenario, so it goes with `run` alone");
    LiveOptions run = {arguments.folder, arguments.tools, arguments.rotate_bytes, argv};
    SimFileOptions files = {arguments.rotate_bytes, arguments.filler_bytes};
    if (!(live ? live_run(sim, &run, &error) : write_folders(sim, arguments.folder, &files, &error)))
        return fail(EXIT_FAILED, error->message);
    print_answers(sim, scenario);
    return EXIT_DONE;
}
