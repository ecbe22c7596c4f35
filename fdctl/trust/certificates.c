#include "fdctl/trust/certificates.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <string.h>

#include "common/error.h"

enum { DAY_S = 24 * 3600, SERIAL_BYTES = 16 };

typedef struct {
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
} Party;

static void party_clear(Party *party) {
    gnutls_x509_privkey_deinit(party->key);
    gnutls_x509_crt_deinit(party->certificate);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Party, party_clear)

// GnuTLS returns 0 for success, so `||` stops a chain of calls at the first failure.

static bool party_begin(Party *party, const char *name, int days) {
    unsigned char serial[SERIAL_BYTES];
    if (gnutls_rnd(GNUTLS_RND_NONCE, serial, sizeof serial))
        return false;
    serial[0] = 1; // positive, and without a leading zero
    time_t now = time(NULL);
    return !(gnutls_x509_privkey_init(&party->key) ||
             gnutls_x509_privkey_generate(party->key, GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1),
                                          0) ||
             gnutls_x509_crt_init(&party->certificate) || gnutls_x509_crt_set_version(party->certificate, 3) ||
             gnutls_x509_crt_set_serial(party->certificate, serial, sizeof serial) ||
             gnutls_x509_crt_set_dn(party->certificate, name, NULL) ||
             gnutls_x509_crt_set_key(party->certificate, party->key) ||
             // Nodes whose clocks are behind must accept it too.
             gnutls_x509_crt_set_activation_time(party->certificate, now - DAY_S) ||
             gnutls_x509_crt_set_expiration_time(party->certificate, now + (time_t)days * DAY_S));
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

static bool sign(const Party *party, const Party *authority) {
    bool is_authority = party == authority;
    gnutls_x509_crt_t certificate = party->certificate;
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
             gnutls_x509_crt_sign2(certificate, authority->certificate, authority->key, GNUTLS_DIG_SHA256, 0));
}

static bool export_all(Certificates *made, const Party *authority, const Party *server) {
    gnutls_datum_t texts[3] = {0};
    bool failed =
        gnutls_x509_crt_export2(authority->certificate, GNUTLS_X509_FMT_PEM, &texts[0]) ||
        gnutls_x509_crt_export2(server->certificate, GNUTLS_X509_FMT_PEM, &texts[1]) ||
        gnutls_x509_privkey_export2_pkcs8(server->key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN, &texts[2]);
    char **const copies[] = {&made->authority, &made->certificate, &made->key};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        *copies[i] = g_strndup((const char *)texts[i].data, texts[i].size);
        gnutls_free(texts[i].data);
    }
    return !failed;
}

bool certificates_make(Certificates *made, const char *const *hosts, int days, GError **error) {
    g_auto(Party) authority = {0}, server = {0};
    bool begun = party_begin(&authority, "CN=faultd authority", days) && party_begin(&server, "CN=fd-aggregator", days);
    for (const char *const *host = hosts; begun && *host; host++)
        if (!add_host(server.certificate, *host))
            return error_set(error, "'%s' cannot be a certificate's host; give a DNS name or an address", *host);
    return (begun && sign(&authority, &authority) && sign(&server, &authority) &&
            export_all(made, &authority, &server)) ||
           error_set(error, "GnuTLS cannot make a P-256 certificate; check the system's crypto policy");
}

void certificates_clear(Certificates *made) {
    g_free(made->authority);
    g_free(made->certificate);
    g_free(made->key);
}
