// Who may send events, read and command.
#pragma once

#include <gnutls/gnutls.h>

#include "aggregator/serve/access_settings.h"
#include "aggregator/serve/client.h"
#include "aggregator/serve/endpoint.h"

// The content of a trust folder.
typedef struct {
    char *certificate, *key; // PEM
    char *cluster_secret, *read_token, *admin_token;
} Secrets;

Secrets *secrets_load(const char *trust_dir, GError **error);
// The certificate and its key, for gnutls_certificate_free_credentials.
gnutls_certificate_credentials_t secrets_credentials(const Secrets *secrets, GError **error);
void secrets_free(Secrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secrets, secrets_free)

// In rising order. ACCESS_OWN is a local user's, who sees their own jobs and nothing else.
typedef enum { ACCESS_PUBLIC, ACCESS_OWN, ACCESS_READ, ACCESS_ADMIN } Access;

typedef struct Trust Trust;

// `settings` must outlive it.
Trust *trust_open(const AccessSettings *settings, const char *state_dir, GError **error);
void trust_free(Trust *trust);
// Reads the folder again; on failure nothing changes.
bool trust_reload(Trust *trust, GError **error);

const AccessSettings *trust_settings(const Trust *trust);
// NULL without a trust folder. Valid until the next reload.
const Secrets *trust_secrets(const Trust *trust);

// With a trust folder, tokens decide who may do what. Without one, the user decides on a loopback address, and nothing
// does on any other. Any thread may call these two.
bool trust_goes_by_user(const Trust *trust, const Endpoint *endpoint);
// Root, our own user, or an --admin-user.
bool trust_is_local_admin(const Trust *trust, const Client *client);
// A --read-user.
bool trust_is_local_reader(const Trust *trust, const Client *client);

// What a client of the API may do; `token` may be NULL.
Access trust_access(const Trust *trust, const Endpoint *endpoint, const Client *client, const char *token);
// The error is meant for the agent's log.
bool trust_admits_node(const Trust *trust, const char *node, const char *token, GError **error);
// The same for a pod's token that Kubernetes has vouched for. Needs a trust folder.
bool trust_admits_pod(const Trust *trust, const char *node, int64_t issued_us, GError **error);

// These two need a trust folder. Revoking voids every token that the node was given so far, and keeps its pods out
// until it is enrolled again.
char *trust_enroll(Trust *trust, const char *node, GError **error);
bool trust_revoke(Trust *trust, const char *node, GError **error);
