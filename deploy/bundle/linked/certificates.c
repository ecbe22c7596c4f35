// Makes Debian's GnuTLS and our curl independent of Debian's files.
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap sets the names.

// The first is curl's default. The others are those of openEuler and Kylin, and of SUSE.
static const char *const system_files[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                           "/etc/ssl/ca-bundle.pem"};

static const char *find_system_file(void) {
    for (size_t i = 0; i < sizeof system_files / sizeof *system_files; i++)
        if (access(system_files[i], F_OK) == 0)
            return system_files[i];
    return system_files[0];
}

__typeof__(gnutls_certificate_set_x509_trust_file) __real_gnutls_certificate_set_x509_trust_file;

int __wrap_gnutls_certificate_set_x509_trust_file(gnutls_certificate_credentials_t credentials, const char *path,
                                                  gnutls_x509_crt_fmt_t format) {
    if (gnutls_url_is_supported(path))
        return GNUTLS_E_FILE_ERROR;
    return __real_gnutls_certificate_set_x509_trust_file(
        credentials, strcmp(path, system_files[0]) == 0 ? find_system_file() : path, format);
}

// p11-kit has no static library, so the linker points its functions here. GnuTLS calls them only for an address of a
// smart card, which is refused above.
void p11_kit_is_absent(void) {
    fputs("this build cannot use PKCS #11\n", stderr);
    abort();
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
