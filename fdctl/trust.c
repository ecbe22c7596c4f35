// fdctl trust
#include <errno.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <unistd.h>

#include "common/error.h"
#include "common/token.h"
#include "fdctl/command.h"
#include "fdctl/trust/certificates.h"

#define DEFAULT_DAYS 3650
enum { SECRET_BYTES = 32, PRIVATE = 0600, PUBLIC = 0644, MOST_DAYS = 36500 };

static bool has_file(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

static bool write_file(const char *folder, const char *name, const char *text, int mode, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode,
                                  error))
        return false;
    puts(path);
    return true;
}

static bool ensure_secret(const char *folder, const char *name, GError **error) {
    if (has_file(folder, name))
        return true;
    unsigned char bytes[SECRET_BYTES];
    if (gnutls_rnd(GNUTLS_RND_KEY, bytes, sizeof bytes) != 0)
        return error_set(error, "the system gives no random numbers");
    g_autofree char *word = g_base64_encode(bytes, sizeof bytes), *line = g_strconcat(word, "\n", NULL);
    return write_file(folder, name, line, PRIVATE, error);
}

static bool write_certificates(const char *folder, char **named, int days, GError **error) {
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    for (char **host = named; host && *host; host++)
        g_ptr_array_add(hosts, *host);
    const char *const always[] = {g_get_host_name(), "localhost", "127.0.0.1", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        g_ptr_array_add(hosts, (void *)always[i]);
    g_auto(Certificates) made = {0};
    return certificates_make(&made, (const char *const *)hosts->pdata, days, error) &&
           write_file(folder, TRUST_KEY_FILE, made.key, PRIVATE, error) &&
           write_file(folder, TRUST_CA_FILE, made.authority, PUBLIC, error) &&
           write_file(folder, TRUST_CERTIFICATE_FILE, made.certificate, PUBLIC, error);
}

static bool fill_folder(const char *folder, char **hosts, int days, GError **error) {
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return error_set(error, "cannot create %s: %s", folder, g_strerror(errno));
    bool has_certificate = has_file(folder, TRUST_CERTIFICATE_FILE);
    if (has_certificate && hosts)
        return error_set(error,
                         "%s has a certificate; to replace it remove " TRUST_CERTIFICATE_FILE
                         ", and afterwards give every agent the new " TRUST_CA_FILE,
                         folder);
    return (has_certificate || write_certificates(folder, hosts, days, error)) &&
           ensure_secret(folder, TRUST_SECRET_FILE, error) && ensure_secret(folder, TRUST_READ_TOKEN_FILE, error) &&
           ensure_secret(folder, TRUST_ADMIN_TOKEN_FILE, error);
}

static int run_trust(int argc, char **argv) {
    g_auto(GStrv) hosts = NULL;
    int days = DEFAULT_DAYS;
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_STRING_ARRAY, &hosts,
         "A name or address of the aggregator, besides this machine's name; may repeat", "HOST"},
        {"days", 0, 0, G_OPTION_ARG_INT, &days,
         "How long the certificates hold (default: " G_STRINGIFY(DEFAULT_DAYS) ")", "N"},
        {0},
    };
    if (!command_parse(
            &argc, &argv, "DIR",
            "Make the certificates, the cluster secret and the API's tokens for 'fd-aggregator --trust-dir DIR',\n"
            "and list the files written. Those that DIR has already are kept.\n\n"
            "Agents and fdctl need " TRUST_CA_FILE " for their --ca-file. An agent gets its token from\n"
            "'fdctl enroll NODE'; fdctl takes " TRUST_READ_TOKEN_FILE " or " TRUST_ADMIN_TOKEN_FILE ".",
            options))
        return EXIT_USAGE;
    if (argc != 2)
        return command_usage_error("expected one folder");
    if (days < 1 || days > MOST_DAYS)
        return command_usage_error("--days takes 1 to %d", MOST_DAYS);
    g_autoptr(GError) error = NULL;
    return fill_folder(argv[1], hosts, days, &error) ? EXIT_DONE : command_failed(error);
}

FDCTL_COMMAND("trust", COMMAND_SETUP, "Make the certificates, secret and tokens for a cluster", run_trust)
