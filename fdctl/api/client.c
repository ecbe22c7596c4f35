#include "fdctl/api/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

#include "common/error.h"
#include "common/file_write.h"
#include "common/period.h"
#include "common/phrase.h"
#include "common/token.h"
#include "common/walltime.h"

enum { CONNECT_TIMEOUT_S = 5, ANSWER_TIMEOUT_S = 60, PAGE_ITEMS = 1000, HTTP_OK = 200, HTTP_UNAUTHORIZED = 401 };
enum { HTTP_TOO_MANY_REQUESTS = 429, MOST_RETRY_WAIT_S = 10 };

static char *token_file, *ca_file;

bool client_parse(int *argc, char ***argv, const char *operands, int operand_count, const char *description,
                  const GOptionEntry *options) {
    static const GOptionEntry credentials[] = {
        HELP_HEADING(N_("Connection options:")),
        {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &token_file,
         N_("The file with the read or admin token (default: $FD_TOKEN_FILE, or the token in $FD_TOKEN)"), "FILE"},
        {"ca-file", 0, 0, G_OPTION_ARG_FILENAME, &ca_file,
         N_("The certificate of the authority that signed the aggregator's (default: $FD_CA_FILE)"), "FILE"},
    };
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (const GOptionEntry *entry = options; entry && entry->long_name; entry++)
        g_array_append_vals(entries, entry, 1);
    g_array_append_vals(entries, credentials, G_N_ELEMENTS(credentials));
    if (!command_parse(argc, argv, operands, description, (const GOptionEntry *)(void *)entries->data))
        return false;
    if (operand_count == CLIENT_ANY_OPERANDS)
        return true;
    if (*argc - 1 > operand_count)
        command_usage_error("unexpected argument '%s'", (*argv)[operand_count + 1]);
    else if (*argc - 1 < operand_count || (operand_count && !*(*argv)[operand_count]))
        command_usage_error("expected %s", operands);
    else
        return true;
    return false;
}

char *client_path(const char *collection, const char *name, const char *rest) {
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    return g_strconcat("/api/v1/", collection, "/", escaped, rest, NULL);
}

bool client_add_moment(GString *path, const char *name, const char *value) {
    if (!value)
        return true;
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    int64_t time_us = moment_parse_us(value, local, g_get_real_time());
    g_autofree char *utc = g_strconcat(walltime_format(time_us, 'T').text, "Z", NULL);
    // An age goes by the aggregator's clock.
    client_add_parameter(path, name, duration_parse_s(value) ? value : utc);
    if (!time_us)
        command_usage_error("--%s takes an age such as 12h or 7d, or a time such as 2026-03-01 or '2026-03-01 10:30'",
                            name);
    return time_us;
}

void client_add_parameter(GString *path, const char *name, const char *value) {
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}

static const char *setting(const char *flag, const char *variable) {
    const char *value = flag ? flag : g_getenv(variable);
    return value && *value ? value : NULL;
}

static bool set_credentials(CURL *curl, GError **error) {
    const char *authority = setting(ca_file, "FD_CA_FILE"), *path = setting(token_file, "FD_TOKEN_FILE");
    g_autofree char *token = path ? token_read(path, error) : g_strdup(setting(NULL, "FD_TOKEN"));
    if (path && !token)
        return false;
    if (token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, g_strstrip(token));
    }
    if (authority)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authority);
    return true;
}

// One handle for all requests, so that the pages of a listing share a connection.
static CURL *connection(GError **error) {
    static CURL *curl;
    if (curl)
        return curl;
    curl = curl_easy_init();
    // The aggregator is inside the cluster, and a proxy that is set for downloads cannot reach it.
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    if (!set_credentials(curl, error))
        g_clear_pointer(&curl, curl_easy_cleanup);
    return curl;
}

typedef struct {
    CURL *curl;
    GString *text;
    PartialFile *file; // takes a successful answer in place of `text`; may be NULL
    int write_errno;
} ApiResponse;

static long status_of(CURL *curl) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *bytes, size_t size, size_t count, void *user) {
    ApiResponse *answer = user;
    if (answer->file && status_of(answer->curl) == HTTP_OK) {
        size_t written = fwrite(bytes, size, count, answer->file->file);
        answer->write_errno = written < count ? errno : 0;
        return written;
    }
    g_string_append_len(answer->text, bytes, (gssize)(size * count));
    return count;
}

static const char *next_step(CURLcode code) {
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return _("give --ca-file with its ca.pem, and use a name that its certificate has");
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return _("set FD_SERVER to https://HOST:PORT if the aggregator uses TLS, else to http://HOST:PORT");
    default:
        return _("start fd-aggregator, or name it with --server or FD_SERVER");
    }
}

static void explain_status(long status, const GString *body, GError **error) {
    g_autoptr(cJSON) json = json_parse(span_of(body->str), NULL);
    json_localize(json, language_get());
    const char *message = json_string(json, "error", NULL);
    if (message && status == HTTP_UNAUTHORIZED)
        g_set_error(error, CLIENT_ERROR, (int)status, _("%s; give --token-file, or set FD_TOKEN"), message);
    else if (message)
        g_set_error_literal(error, CLIENT_ERROR, (int)status, message);
    else
        error_set(error, "%s does not answer like an fd-aggregator (HTTP %ld); check --server or FD_SERVER",
                  command_server(), status);
}

// A request that got 429 was not carried out, so any may be repeated.
static CURLcode perform(const ApiResponse *answer) {
    for (curl_off_t waited_s = 0;;) {
        CURLcode code = curl_easy_perform(answer->curl);
        curl_off_t pause_s = 0;
        curl_easy_getinfo(answer->curl, CURLINFO_RETRY_AFTER, &pause_s);
        if (code != CURLE_OK || status_of(answer->curl) != HTTP_TOO_MANY_REQUESTS || pause_s < 1 ||
            pause_s > MOST_RETRY_WAIT_S - waited_s)
            return code;
        g_usleep((gulong)pause_s * G_USEC_PER_SEC);
        waited_s += pause_s;
        g_string_truncate(answer->text, 0);
    }
}

static bool exchange(const char *method, const char *path, ApiResponse *answer, GError **error) {
    CURL *curl = answer->curl = connection(error);
    if (!curl)
        return false;
    const char *server = command_server();
    if (!g_regex_match_simple("^(https?://[^/]|(?!.*://).)", server, G_REGEX_CASELESS, 0))
        return error_set(error, "'%s' is not the API's address; give --server http://HOST:PORT", server);
    g_autofree char *url = g_strconcat(server, path + g_str_has_suffix(server, "/"), NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, answer->file ? 0L : (long)ANSWER_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    CURLcode code = perform(answer);
    if (answer->write_errno)
        file_write_failed(answer->file->path, answer->write_errno, error);
    else if (code != CURLE_OK)
        g_set_error(error, CLIENT_ERROR, 0, _("cannot reach the aggregator at %s: %s; %s"), server,
                    _(curl_easy_strerror(code)), next_step(code));
    else if (status_of(curl) != HTTP_OK)
        explain_status(status_of(curl), answer->text, error);
    else
        return true;
    return false;
}

cJSON *client_call(const char *method, const char *path, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (!exchange(method, path, &(ApiResponse){.text = text}, error))
        return NULL;
    cJSON *json = json_parse((Span){text->str, text->len}, NULL);
    if (!json)
        explain_status(HTTP_OK, text, error);
    return json;
}

bool client_download(const char *method, const char *path, PartialFile *file, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    return exchange(method, path, &(ApiResponse){.text = text, .file = file}, error);
}

bool client_each(const char *path, const char *key, int most, ItemFn visit, void *user, GError **error) {
    g_autofree char *after = NULL;
    int64_t left = most > 0 ? most : INT64_MAX;
    do {
        g_autoptr(GString) query = g_string_new(path);
        g_autofree char *limit = g_strdup_printf("%d", (int)MIN(left, PAGE_ITEMS));
        client_add_parameter(query, "limit", limit);
        if (after)
            client_add_parameter(query, "after", after);
        g_autoptr(cJSON) page = client_call("GET", query->str, error);
        if (!page)
            return false;
        const cJSON *items = json_get(page, key), *item;
        cJSON_ArrayForEach (item, items)
            visit(item, user);
        left -= cJSON_GetArraySize(items);
        g_free(after);
        after = g_strdup(json_string(page, "next", NULL));
    } while (after && left > 0);
    return true;
}
