// fdctl trust
#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/each.h"
#include "common/error.h"
#include "common/file_write.h"
#include "common/token.h"
#include "fdctl/command.h"

enum { DEFAULT_DAYS = 3650 };
enum { DAY_S = 24 * 3600, MOST_DAYS = 36500, SERIAL_BYTES = 16, SECRET_BYTES = 32, PRIVATE = 0600, PUBLIC = 0644 };

typedef struct {
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
    gnutls_datum_t key_pem, certificate_pem; // once it is signed
} Credential;

static void credential_clear(Credential *credential) {
    gnutls_x509_privkey_deinit(credential->key);
    gnutls_x509_crt_deinit(credential->certificate);
    gnutls_free(credential->key_pem.data);
    gnutls_free(credential->certificate_pem.data);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Credential, credential_clear)

// GnuTLS returns 0 for success, so `||` stops a chain of calls at the first failure.

static bool credential_begin(Credential *credential, const char *name, int days) {
    unsigned char serial[SERIAL_BYTES];
    if (gnutls_rnd(GNUTLS_RND_NONCE, serial, sizeof serial))
        return false;
    serial[0] = 1; // positive, and without a leading zero
    time_t now = time(NULL);
    return !(gnutls_x509_privkey_init(&credential->key) ||
             gnutls_x509_privkey_generate(credential->key, GNUTLS_PK_ECDSA,
                                          GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0) ||
             gnutls_x509_crt_init(&credential->certificate) ||
             gnutls_x509_crt_set_version(credential->certificate, 3) ||
             gnutls_x509_crt_set_serial(credential->certificate, serial, sizeof serial) ||
             gnutls_x509_crt_set_dn(credential->certificate, name, NULL) ||
             gnutls_x509_crt_set_key(credential->certificate, credential->key) ||
             // Nodes whose clocks are behind must accept it too.
             gnutls_x509_crt_set_activation_time(credential->certificate, now - DAY_S) ||
             gnutls_x509_crt_set_expiration_time(credential->certificate, now + (time_t)days * DAY_S));
}

static bool add_host(gnutls_x509_crt_t certificate, const char *host) {
    struct in6_addr address;
    size_t size = inet_pton(AF_INET, host, &address) == 1    ? sizeof(struct in_addr)
                  : inet_pton(AF_INET6, host, &address) == 1 ? sizeof address
                                                             : 0;
    // The agents' TLS library compares even an address with the DNS names alone.
    return !(
        gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, host, strlen(host), GNUTLS_FSAN_APPEND) ||
        (size &&
         gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, &address, size, GNUTLS_FSAN_APPEND)));
}

static bool sign(Credential *credential, const Credential *authority) {
    bool is_authority = credential == authority;
    gnutls_x509_crt_t certificate = credential->certificate;
    unsigned char own_id[64], signer_id[64];
    size_t own_size = sizeof own_id, signer_size = sizeof signer_id;
    return !(gnutls_x509_crt_set_basic_constraints(certificate, is_authority, -1) ||
             gnutls_x509_crt_set_key_usage(certificate,
                                           is_authority ? GNUTLS_KEY_KEY_CERT_SIGN : GNUTLS_KEY_DIGITAL_SIGNATURE) ||
             gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0) ||
             gnutls_x509_crt_get_key_id(certificate, 0, own_id, &own_size) ||
             gnutls_x509_crt_set_subject_key_id(certificate, own_id, own_size) ||
             gnutls_x509_crt_get_key_id(authority->certificate, 0, signer_id, &signer_size) ||
             gnutls_x509_crt_set_authority_key_id(certificate, signer_id, signer_size) ||
             gnutls_x509_crt_sign2(certificate, authority->certificate, authority->key, GNUTLS_DIG_SHA256, 0) ||
             gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &credential->certificate_pem) ||
             gnutls_x509_privkey_export2_pkcs8(credential->key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN,
                                               &credential->key_pem));
}

static bool has_file(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

// The files that a folder has belong to the aggregator's user, once that is set up.
static bool find_owner(const char *folder, struct stat *owned) {
    g_autofree char *secret = g_build_filename(folder, TRUST_SECRET_FILE, NULL);
    g_autofree char *ca = g_build_filename(folder, TRUST_CA_FILE, NULL);
    return lstat(secret, owned) == 0 || lstat(ca, owned) == 0;
}

// If root kept a new file, the aggregator could not read it, and would go on accepting the token that it replaces.
static bool write_file(const char *folder, const char *name, gnutls_datum_t text, int mode, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat owned;
    bool hands_over = geteuid() == 0 && find_owner(folder, &owned);
    if (!file_write(path, (Span){(char *)text.data, text.size}, G_FILE_SET_CONTENTS_DURABLE, mode, error))
        return false;
    if (hands_over && lchown(path, owned.st_uid, owned.st_gid) != 0)
        return file_write_failed(path, errno, error);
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
    return write_file(folder, name, (gnutls_datum_t){(void *)line, strlen(line)}, PRIVATE, error);
}

// The authority's key is not kept, so nothing else can ever be signed with it.
static bool write_certificates(const char *folder, char **named, int days, GError **error) {
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    for (char **host = named; host && *host; host++)
        g_ptr_array_add(hosts, *host);
    const char *const always[] = {g_get_host_name(), "localhost", "127.0.0.1"};
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        g_ptr_array_add(hosts, (void *)always[i]);
    g_auto(Credential) authority = {0}, server = {0};
    bool begun = credential_begin(&authority, "CN=faultd authority", days) &&
                 credential_begin(&server, "CN=fd-aggregator", days);
    EACH (const char, host, hosts)
        if (begun && !add_host(server.certificate, host))
            return error_set(error, "'%s' cannot be a certificate's host; give a DNS name or an address", host);
    if (!begun || !sign(&authority, &authority) || !sign(&server, &authority))
        return error_set(error, "GnuTLS cannot make a P-256 certificate; check the system's crypto policy");
    return write_file(folder, TRUST_KEY_FILE, server.key_pem, PRIVATE, error) &&
           write_file(folder, TRUST_CA_FILE, authority.certificate_pem, PUBLIC, error) &&
           write_file(folder, TRUST_CERTIFICATE_FILE, server.certificate_pem, PUBLIC, error);
}

static bool fill_folder(const char *folder, char **hosts, int days, GError **error) {
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return error_set(error, "cannot create %s: %s", folder, _(g_strerror(errno)));
    bool has_certificate = has_file(folder, TRUST_CERTIFICATE_FILE);
    if (has_certificate && hosts)
        return error_set(error,
                         "%s has a certificate; to replace it remove %s, and afterwards give every agent the new %s",
                         folder, TRUST_CERTIFICATE_FILE, TRUST_CA_FILE);
    return (has_certificate || write_certificates(folder, hosts, days, error)) &&
           ensure_secret(folder, TRUST_SECRET_FILE, error) && ensure_secret(folder, TRUST_READ_TOKEN_FILE, error) &&
           ensure_secret(folder, TRUST_ADMIN_TOKEN_FILE, error);
}

static int run_trust(int argc, char **argv) {
    g_auto(GStrv) hosts = NULL;
    int days = DEFAULT_DAYS;
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_STRING_ARRAY, &hosts,
         N_("A name or address of the aggregator, besides this machine's name; may repeat"), "HOST"},
        {"days", 0, 0, G_OPTION_ARG_INT, &days,
         N_("How many days the certificates are valid, 1 to 36500 (default: 3650)"), "N"},
        {0},
    };
    if (!command_parse(&argc, &argv, "DIR",
                       N_("Make the certificates, the cluster secret and the API's tokens for 'fd-aggregator "
                          "--trust-dir DIR', and list the files written. Files that DIR has already are kept.\n\n"
                          "Agents and fdctl need ca.pem for their --ca-file. An agent gets its token from 'fdctl "
                          "enroll NODE'; fdctl takes read.token or admin.token."),
                       options))
        return EXIT_USAGE;
    if (argc != 2)
        return command_usage_error("expected one folder");
    if (days < 1 || days > MOST_DAYS)
        return command_usage_error("--days takes 1 to %d", MOST_DAYS);
    g_autoptr(GError) error = NULL;
    return fill_folder(argv[1], hosts, days, &error) ? EXIT_DONE : command_failed(error);
}

FDCTL_COMMAND("trust", COMMAND_SETUP, N_("Make the certificates, secret and tokens for a cluster"), run_trust,
              "fdctl trust /etc/faultd/trust --host faultd.example.org")
