#include "aggregator/serve/router.h"

#include <string.h>

// A page whose name was made to resolve to 127.0.0.1 still sends that name.
static bool is_addressed_to_loopback(const Request *request) {
    const char *authority = request_header(request, MHD_HTTP_HEADER_HOST);
    if (!authority)
        return true;
    g_autofree char *url = g_strconcat("http://", authority, NULL), *host = NULL;
    return g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL) && endpoint_host_is_loopback(host);
}

// Browsers name the page's origin in every request that could change something. Other clients name none.
// That is why no GET route may change anything.
static bool is_cross_site(const Request *request) {
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN),
               *host = request_header(request, MHD_HTTP_HEADER_HOST);
    return origin && !(host && span_is(span_after(span_of(origin), "://"), host));
}

static bool path_matches(const char *pattern, const char *path, char **subject) {
    const char *star = strchr(pattern, '*');
    if (!star)
        return g_str_equal(pattern, path);
    size_t before = (size_t)(star - pattern);
    if (strncmp(pattern, path, before) != 0)
        return false;
    const char *start = path + before, *end = strchrnul(start, '/');
    return end > start && g_str_equal(end, star + 1) && (*subject = g_uri_unescape_segment(start, end, NULL));
}

// It comes before any look-up, and so does not tell whether a job or a node exists. Nodes, the fleet's record, actions,
// silences and sinks name or quote jobs, so a user who sees only their own is refused those whole.
static void refuse(const Api *api, const Route *route, Request *request) {
    const char *client = request->client->name;
    if (trust_secrets(api->trust) && request->access == ACCESS_PUBLIC)
        request_fail(request, MHD_HTTP_UNAUTHORIZED, "the token is missing or wrong");
    else if (trust_secrets(api->trust))
        request_fail(request, MHD_HTTP_FORBIDDEN, "this takes the admin token, not the read token");
    else if (request->access == ACCESS_PUBLIC)
        request_fail(request, MHD_HTTP_FORBIDDEN,
                     "the aggregator cannot tell which user is asking; connect from its own machine and container, or "
                     "give it --trust-dir");
    else if (route->access == ACCESS_READ)
        request_fail(request, MHD_HTTP_FORBIDDEN,
                     "%s sees only its own jobs; for nodes and the rest of the cluster, ask as root, or have your user "
                     "added to the aggregator's --read-user",
                     client);
    else
        request_fail(request, MHD_HTTP_FORBIDDEN,
                     "%s may not do this; run it as root, or have your user added to the aggregator's --admin-user",
                     client);
}

static void call(const Api *api, const Route *route, Request *request) {
    if (request->access >= route->access)
        route->handle(request, api);
    else
        refuse(api, route, request);
}

static void dispatch(const Api *api, Request *request, const char *method, const char *path) {
    g_autoptr(GString) allowed = g_string_new(NULL);
    for (const Route *const *table = api_routes; *table; table++) {
        for (const Route *route = *table; route->path; route++) {
            g_clear_pointer(&request->subject, g_free);
            if (!path_matches(route->path, path, &request->subject))
                continue;
            if (g_str_equal(route->method, method)) {
                call(api, route, request);
                return;
            }
            g_string_append_printf(allowed, "%s%s%s", allowed->len ? ", " : "", route->method,
                                   g_str_equal(route->method, MHD_HTTP_METHOD_GET) ? ", " MHD_HTTP_METHOD_HEAD : "");
        }
    }
    if (allowed->len) {
        request_fail(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s", allowed->str);
        MHD_add_response_header(request->response, MHD_HTTP_HEADER_ALLOW, allowed->str);
    } else {
        request_fail(request, MHD_HTTP_NOT_FOUND, "fd-aggregator %s has no such path; see docs/api.md", FAULTD_VERSION);
    }
}

void router_dispatch(const Api *api, bool loopback_only, Request *request, const char *method, const char *path) {
    if (loopback_only && !is_addressed_to_loopback(request))
        request_fail(request, MHD_HTTP_FORBIDDEN, "without tokens the API answers only to localhost and 127.0.0.1");
    else if (!trust_secrets(api->trust) && is_cross_site(request))
        request_fail(request, MHD_HTTP_FORBIDDEN, "requests from other sites' pages are refused");
    else
        dispatch(api, request, g_str_equal(method, MHD_HTTP_METHOD_HEAD) ? MHD_HTTP_METHOD_GET : method, path);
}
