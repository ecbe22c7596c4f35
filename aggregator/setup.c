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
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &agents,
         "Where agents connect, tcp:// or tls+tcp:// (default: tcp://" DEFAULT_AGENTS ")", "URL"},
        {"http", 0, 0, G_OPTION_ARG_FILENAME, &http, "Where the API listens (default: " DEFAULT_HTTP ")", "HOST:PORT"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &setup->state_dir,
         "Where the database is kept (default for root: " SYSTEM_STATE_DIR ")", "DIR"},
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &setup->insecure,
         "Listen beyond loopback without TLS; without --trust-dir, anybody may do anything there", NULL},
        {"catalog", 0, 0, G_OPTION_ARG_FILENAME, &setup->catalog_file,
         "Also know the faults of ascend-fd's kg-config.json", "FILE"},
        {"retention-days", 0, 0, G_OPTION_ARG_INT, &retention_days,
         "Keep ended jobs this long (default: " G_STRINGIFY(DEFAULT_RETENTION_DAYS) ")", "DAYS"},
        {"database-mb", 0, 0, G_OPTION_ARG_INT, &database_mb,
         "Past this size drop the oldest ended jobs early (default: " G_STRINGIFY(DEFAULT_DATABASE_MB) ")", "MIB"},
        {"hang-after", 0, 0, G_OPTION_ARG_INT, &hang_after_s,
         "Take stacks no sooner than this after a job's last step; 0 for never (default: " G_STRINGIFY(
             DEFAULT_HANG_AFTER_S) ")",
         "SECONDS"},
        {"pause-limit", 0, 0, G_OPTION_ARG_INT, &pause_limit_s,
         "Alert on a checkpoint or any other pause that lasts this long (default: by its kind)", "SECONDS"},
        {"check", 0, 0, G_OPTION_ARG_NONE, &setup->check, "Check the settings and what they name, then exit", NULL},
        {0},
    };
    g_autofree GOptionEntry *slow = slow_threshold_options(&setup->slow);
    g_autofree GOptionEntry *access = access_options(&setup->access);
    g_autofree GOptionEntry *alerts = alert_options(&setup->alerts);
    g_autofree GOptionEntry *act = act_options(&setup->act);
    const OptionsSpec spec = {
        .summary = "Collects the events of every fd-agent, and diagnoses each job while it runs and when it ends.",
        .default_config = "/etc/faultd/aggregator.conf",
        .tables = (const GOptionEntry *const[]){entries, access, alerts, act, slow, NULL},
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
