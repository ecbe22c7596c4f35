#include "agent/settings.h"

#include "common/error.h"
#include "common/options.h"

#define DEFAULT_AGGREGATOR "tcp://127.0.0.1:7440"
#define DEFAULT_STATE_DIR "/var/lib/faultd-agent"
#define DEFAULT_HOST_LOG_DIR "/var/log"
#define SWITCHED_OFF "none"

// Taken as bytes, whatever the locale.
#define TEXT_FLAG(name, variable, placeholder, help)                                                                   \
    { name, 0, 0, G_OPTION_ARG_FILENAME, (void *)&(variable), help, placeholder }

static const char description[] =
    "Watch the ranks, logs and NPUs of one node.\n\n"
    "Run one agent on every Ascend NPU node, as root. It finds the node's ranks, follows their logs and the node's "
    "own, asks the NPU driver, and sends events to fd-aggregator. While the aggregator is away, events wait in a spool "
    "on disk. The agent changes nothing on a device.\n\n"
    "Run it in the host's mount namespace or in a privileged container. Anywhere else the driver would give it every "
    "NPU, so it does not use the driver's library and tools, and logs a warning.";

static const char notes[] = "Files:\n"
                            "/etc/faultd/agent.conf\tThe configuration file\n" DEFAULT_STATE_DIR "\tThe spool\n\n"
                            "Environment:\n"
                            "ASCEND_FD_HOME_PATH\tThe default of --catalog-home\n"
                            "PATH\tWhere py-spy is looked for\n\n"
                            "Signals:\n"
                            "SIGHUP\tReload the fault catalogue. If a file is bad, the old catalogue stays.\n"
                            "SIGTERM, SIGINT\tStop. The next start resumes each log where the agent stopped.\n\n"
                            "Exit status:\n"
                            "0\tDone\n"
                            "1\tFailed. With --check: the catalogue, the state folder or the aggregator cannot be "
                            "used; other problems are only warnings.\n"
                            "2\tWrong usage, or a mistake in the configuration file";

static const char examples[] = "fd-agent --check\n"
                               "fd-agent --aggregator tls+tcp://faultd.example.org:7440 \\\n"
                               "    --ca-file ca.pem --token-file node.token\n"
                               "fd-agent --node worker-0 --replay logs/worker-0 --job train-17";

static bool read_options(Settings *settings, char **argv, GError **error) {
    UplinkEndpoint *endpoint = &settings->endpoint;
    const GOptionEntry general[] = {
        {"check", 0, 0, G_OPTION_ARG_NONE, &settings->check,
         "Show what the agent can and cannot reach, with a remedy for each problem, and exit", NULL},
        TEXT_FLAG("replay", settings->replay_dir, "DIR",
                  "Send the collected logs in DIR as this node's part of a finished job, and exit; needs --job"),
        TEXT_FLAG("job", settings->replay_job, "ID", "The job that the logs of --replay belong to"),
        HELP_HEADING("Delivery options:"),
        TEXT_FLAG("aggregator", endpoint->url, "URL",
                  "Where to send events: tcp://HOST:PORT or tls+tcp://HOST:PORT. Beyond loopback, tcp:// needs "
                  "--insecure (default: " DEFAULT_AGGREGATOR ")"),
        TEXT_FLAG("node", endpoint->node, "NAME", "This node's name in reports (default: the host name)"),
        TEXT_FLAG("token-file", endpoint->token_file, "FILE",
                  "This node's token: what 'fdctl enroll' printed for its name, or a pod's projected token. It is read "
                  "again for each batch of events"),
        TEXT_FLAG("ca-file", endpoint->ca_file, "FILE",
                  "The PEM certificate of the authority that signed the aggregator's; tls+tcp:// needs it"),
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &endpoint->insecure, "Allow tcp:// beyond loopback", NULL},
        TEXT_FLAG("state-dir", settings->state_dir, "DIR",
                  "Where the spool is kept; each agent needs its own folder (default: " DEFAULT_STATE_DIR ")"),
        HELP_HEADING("Log options:"),
        {"plog-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&settings->plog_dirs,
         "Watch only processes that log under DIR, by their own path or the node's; may repeat (default: every rank)",
         "DIR"},
        TEXT_FLAG("journal", settings->journal_dir, "DIR|none",
                  "The journal to read kernel messages from (default: the system's)"),
        TEXT_FLAG("messages", settings->messages_file, "FILE|none",
                  "The file to read if the journal has no kernel messages. Given without --journal, it replaces the "
                  "journal (default: messages or syslog in --host-log-dir)"),
        TEXT_FLAG("host-log-dir", settings->host_log_dir, "DIR|none",
                  "The logs of MindCluster, sysmonitor and containers. Crash dumps are read from DIR/../crash "
                  "(default: " DEFAULT_HOST_LOG_DIR ")"),
        TEXT_FLAG("device-log-dir", settings->device_log_dir, "DIR|none",
                  "Where msnpureport exports device logs (default: none)"),
        TEXT_FLAG("catalog", settings->catalog_file, "FILE", "Also match the faults of ascend-fd's kg-config.json"),
        TEXT_FLAG("catalog-home", settings->catalog_home, "DIR",
                  "Where 'fdctl entity', 'fdctl blacklist' and 'fdctl config' keep their files (default: "
                  "$ASCEND_FD_HOME_PATH, or ~/.ascend_faultdiag)"),
        HELP_HEADING("Stack options:"),
        TEXT_FLAG("py-spy", settings->py_spy, "PATH|none",
                  "The program that reads the Python stacks of a hung or slow job. It pauses no rank and reads no "
                  "variable (default: py-spy in $PATH, or the package's own)"),
        {0},
    };
    g_autofree GOptionEntry *tools = tool_poll_options(&settings->tools);
    const OptionsSpec spec = {
        .help = {"fd-agent", "", description, (const GOptionEntry *const[]){general, tools, NULL}, notes, examples},
        .default_config = "/etc/faultd/agent.conf",
    };
    return options_parse(&spec, argv, error);
}

static void default_to(char **value, const char *fallback) {
    if (!*value)
        *value = g_strdup(fallback);
}

// Returns whether it was switched off.
static bool clear_if_off(char **value) {
    bool off = g_strcmp0(*value, SWITCHED_OFF) == 0;
    if (off)
        g_clear_pointer(value, g_free);
    return off;
}

static void apply_defaults(Settings *settings) {
    default_to(&settings->endpoint.url, DEFAULT_AGGREGATOR);
    default_to(&settings->endpoint.node, g_get_host_name());
    default_to(&settings->state_dir, DEFAULT_STATE_DIR);
    default_to(&settings->host_log_dir, DEFAULT_HOST_LOG_DIR);
    clear_if_off(&settings->host_log_dir);
    clear_if_off(&settings->device_log_dir);
    default_to(&settings->py_spy, "py-spy");
    clear_if_off(&settings->py_spy);
    if (!settings->catalog_home)
        settings->catalog_home = catalog_default_home();
    tool_poll_config_apply_defaults(&settings->tools);

    settings->messages_is_fallback = !settings->messages_file;
    clear_if_off(&settings->messages_file);
    // A messages file that was asked for replaces the system's journal, which holds the same lines.
    settings->reads_journal = settings->journal_dir ? !clear_if_off(&settings->journal_dir) : !settings->messages_file;
    if (settings->messages_is_fallback && settings->host_log_dir) {
        g_autofree char *debian_name = g_build_filename(settings->host_log_dir, "syslog", NULL);
        settings->messages_file = g_build_filename(settings->host_log_dir, "messages", NULL);
        if (!g_file_test(settings->messages_file, G_FILE_TEST_EXISTS) && g_file_test(debian_name, G_FILE_TEST_EXISTS)) {
            g_free(settings->messages_file);
            settings->messages_file = g_steal_pointer(&debian_name);
        }
    }
}

static bool is_name(const char *text) {
    return *text && g_utf8_validate(text, -1, NULL);
}

bool settings_parse(Settings *settings, char **argv, GError **error) {
    if (!read_options(settings, argv, error))
        return false;
    apply_defaults(settings);
    if (!settings->replay_dir != !settings->replay_job)
        return error_set(error, "--replay DIR and --job ID go together; give both");
    if (!is_name(settings->endpoint.node) || (settings->replay_job && !is_name(settings->replay_job)))
        return error_set(error, "--node and --job take a name in UTF-8 that is not empty");
    return endpoint_validate(&settings->endpoint, error);
}

void settings_clear(Settings *settings) {
    char *texts[] = {
        settings->endpoint.url,  settings->endpoint.node, settings->endpoint.token_file, settings->endpoint.ca_file,
        settings->state_dir,     settings->catalog_file,  settings->catalog_home,        settings->journal_dir,
        settings->messages_file, settings->host_log_dir,  settings->device_log_dir,      settings->replay_dir,
        settings->replay_job,    settings->py_spy,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(settings->plog_dirs);
    tool_poll_config_clear(&settings->tools);
}

Catalog *settings_load_catalog(const Settings *settings, GError **error) {
    return catalog_load(&(CatalogPaths){settings->catalog_file, settings->catalog_home}, error);
}
