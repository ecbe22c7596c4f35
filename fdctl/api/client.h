// Asking the aggregator. Every error is one line with the next step. An answer of 429 is waited out for a few seconds.
#pragma once

#include "common/json.h"
#include "fdctl/api/partial_file.h"
#include "fdctl/command.h"

// An error of this domain has the HTTP status as its code, or 0 if there was no answer.
#define CLIENT_ERROR g_quark_from_static_string("faultd-client")

enum { HTTP_FORBIDDEN = 403 };

// command_parse, with --token-file and --ca-file added. It is wrong usage to give other than `operand_count` operands.
enum { CLIENT_ANY_OPERANDS = -1 };
bool client_parse(int *argc, char ***argv, const char *operands, int operand_count, const char *description,
                  const GOptionEntry *options);

#define CLIENT_JSON_FLAG(variable)                                                                                     \
    { "json", 0, 0, G_OPTION_ARG_NONE, variable, N_("Print JSON"), NULL }

// "/api/v1/COLLECTION/NAME" + `rest`, with the name escaped.
char *client_path(const char *collection, const char *name, const char *rest);
// Appends a parameter to a path, with its value escaped.
void client_add_parameter(GString *path, const char *name, const char *value);

// The same for the value of --since or --until, which may be NULL. A time without an offset is local. After wrong usage
// it prints one line and returns false.
bool client_add_moment(GString *path, const char *name, const char *value);

cJSON *client_call(const char *method, const char *path, GError **error);
// Writes the body of a successful answer to `file`, however long that takes.
bool client_download(const char *method, const char *path, PartialFile *file, GError **error);

// Passes the items of a paged listing, the array `key`, to `visit`: all of them, or the first `most` if that is
// positive.
typedef void (*ItemFn)(const cJSON *item, void *user);
bool client_each(const char *path, const char *key, int most, ItemFn visit, void *user, GError **error);
