#include "aggregator/serve/request.h"

#include "common/period.h"
#include "common/phrase.h"

#define NO_FRAMES "frame-ancestors 'none'"
#define ALLOW_NOTHING "default-src 'none'; " NO_FRAMES

const char *request_header(const Request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_token(const Request *request) {
    static const char scheme[] = "Bearer ";
    const char *value = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    return value && g_ascii_strncasecmp(value, scheme, strlen(scheme)) == 0 ? value + strlen(scheme) : NULL;
}

char *request_text(const Request *request, const char *name) {
    const char *value = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    char *decoded = value ? g_uri_unescape_string(value, NULL) : NULL;
    return decoded ? decoded : g_strdup(value);
}

bool request_int(Request *request, const char *name, int64_t least, int64_t most, int64_t *value) {
    g_autofree char *text = request_text(request, name);
    if (!text || g_ascii_string_to_signed(text, 10, least, most, value, NULL))
        return true;
    request_fail(request, MHD_HTTP_BAD_REQUEST, "'%s' takes a number from %lld to %lld", name, (long long)least,
                 (long long)most);
    return false;
}

bool request_moment(Request *request, const char *name, int64_t now_us, int64_t *time_us) {
    g_autofree char *text = request_text(request, name);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    if (!text || (*time_us = moment_parse_us(text, utc, now_us)))
        return true;
    request_fail(request, MHD_HTTP_BAD_REQUEST, "'%s' takes an age such as 7d, or a time such as 2026-03-01T10:30:00Z",
                 name);
    return false;
}

typedef struct {
    GStrv known;
    const char *unknown;
} ParameterSearch;

static enum MHD_Result find_unknown(void *user, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                    G_GNUC_UNUSED const char *value) {
    ParameterSearch *search = user;
    if (*name && !g_strv_contains((const char *const *)search->known, name))
        search->unknown = name;
    return search->unknown ? MHD_NO : MHD_YES;
}

bool request_takes(Request *request, const char *names) {
    g_auto(GStrv) known = g_strsplit(names, ", ", -1);
    ParameterSearch search = {known, NULL};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, find_unknown, &search);
    if (search.unknown)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "unknown parameter '%s'; this path takes %s", search.unknown,
                     names);
    return !search.unknown;
}

bool request_flag(const Request *request, const char *name) {
    g_autofree char *text = request_text(request, name);
    return text && !g_str_equal(text, "0") && !g_str_equal(text, "false");
}

static void set_response(Request *request, unsigned status, const char *content_type, struct MHD_Response *response) {
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, content_type}, {MHD_HTTP_HEADER_CACHE_CONTROL, "no-store"},
        {"X-Content-Type-Options", "nosniff"},        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},           {MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, ALLOW_NOTHING},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    g_clear_pointer(&request->response, MHD_destroy_response);
    request->status = status;
    request->response = response;
}

void request_reply(Request *request, unsigned status, const char *content_type, Span body) {
    set_response(request, status, content_type,
                 MHD_create_response_from_buffer(body.len, (void *)body.at, MHD_RESPMEM_MUST_COPY));
}

void request_reply_json_text(Request *request, unsigned status, const char *json) {
    g_autofree char *valid = g_utf8_make_valid(json, -1);
    request_reply(request, status, "application/json", span_of(valid));
}

void request_reply_json(Request *request, const cJSON *json) {
    g_autofree char *text = cJSON_PrintUnformatted(json);
    request_reply_json_text(request, MHD_HTTP_OK, text);
}

void request_reply_html(Request *request, const char *html, const char *policy) {
    request_reply(request, MHD_HTTP_OK, "text/html; charset=utf-8", span_of(html));
    g_autofree char *unframed = g_strconcat(policy, "; " NO_FRAMES, NULL);
    MHD_del_response_header(request->response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, ALLOW_NOTHING);
    MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, unframed);
}

void request_reply_file(Request *request, const char *content_type, int file, uint64_t size) {
    set_response(request, MHD_HTTP_OK, content_type, MHD_create_response_from_fd64(size, file));
}

void request_fail(Request *request, unsigned status, const char *format, ...) {
    g_autoptr(Pool) pool = pool_new();
    va_list arguments;
    va_start(arguments, format);
    const char *message = phrase_v(pool, format, arguments);
    va_end(arguments);
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_phrase(json, "error", pool, message);
    g_autofree char *text = cJSON_PrintUnformatted(json);
    request_reply_json_text(request, status, text);
}
