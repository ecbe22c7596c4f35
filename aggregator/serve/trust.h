// Who may send events, read and command.
#pragma once

#include <glib.h>
#include <stdbool.h>

// The content of a trust folder.
typedef struct {
    char *certificate, *key; // PEM
    char *cluster_secret, *read_token, *admin_token;
} Secrets;

Secrets *secrets_load(const char *trust_dir, GError **error);
void secrets_free(Secrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secrets, secrets_free)

// In rising order.
typedef enum { ACCESS_PUBLIC, ACCESS_READ, ACCESS_ADMIN } Access;

typedef struct Trust Trust;

// With no `trust_dir` everyone may do everything.
Trust *trust_open(const char *trust_dir, const char *state_dir, GError **error);
void trust_free(Trust *trust);
// Reads the folder again; on failure nothing changes.
bool trust_reload(Trust *trust, GError **error);

// NULL without a trust folder. Valid until the next reload.
const Secrets *trust_secrets(const Trust *trust);

// What an API token allows; `token` may be NULL.
Access trust_access(const Trust *trust, const char *token);
// The error is meant for the agent's log.
bool trust_admits_node(const Trust *trust, const char *node, const char *token, GError **error);

// These two need a trust folder. Revoking voids every token that the node was given so far.
char *trust_enroll(Trust *trust, const char *node, GError **error);
bool trust_revoke(Trust *trust, const char *node, GError **error);
