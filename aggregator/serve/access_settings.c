#include "aggregator/serve/access_settings.h"

#include <pwd.h>
#include <stdint.h>

#include "common/error.h"
#include "common/help.h"

#define DEFAULT_CONNECTIONS 256
#define DEFAULT_REQUESTS 100
#define MOST_CONNECTIONS 4096
#define MOST_REQUESTS 1000000
enum { ACCOUNT_BYTES = 16384 };

GOptionEntry *access_options(AccessSettings *settings) {
    settings->client_connections = DEFAULT_CONNECTIONS;
    settings->client_requests_per_s = DEFAULT_REQUESTS;
    const GOptionEntry entries[] = {
        HELP_HEADING("Access options:"),
        {"trust-dir", 0, 0, G_OPTION_ARG_FILENAME, &settings->trust_dir,
         "Use TLS and require tokens, also from root. DIR is the folder that 'fdctl trust' made", "DIR"},
        {"kubernetes-agent-account", 0, 0, G_OPTION_ARG_FILENAME, &settings->agent_account,
         "Also accept the tokens of this service account's pods, each for its own node, after Kubernetes has reviewed "
         "them. The account is in the aggregator's namespace. Needs --trust-dir",
         "NAME"},
        {"admin-user", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings->admin_users,
         "Without --trust-dir, let this local user (a name or a uid) do everything; may repeat", "USER"},
        {"read-user", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings->read_users,
         "Without --trust-dir, let this local user (a name or a uid) see all jobs and nodes; may repeat", "USER"},
        {"client-connections", 0, 0, G_OPTION_ARG_INT, &settings->client_connections,
         "How many connections to the API one user or address may have, 1 to " G_STRINGIFY(
             MOST_CONNECTIONS) "; not for local administrators (default: " G_STRINGIFY(DEFAULT_CONNECTIONS) ")",
         "N"},
        {"client-requests", 0, 0, G_OPTION_ARG_INT, &settings->client_requests_per_s,
         "How many requests a second one user or address may make, 1 to " G_STRINGIFY(
             MOST_REQUESTS) "; not for administrators (default: " G_STRINGIFY(DEFAULT_REQUESTS) ")",
         "N"},
        G_OPTION_ENTRY_NULL,
    };
    return g_memdup2(entries, sizeof entries);
}

static bool find_uids(const char *flag, char **users, GArray **uids, GError **error) {
    *uids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (char **user = users; user && *user; user++) {
        struct passwd entry, *account = NULL;
        char strings[ACCOUNT_BYTES];
        bool is_name = getpwnam_r(*user, &entry, strings, sizeof strings, &account) == 0 && account;
        int64_t uid = is_name ? account->pw_uid : 0;
        if (!is_name && !g_ascii_string_to_signed(*user, 10, 0, UINT32_MAX - 1, &uid, NULL))
            return error_set(error, "%s: this machine has no user '%s'; give a name or a uid", flag, *user);
        g_array_append_val(*uids, uid);
    }
    return true;
}

bool access_settings_finish(AccessSettings *settings, GError **error) {
    if (settings->client_connections < 1 || settings->client_connections > MOST_CONNECTIONS ||
        settings->client_requests_per_s < 1 || settings->client_requests_per_s > MOST_REQUESTS)
        return error_set(error, "--client-connections takes 1 to %d, and --client-requests 1 to %d", MOST_CONNECTIONS,
                         MOST_REQUESTS);
    if (settings->agent_account && !settings->trust_dir)
        return error_set(error, "--kubernetes-agent-account needs --trust-dir, or the tokens would have no TLS");
    return find_uids("--admin-user", settings->admin_users, &settings->admin_uids, error) &&
           find_uids("--read-user", settings->read_users, &settings->read_uids, error);
}

void access_settings_clear(AccessSettings *settings) {
    g_free(settings->trust_dir);
    g_free(settings->agent_account);
    g_strfreev(settings->admin_users);
    g_strfreev(settings->read_users);
    g_clear_pointer(&settings->admin_uids, g_array_unref);
    g_clear_pointer(&settings->read_uids, g_array_unref);
}
