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

static bool read_options(Settings *settings, char **argv, GError **error) {
    UplinkEndpoint *endpoint = &settings->endpoint;
    const GOptionEntry general[] = {
        TEXT_FLAG("aggregator", endpoint->url, "URL", "tcp:// or tls+tcp:// address (" DEFAULT_AGGREGATOR ")"),
        TEXT_FLAG("node", endpoint->node, "NAME", "This node's name in reports (the host name)"),
        TEXT_FLAG("token-file", endpoint->token_file, "FILE", "This node's token, from `fdctl enroll`"),
        TEXT_FLAG("ca-file", endpoint->ca_file, "FILE", "The authority that signed the aggregator's certificate"),
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &endpoint->insecure, "Allow plain TCP beyond loopback", NULL},
        TEXT_FLAG("state-dir", settings->state_dir, "DIR", "Where the spool is kept (" DEFAULT_STATE_DIR ")"),
        {"plog-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&settings->plog_dirs,
         "Take only processes that log under this folder; may repeat", "DIR"},
        TEXT_FLAG("catalog", settings->catalog_file, "FILE", "Also match the faults of ascend-fd's kg-config.json"),
        TEXT_FLAG("catalog-home", settings->catalog_home, "DIR", "Custom entities and blacklist (as for fdctl)"),
        TEXT_FLAG("journal", settings->journal_dir, "DIR|none", "Journal with kernel messages (the system's)"),
        TEXT_FLAG("messages", settings->messages_file, "FILE|none", "Messages file (read if there is no journal)"),
        TEXT_FLAG("host-log-dir", settings->host_log_dir, "DIR|none",
                  "Logs of MindCluster, sysmonitor and containers (" DEFAULT_HOST_LOG_DIR ")"),
        TEXT_FLAG("device-log-dir", settings->device_log_dir, "DIR", "Device logs that msnpureport exports"),
        TEXT_FLAG("py-spy", settings->py_spy, "PATH|none", "Reads the Python stacks of a hung or slow job (from PATH)"),
        {0},
    };
    const GOptionEntry modes[] = {
        TEXT_FLAG("replay", settings->replay_dir, "DIR", "Send collected logs as this node's part of --job, then exit"),
        TEXT_FLAG("job", settings->replay_job, "ID", "The finished job that --replay belongs to"),
        {"check", 0, 0, G_OPTION_ARG_NONE, &settings->check, "Say what the agent can and cannot reach, then exit",
         NULL},
        {0},
    };
    g_autofree GOptionEntry *tools = tool_poll_options(&settings->tools);
    OptionsSpec spec = {
        .summary = "Watches this node's ranks, logs and NPUs, and reports to fd-aggregator.",
        .default_config = "/etc/faultd/agent.conf",
        .tables = (const GOptionEntry *const[]){general, tools, modes, NULL},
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
