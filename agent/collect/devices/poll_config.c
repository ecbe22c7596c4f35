#include "agent/collect/devices/poll_config.h"

#include <unistd.h>

#include "common/help.h"

#define DEFAULT_DCMI "/usr/local/dcmi/libdcmi.so"
#define DEFAULT_HCCN_TOOL "/usr/local/Ascend/driver/tools/hccn_tool"
#define DEFAULT_HCCN_CONF "/etc/hccn.conf"
#define SHORTEST_INTERVAL_S 0.05
#define LONGEST_INTERVAL_S 86400.0

GOptionEntry *tool_poll_options(ToolPollConfig *config) {
    const GOptionEntry entries[] = {
        HELP_HEADING("Driver options (a missing library or tool is only a warning):"),
        {"dcmi", 0, 0, G_OPTION_ARG_FILENAME, &config->dcmi,
         "The driver's library, which a child process loads (default: " DEFAULT_DCMI ")", "PATH|none"},
        {"hccn-tool", 0, 0, G_OPTION_ARG_FILENAME, &config->hccn_tool,
         "The tool that reads the ports (default: " DEFAULT_HCCN_TOOL ")", "PATH"},
        {"npu-smi", 0, 0, G_OPTION_ARG_FILENAME, &config->npu_smi,
         "The tool that reads what the library does not give (default: npu-smi in /usr/local/sbin or /usr/local/bin)",
         "PATH"},
        {"msnpureport", 0, 0, G_OPTION_ARG_FILENAME, &config->msnpureport,
         "The tool that reads the devices' log level (default: msnpureport beside --hccn-tool)", "PATH"},
        {"hccn-conf", 0, 0, G_OPTION_ARG_FILENAME, &config->hccn_conf,
         "The file with the ports' settings (default: " DEFAULT_HCCN_CONF ")", "PATH"},
        HELP_HEADING("Polling options (0.05 to 86400 seconds):"),
        {"link-interval", 0, 0, G_OPTION_ARG_DOUBLE, &config->link_interval_s,
         "How often to poll each port's link (default: 5; 60 for a port that is up while the library reports link "
         "changes)",
         "SECONDS"},
        {"metrics-interval", 0, 0, G_OPTION_ARG_DOUBLE, &config->metrics_interval_s,
         "How often to sample clocks, load, temperature, RoCE counters and CPU use (default: 15)", "SECONDS"},
        {"health-interval", 0, 0, G_OPTION_ARG_DOUBLE, &config->health_interval_s,
         "How often to poll health codes, ECC counts, network health and optics (default: 60)", "SECONDS"},
        {"settings-interval", 0, 0, G_OPTION_ARG_DOUBLE, &config->settings_interval_s,
         "How often to poll addresses, versions and other settings (default: 600)", "SECONDS"},
        {"tool-deadline", 0, 0, G_OPTION_ARG_DOUBLE, &config->deadline_s,
         "Give up on a tool or a library call after this long; reports then show a gap (default: 10)", "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    return g_memdup2(entries, sizeof entries);
}

void tool_poll_config_clear(ToolPollConfig *config) {
    g_clear_pointer(&config->dcmi, g_free);
    g_clear_pointer(&config->hccn_tool, g_free);
    g_clear_pointer(&config->npu_smi, g_free);
    g_clear_pointer(&config->msnpureport, g_free);
    g_clear_pointer(&config->hccn_conf, g_free);
}

static double seconds_or(double given_s, double default_s) {
    return given_s > 0 ? CLAMP(given_s, SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S) : default_s;
}

void tool_poll_config_apply_defaults(ToolPollConfig *config) {
    const char *npu_smi =
        access("/usr/local/sbin/npu-smi", X_OK) ? "/usr/local/bin/npu-smi" : "/usr/local/sbin/npu-smi";
    config->npu_smi = config->npu_smi ?: g_strdup(npu_smi);
    config->hccn_tool = config->hccn_tool ?: g_strdup(DEFAULT_HCCN_TOOL);
    g_autofree char *tools_folder = g_path_get_dirname(config->hccn_tool);
    config->msnpureport = config->msnpureport ?: g_build_filename(tools_folder, "msnpureport", NULL);
    config->hccn_conf = config->hccn_conf ?: g_strdup(DEFAULT_HCCN_CONF);
    config->pushed_link_interval_s = seconds_or(config->link_interval_s, 60);
    config->link_interval_s = seconds_or(config->link_interval_s, 5);
    config->metrics_interval_s = seconds_or(config->metrics_interval_s, 15);
    config->health_interval_s = seconds_or(config->health_interval_s, 60);
    config->settings_interval_s = seconds_or(config->settings_interval_s, 600);
    config->deadline_s = seconds_or(config->deadline_s, 10);
    g_autofree char *dcmi = config->dcmi ?: g_strdup(DEFAULT_DCMI);
    // dlopen would search for a name that has no slash.
    config->dcmi = g_str_equal(dcmi, "none") ? NULL : g_canonicalize_filename(dcmi, NULL);
}

uint64_t tool_poll_interval_ms(const ToolPollConfig *config, PollInterval interval) {
    const double seconds[] = {
        [INTERVAL_LINK] = config->link_interval_s,         [INTERVAL_PUSHED_LINK] = config->pushed_link_interval_s,
        [INTERVAL_METRICS] = config->metrics_interval_s,   [INTERVAL_HEALTH] = config->health_interval_s,
        [INTERVAL_SETTINGS] = config->settings_interval_s,
    };
    return (uint64_t)(seconds[interval] * 1000);
}
