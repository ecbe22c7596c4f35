// Which node tokens no longer hold. A file of its own, so that losing or restoring the main database revives none.
#pragma once

#include "common/database.h"

#define REVOCATIONS_FILE "revocations.db"

Database *revocations_open(const char *path, GError **error);
// Tokens of the node issued up to `*until_us` are revoked; 0 if none is.
bool revocations_get(Database *revocations, const char *node, int64_t *until_us, GError **error);
// Also bars the node.
bool revocations_set(Database *revocations, const char *node, int64_t until_us, GError **error);
// A node can get itself a new token from Kubernetes at any time, so none of those holds while it is barred.
bool revocations_is_barred(Database *revocations, const char *node, bool *is_barred, GError **error);
bool revocations_lift_bar(Database *revocations, const char *node, GError **error);
