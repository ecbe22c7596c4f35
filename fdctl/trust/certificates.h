// A private authority, and one server certificate signed by it.
#pragma once

#include <glib.h>
#include <stdbool.h>

// PEM. The authority's key is not kept, so nothing else can ever be signed with it.
typedef struct {
    char *authority, *certificate, *key;
} Certificates;

// `hosts` is a NULL-terminated list of names and addresses.
bool certificates_make(Certificates *made, const char *const *hosts, int days, GError **error);
void certificates_clear(Certificates *made);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Certificates, certificates_clear)
