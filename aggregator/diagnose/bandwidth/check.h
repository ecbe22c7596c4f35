// The result of looking for one cause of low bandwidth.
#pragma once

#include "common/phrase.h"

typedef enum { CHECK_PASS, CHECK_UNKNOWN, CHECK_FAIL } CheckStatus;

typedef struct {
    const char *id; // fixed, such as "hccl-buffsize"
    const char *title;
    const char *remedy;
    const char *note;    // why it cannot be told, and what to do next; or NULL
    GPtrArray *problems; // sentences
    GPtrArray *nodes;    // where it fails, each once
    GPtrArray *unread;   // nodes for which a reading is missing, each once
    GHashTable *listed;  // the members of `nodes`
    Pool *pool;          // its title, remedy, note and problems are phrases of this
} Check;

Check *check_new(const char *id, const char *title, const char *remedy);
// An array that owns its Checks.
GPtrArray *check_array_new(void);

// `node` may be NULL.
void check_fail(Check *check, const char *node, const char *format, ...) G_GNUC_PRINTF(3, 4);
// The same for a device (negative for the whole node), whose name goes before the problem. The remedy is given for the
// first.
void check_fail_device(Check *check, const char *node, int device, const char *format, ...) G_GNUC_PRINTF(4, 5);
// A node's calls must follow one another.
void check_unread(Check *check, const char *node);
void check_cannot_tell(Check *check, const char *format, ...) G_GNUC_PRINTF(2, 3);

// A failure counts whatever else is missing. It passes only if nothing is.
CheckStatus check_status(const Check *check);
const char *check_status_name(CheckStatus status);
