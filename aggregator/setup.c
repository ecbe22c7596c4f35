#include "aggregator/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "aggregator/serve/socket_owner.h"
#include "common/error.h"
#include "common/options.h"
#include "common/walltime.h"

#define DEFAULT_AGENTS "127.0.0.1:7440"
#define DEFAULT_HTTP "127.0.0.1:7441"
#define DEFAULT_HANG_AFTER_S 30
#define DEFAULT_RETENTION_DAYS 30
#define DEFAULT_DATABASE_MB 10240
#define SYSTEM_STATE_DIR "/var/lib/faultd-aggregator"

static const char description[] =
    "Diagnose the jobs of an Ascend NPU cluster.\n\n"
    "Run one aggregator for each cluster. It stores the events of every fd-agent, keeps a verdict on each running job, "
    "sends alerts, and writes the report when a job ends. fdctl, the web page and Prometheus read its HTTP API.\n\n"
    "On loopback it needs no set-up: root and the aggregator's own user may do everything, and other users see only "
    "their own jobs.";

static const char notes[] =
    "Files:\n"
    "/etc/faultd/aggregator.conf\tThe configuration file\n" SYSTEM_STATE_DIR "\tThe database, faultd.db\n\n"
    "Environment:\n"
    "ASCEND_FD_HOME_PATH\tWhere 'fdctl entity' keeps custom faults. The systemd unit sets it to /etc/faultd (default: "
    "~/.ascend_faultdiag)\n"
    "STATE_DIRECTORY\tIf it is set, the default of --state-dir; systemd sets it\n"
    "KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT\tThe address of the Kubernetes API; a pod has them\n"
    "PATH, LD_LIBRARY_PATH, SLURM_CONF, SLURM_CONF_SERVER\tThe only variables that scontrol is given\n\n"
    "Signals:\n"
    "SIGHUP\tReload the fault catalogue, the cluster secret and the API's tokens. If a file is bad, the old one stays "
    "in use.\n"
    "SIGTERM, SIGINT\tStop. The agents keep their events until the next start.\n\n"
    "Exit status:\n"
    "0\tDone\n"
    "1\tFailed, or --check found a problem\n"
    "2\tWrong usage, or a mistake in the configuration file";

static const char examples[] = "fd-aggregator --check\n"
                               "fd-aggregator --trust-dir /etc/faultd/trust \\\n"
                               "    --listen tls+tcp://0.0.0.0:7440 --http 0.0.0.0:7441";

// Under systemd, the unit's folder. Someone trying faultd out as a user needs no rights.
static char *default_state_dir(void) {
    const char *from_unit = g_getenv("STATE_DIRECTORY");
    if (from_unit || geteuid() == 0)
        return g_strdup(from_unit ? from_unit : SYSTEM_STATE_DIR);
    return g_build_filename(g_get_user_data_dir(), "faultd-aggregator", NULL);
}

static bool check_exposure(const Setup *setup, const char *flag, const Endpoint *endpoint, GError **error) {
    if (endpoint->tls && !setup->access.trust_dir)
        return error_set(error, "%s: TLS needs certificates; make them with 'fdctl trust' and give --trust-dir", flag);
    if (endpoint->loopback || endpoint->tls || setup->insecure)
        return true;
    if (setup->access.trust_dir)
        return error_set(error, "%s: tokens would cross the network in the clear; use TLS, or give --insecure", flag);
    return error_set(error,
                     "%s: anyone who reaches %s could read and forge reports; make certificates and tokens with "
                     "'fdctl trust' and give --trust-dir, or give --insecure",
                     flag, endpoint->authority);
}

static bool parse_endpoints(Setup *setup, const char *agents, const char *http, GError **error) {
    bool tls = setup->access.trust_dir;
    return endpoint_parse(&setup->agents, agents ? agents : DEFAULT_AGENTS, "tcp", "tls+tcp", tls, error) &&
           endpoint_parse(&setup->http, http ? http : DEFAULT_HTTP, "http", "https", tls, error) &&
           check_exposure(setup, "--listen", &setup->agents, error) &&
           check_exposure(setup, "--http", &setup->http, error);
}

bool setup_parse(Setup *setup, char **argv, GError **error) {
    *setup = (Setup){.slow = SLOW_THRESHOLDS_DEFAULT};
    g_autofree char *agents = NULL, *http = NULL;
    int retention_days = DEFAULT_RETENTION_DAYS, database_mb = DEFAULT_DATABASE_MB;
    int hang_after_s = DEFAULT_HANG_AFTER_S, pause_limit_s = 0;
    const GOptionEntry entries[] = {
        {"check", 0, 0, G_OPTION_ARG_NONE, &setup->check,
         "Try everything that the settings name, print a line for each, and exit", NULL},
        {"catalog", 0, 0, G_OPTION_ARG_FILENAME, &setup->catalog_file,
         "Also know the faults of ascend-fd's kg-config.json", "FILE"},
        HELP_HEADING("Storage options:"),
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &setup->state_dir,
         "Where the database is kept; created if missing (default: " SYSTEM_STATE_DIR
         " for root, ~/.local/share/faultd-aggregator for other users)",
         "DIR"},
        {"retention-days", 0, 0, G_OPTION_ARG_INT, &retention_days,
         "How long to keep an ended job, 1 to 36500 (default: " G_STRINGIFY(DEFAULT_RETENTION_DAYS) ")", "DAYS"},
        {"database-mb", 0, 0, G_OPTION_ARG_INT, &database_mb,
         "Above this size, drop the oldest ended jobs early; running jobs always stay (default: " G_STRINGIFY(
             DEFAULT_DATABASE_MB) ")",
         "MIB"},
        HELP_HEADING("Hang options:"),
        {"hang-after", 0, 0, G_OPTION_ARG_INT, &hang_after_s,
         "Take a job's stacks no sooner than this after its last step; 0 for never (default: " G_STRINGIFY(
             DEFAULT_HANG_AFTER_S) ")",
         "SECONDS"},
        {"pause-limit", 0, 0, G_OPTION_ARG_INT, &pause_limit_s,
         "Alert on a checkpoint or any other pause that lasts this long (default: 600 for a checkpoint, 7200 while it "
         "reads or writes, 1800 for most other pauses)",
         "SECONDS"},
        HELP_HEADING("Network options:"),
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &agents,
         "Where agents connect: tcp://HOST:PORT or tls+tcp://HOST:PORT (default: " DEFAULT_AGENTS
         ", with TLS if --trust-dir is given)",
         "URL"},
        {"http", 0, 0, G_OPTION_ARG_FILENAME, &http,
         "Where the API and the web page listen. It uses TLS if --trust-dir is given, unless it starts with http:// "
         "(default: " DEFAULT_HTTP ")",
         "HOST:PORT"},
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &setup->insecure,
         "Allow an address beyond loopback without TLS. Without --trust-dir, anybody who reaches it may do everything",
         NULL},
        {0},
    };
    g_autofree GOptionEntry *slow = slow_threshold_options(&setup->slow);
    g_autofree GOptionEntry *access = access_options(&setup->access);
    g_autofree GOptionEntry *alerts = alert_options(&setup->alerts);
    g_autofree GOptionEntry *act = act_options(&setup->act);
    const OptionsSpec spec = {
        .help = {"fd-aggregator", "", description,
                 (const GOptionEntry *const[]){entries, access, alerts, act, slow, NULL}, notes, examples},
        .default_config = "/etc/faultd/aggregator.conf",
    };
    if (!options_parse(&spec, argv, error) || !slow_thresholds_check(&setup->slow, error))
        return false;
    if (retention_days < 1 || retention_days > 36500 || database_mb < 1)
        return error_set(error, "--retention-days takes 1 to 36500, and --database-mb a positive number");
    if (hang_after_s < 0 || pause_limit_s < 0)
        return error_set(error, "--hang-after and --pause-limit take a number of seconds, from 0");
    setup->watch = (WatchSettings){hang_after_s * US_PER_S, pause_limit_s * US_PER_S};
    setup->retention = (Retention){retention_days * US_PER_S * 24 * 3600, (int64_t)database_mb << 20};
    if (!setup->state_dir)
        setup->state_dir = default_state_dir();
    return access_settings_finish(&setup->access, error) && parse_endpoints(setup, agents, http, error) &&
           alert_settings_finish(&setup->alerts, setup->http.url, error) &&
           act_settings_finish(&setup->act, setup->access.trust_dir, error);
}

void setup_clear(Setup *setup) {
    endpoint_clear(&setup->agents);
    endpoint_clear(&setup->http);
    access_settings_clear(&setup->access);
    alert_settings_clear(&setup->alerts);
    act_settings_clear(&setup->act);
    g_free(setup->state_dir);
    g_free(setup->catalog_file);
}

Catalog *setup_load_catalog(const Setup *setup, GError **error) {
    g_autofree char *home = catalog_default_home();
    return catalog_load(&(CatalogPaths){.extra_file = setup->catalog_file, .home = home}, error);
}

bool setup_can_tell_users(const Setup *setup, GError **error) {
    return setup->access.trust_dir || (!setup->agents.loopback && !setup->http.loopback) || socket_owner_source() ||
           error_set(error, "cannot tell local users apart, by sock_diag or by /proc/self/net/tcp; allow AF_NETLINK or "
                            "mount /proc, or make tokens with 'fdctl trust' and give --trust-dir");
}

bool setup_lock_state_dir(const Setup *setup, GError **error) {
    const char *path = setup->state_dir;
    g_autofree char *lock_path = g_build_filename(path, "aggregator.lock", NULL);
    int lock = g_mkdir_with_parents(path, 0700) == 0 ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (lock < 0)
        return error_set(error, "cannot write to %s: %s; give another --state-dir", path, g_strerror(errno));
    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    close(lock);
    return error_set(error, "another fd-aggregator uses %s; stop it, or give another --state-dir", path);
}
