// The flags that say who may do what, and how much.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *trust_dir;     // NULL: no TLS and no tokens
    char *agent_account; // the agents' service account in Kubernetes; may be NULL
    char **admin_users, **read_users;
    GArray *admin_uids, *read_uids; // int64_t; NULL until access_settings_finish
    int client_connections, client_requests_per_s;
} AccessSettings;

// Sets the defaults. Free the table with g_free.
GOptionEntry *access_options(AccessSettings *settings);
bool access_settings_finish(AccessSettings *settings, GError **error);
void access_settings_clear(AccessSettings *settings);
