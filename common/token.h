// Tokens, and the folder of certificates and secrets that `fdctl trust` makes.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TRUST_CA_FILE "ca.pem"
#define TRUST_CERTIFICATE_FILE "server.pem"
#define TRUST_KEY_FILE "server.key"
#define TRUST_SECRET_FILE "cluster.secret"
#define TRUST_READ_TOKEN_FILE "read.token"
#define TRUST_ADMIN_TOKEN_FILE "admin.token"

// A token or secret: one word of at least 16 printable characters. An error never quotes the file's content.
char *token_read(const char *path, GError **error);
// In time that does not depend on where the two differ.
bool token_equal(const char *a, const char *b);

// A node's token binds its name and the time of issue to the cluster secret.
char *token_for_node(const char *secret, const char *node, int64_t issued_us);
// When the token was issued; 0 unless it is this node's under this secret.
int64_t token_issue_time(const char *secret, const char *node, const char *token);

// Whether an agent may go by this name: 1 to 253 bytes of printable UTF-8.
bool token_node_name_is_valid(const char *node);
