#include "aggregator/check.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "aggregator/serve/pod_token.h"
#include "aggregator/serve/trust.h"
#include "aggregator/store/store.h"
#include "common/each.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"

// Each check returns what it found. With an error and nothing found it has failed; with both, it is a warning.

static char *check_state_dir(const Setup *setup, GError **error) {
    g_autofree char *folder = g_canonicalize_filename(setup->state_dir, NULL);
    while (access(folder, F_OK) != 0 && errno == ENOENT) {
        g_autofree char *missing = g_steal_pointer(&folder);
        folder = g_path_get_dirname(missing);
    }
    struct statvfs disk;
    g_autofree char *inside = g_strconcat(folder, "/.", NULL);
    if (access(inside, W_OK | X_OK) != 0 || statvfs(folder, &disk) != 0) {
        error_set(error, "cannot write to %s: %s; give another --state-dir", folder, g_strerror(errno));
        return NULL;
    }
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (free_bytes < (uint64_t)setup->retention.bytes)
        error_set(error, "less than --database-mb; make room or lower it");
    g_autofree char *room = g_format_size(free_bytes);
    return g_strdup_printf("%s, %s free", setup->state_dir, room);
}

static char *check_database(const Setup *setup, GError **error) {
    g_autofree char *path = g_build_filename(setup->state_dir, STORE_FILE, NULL);
    if (access(path, F_OK) != 0)
        return g_strdup("none yet");
    return store_check(path, error) ? g_steal_pointer(&path) : NULL;
}

static char *check_catalog(const Setup *setup, GError **error) {
    g_autoptr(Catalog) catalog = setup_load_catalog(setup, error);
    g_autoptr(GPtrArray) faults = catalog ? catalog_list(catalog) : NULL;
    return faults ? g_strdup_printf("%u faults", faults->len) : NULL;
}

static char *check_trust(const Setup *setup, GError **error) {
    if (setup->access.trust_dir) {
        g_autoptr(Secrets) secrets = secrets_load(setup->access.trust_dir, error);
        return secrets ? g_strdup(setup->access.trust_dir) : NULL;
    }
    if (!setup_can_tell_users(setup, error))
        return NULL;
    if (setup->agents.loopback && setup->http.loopback)
        return g_strdup_printf("no tokens; local users are told apart by %s", socket_owner_source());
    error_set(error, "open to the whole network; see 'fdctl trust --help'");
    return g_strdup("no TLS, no tokens");
}

static char *check_pod_tokens(const Setup *setup, GError **error) {
    if (!setup->access.agent_account)
        return g_strdup("off");
    StepResult result = pod_token_probe(&setup->act.access);
    g_autofree char *detail = result.detail;
    if (result.status == STEP_DONE)
        return g_steal_pointer(&detail);
    error_set(error, "%s", detail);
    return NULL;
}

static char *check_endpoint(const Endpoint *endpoint, GError **error) {
    int listening = endpoint_listen(endpoint, error);
    if (listening >= 0)
        close(listening);
    return listening >= 0 || g_error_matches(*error, G_FILE_ERROR, G_FILE_ERROR_EXIST) ? g_strdup(endpoint->url) : NULL;
}

static char *check_agents(const Setup *setup, GError **error) {
    return check_endpoint(&setup->agents, error);
}

static char *check_http(const Setup *setup, GError **error) {
    return check_endpoint(&setup->http, error);
}

static char *check_open_files(G_GNUC_UNUSED const Setup *setup, GError **error) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < LIMIT_NODES)
        error_set(error, "each agent takes one; for a large cluster raise LimitNOFILE or 'ulimit -n'");
    return g_strdup_printf("up to %ju", (uintmax_t)files.rlim_max);
}

static char *check_acting(const Setup *setup, GError **error) {
    if (setup->act.schedulers->len && !setup->access.trust_dir) {
        error_set(error, "--act needs --trust-dir, so that each node proves who it is");
        return NULL;
    }
    g_autoptr(GString) found = g_string_new(NULL);
    EACH (const Scheduler, scheduler, setup->act.schedulers) {
        StepResult result = scheduler->probe(&setup->act.access);
        g_autofree char *detail = result.detail;
        if (result.status != STEP_DONE) {
            error_set(error, "%s: %s", scheduler->name, detail);
            return NULL;
        }
        g_string_append_printf(found, "%s%s: %s", found->len ? "; " : "", scheduler->name, detail);
    }
    return g_strdup(found->len ? found->str : "off; 'fdctl actions' lists what would be done");
}

bool check_setup(const Setup *setup) {
    static const struct {
        const char *name;
        char *(*run)(const Setup *setup, GError **error);
    } checks[] = {
        {"state folder", check_state_dir}, {"database", check_database},
        {"catalogue", check_catalog},      {"trust", check_trust},
        {"agents", check_agents},          {"API", check_http},
        {"open files", check_open_files},  {"acting", check_acting},
        {"pod tokens", check_pod_tokens},
    };
    bool passed = true;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *found = checks[i].run(setup, &error);
        g_autofree char *text =
            g_strconcat(found ? found : "", found && error ? ": " : "", error ? error->message : "", NULL);
        g_autofree char *line = text_one_line(text);
        printf("%-8s%-14s%s\n", !found ? "FAILED" : error ? "warning" : "ok", checks[i].name, line);
        passed = passed && found;
    }
    return passed;
}
