#include "common/token.h"

#include <gnutls/gnutls.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"

#define NODE_TOKEN_PREFIX "fd1."
enum { SHORTEST_TOKEN = 16, LONGEST_NODE_NAME = 253 };

char *token_read(const char *path, GError **error) {
    g_autoptr(GString) text = text_read_file(path, error);
    if (!text)
        return NULL;
    const char *token = g_strstrip(text->str);
    size_t length = 0;
    while (g_ascii_isgraph(token[length]))
        length++;
    if (length >= SHORTEST_TOKEN && !token[length])
        return g_strdup(token);
    error_set(error, "%s holds no token: expected one word of at least %d ASCII characters", path, SHORTEST_TOKEN);
    return NULL;
}

bool token_equal(const char *a, const char *b) {
    return strlen(a) == strlen(b) && gnutls_memcmp(a, b, strlen(a)) == 0;
}

char *token_for_node(const char *secret, const char *node, int64_t issued_us) {
    g_autofree char *payload = g_strdup_printf("node\n%" G_GINT64_FORMAT "\n%s", issued_us, node);
    g_autofree char *signature =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret), payload, -1);
    return g_strdup_printf(NODE_TOKEN_PREFIX "%" G_GINT64_FORMAT ".%s", issued_us, signature);
}

int64_t token_issue_time(const char *secret, const char *node, const char *token) {
    int64_t issued_us = span_int(span_after(span_of(token), NODE_TOKEN_PREFIX), 0);
    g_autofree char *expected = token_for_node(secret, node, issued_us);
    return issued_us > 0 && token_equal(token, expected) ? issued_us : 0;
}

bool token_node_name_is_valid(const char *node) {
    if (!*node || strlen(node) > LONGEST_NODE_NAME)
        return false;
    g_autofree char *printable = text_one_line(node);
    return g_str_equal(printable, node);
}
