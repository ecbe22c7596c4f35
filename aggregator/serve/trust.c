#include "aggregator/serve/trust.h"

#include <string.h>
#include <unistd.h>

#include "aggregator/store/revocations.h"
#include "common/each.h"
#include "common/error.h"
#include "common/token.h"

struct Trust {
    const AccessSettings *settings;
    Secrets *secrets;
    Database *revocations;
};

static bool read_pem(const char *folder, const char *name, char **text, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_get_contents(path, text, NULL, error);
}

static bool read_token(const char *folder, const char *name, char **token, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    *token = token_read(path, error);
    return *token;
}

gnutls_certificate_credentials_t secrets_credentials(const Secrets *secrets, GError **error) {
    const gnutls_datum_t certificate = {(uint8_t *)secrets->certificate, strlen(secrets->certificate)};
    const gnutls_datum_t key = {(uint8_t *)secrets->key, strlen(secrets->key)};
    gnutls_certificate_credentials_t credentials = NULL;
    if (gnutls_certificate_allocate_credentials(&credentials) == GNUTLS_E_SUCCESS &&
        gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM) >= 0)
        return credentials;
    g_clear_pointer(&credentials, gnutls_certificate_free_credentials);
    error_set(error, "%s and %s must be a certificate and its key, in PEM with no password", TRUST_CERTIFICATE_FILE,
              TRUST_KEY_FILE);
    return NULL;
}

static bool check_certificate(const Secrets *secrets, GError **error) {
    gnutls_certificate_credentials_t credentials = secrets_credentials(secrets, error);
    if (!credentials)
        return false;
    gnutls_certificate_free_credentials(credentials);
    return true;
}

Secrets *secrets_load(const char *trust_dir, GError **error) {
    g_autoptr(Secrets) secrets = g_new0(Secrets, 1);
    if (read_pem(trust_dir, TRUST_CERTIFICATE_FILE, &secrets->certificate, error) &&
        read_pem(trust_dir, TRUST_KEY_FILE, &secrets->key, error) &&
        read_token(trust_dir, TRUST_SECRET_FILE, &secrets->cluster_secret, error) &&
        read_token(trust_dir, TRUST_READ_TOKEN_FILE, &secrets->read_token, error) &&
        read_token(trust_dir, TRUST_ADMIN_TOKEN_FILE, &secrets->admin_token, error) &&
        check_certificate(secrets, error))
        return g_steal_pointer(&secrets);
    g_prefix_error(error, "%s needs the files of 'fdctl trust', readable by user %s: ", trust_dir, g_get_user_name());
    return NULL;
}

void secrets_free(Secrets *secrets) {
    if (!secrets)
        return;
    g_free(secrets->certificate);
    g_free(secrets->key);
    g_free(secrets->cluster_secret);
    g_free(secrets->read_token);
    g_free(secrets->admin_token);
    g_free(secrets);
}

Trust *trust_open(const AccessSettings *settings, const char *state_dir, GError **error) {
    Trust *trust = g_new0(Trust, 1);
    trust->settings = settings;
    g_autofree char *path = g_build_filename(state_dir, REVOCATIONS_FILE, NULL);
    if (!settings->trust_dir || (trust_reload(trust, error) && (trust->revocations = revocations_open(path, error))))
        return trust;
    trust_free(trust);
    return NULL;
}

void trust_free(Trust *trust) {
    if (!trust)
        return;
    database_close(trust->revocations);
    secrets_free(trust->secrets);
    g_free(trust);
}

bool trust_reload(Trust *trust, GError **error) {
    if (!trust->settings->trust_dir)
        return true;
    Secrets *secrets = secrets_load(trust->settings->trust_dir, error);
    if (!secrets)
        return false;
    secrets_free(trust->secrets);
    trust->secrets = secrets;
    return true;
}

const AccessSettings *trust_settings(const Trust *trust) {
    return trust->settings;
}

const Secrets *trust_secrets(const Trust *trust) {
    return trust->secrets;
}

bool trust_goes_by_user(const Trust *trust, const Endpoint *endpoint) {
    return !trust->settings->trust_dir && endpoint->loopback;
}

static bool is_among(const GArray *uids, int64_t uid) {
    EACH_IN_ARRAY (const int64_t, listed, uids)
        if (*listed == uid)
            return true;
    return false;
}

bool trust_is_local_admin(const Trust *trust, const Client *client) {
    return client->uid == 0 || client->uid == geteuid() || is_among(trust->settings->admin_uids, client->uid);
}

bool trust_is_local_reader(const Trust *trust, const Client *client) {
    return is_among(trust->settings->read_uids, client->uid);
}

static Access access_of_user(const Trust *trust, const Client *client) {
    if (trust_is_local_admin(trust, client))
        return ACCESS_ADMIN;
    if (trust_is_local_reader(trust, client))
        return ACCESS_READ;
    return client->uid == NO_UID ? ACCESS_PUBLIC : ACCESS_OWN;
}

Access trust_access(const Trust *trust, const Endpoint *endpoint, const Client *client, const char *token) {
    if (trust_goes_by_user(trust, endpoint))
        return access_of_user(trust, client);
    if (!trust->secrets || (token && token_equal(token, trust->secrets->admin_token)))
        return ACCESS_ADMIN;
    return token && token_equal(token, trust->secrets->read_token) ? ACCESS_READ : ACCESS_PUBLIC;
}

// An admitted node is believed in all that it says about itself, including which jobs it runs.
bool trust_admits_node(const Trust *trust, const char *node, const char *token, GError **error) {
    if (!trust->secrets)
        return true;
    int64_t issued_us = token_issue_time(trust->secrets->cluster_secret, node, token), revoked_us = 0;
    if (issued_us && !revocations_get(trust->revocations, node, &revoked_us, error))
        return false;
    const char *cause = !*token ? "is missing" : !issued_us ? "was not made for that name" : "was revoked";
    return issued_us > revoked_us ||
           error_set(error, "the token of %s %s; get one with 'fdctl enroll %s' and give --token-file", node, cause,
                     node);
}

bool trust_admits_pod(const Trust *trust, const char *node, int64_t issued_us, GError **error) {
    int64_t revoked_us = 0;
    bool is_barred = false;
    if (!revocations_get(trust->revocations, node, &revoked_us, error) ||
        (revoked_us && !revocations_is_barred(trust->revocations, node, &is_barred, error)))
        return false;
    return (issued_us > revoked_us && !is_barred) ||
           error_set(error, "the tokens of %s were revoked; run 'fdctl enroll %s', then delete its agent's pod", node,
                     node);
}

char *trust_enroll(Trust *trust, const char *node, GError **error) {
    int64_t revoked_us;
    if (!revocations_get(trust->revocations, node, &revoked_us, error) ||
        !revocations_lift_bar(trust->revocations, node, error))
        return NULL;
    return token_for_node(trust->secrets->cluster_secret, node, MAX(g_get_real_time(), revoked_us + 1));
}

bool trust_revoke(Trust *trust, const char *node, GError **error) {
    int64_t revoked_us;
    return revocations_get(trust->revocations, node, &revoked_us, error) &&
           revocations_set(trust->revocations, node, MAX(g_get_real_time(), revoked_us + 1), error);
}
