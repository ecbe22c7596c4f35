#include "aggregator/act/kubernetes_api.h"

#include <curl/curl.h>

#include "common/text.h"

enum {
    STEP_TIMEOUT_MS = 25000,
    CALL_TIMEOUT_MS = 10000,
    ANSWER_BYTES = 8 * 1024 * 1024,
    COMPLAINT_BYTES = 400,
    LONGEST_PAUSE_S = 600,
    NAME_BYTES = 253,
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
};

struct KubernetesApi {
    const char *account_dir;
    CURL *curl;
    int64_t deadline_us;
    // Of the last call.
    int status, retry_after_s;
    GString *answer, *failure;
};

KubernetesApi *kubernetes_api_new(const SchedulerSettings *settings) {
    KubernetesApi *api = g_new(KubernetesApi, 1);
    *api = (KubernetesApi){
        .account_dir = settings->kubernetes_account_dir,
        .curl = curl_easy_init(),
        .answer = g_string_new(NULL),
        .failure = g_string_new(NULL),
    };
    kubernetes_api_renew(api);
    return api;
}

void kubernetes_api_renew(KubernetesApi *api) {
    api->deadline_us = g_get_monotonic_time() + STEP_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
}

void kubernetes_api_free(KubernetesApi *api) {
    curl_easy_cleanup(api->curl);
    g_string_free(api->answer, TRUE);
    g_string_free(api->failure, TRUE);
    g_free(api);
}

static bool is_name(const char *name) {
    return strlen(name) <= NAME_BYTES &&
           g_regex_match_simple("\\A[a-z0-9]([a-z0-9.-]*[a-z0-9])?\\z", name, G_REGEX_RAW, 0);
}

static char *read_account_file(KubernetesApi *api, const char *name) {
    g_autofree char *path = g_build_filename(api->account_dir, name, NULL);
    g_autofree char *word = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &word, NULL, &error))
        g_string_printf(api->failure, "%s. Give the aggregator's pod its service account", error->message);
    else if (!g_regex_match_simple("\\A[!-~]+\\z", g_strstrip(word), G_REGEX_RAW, 0))
        g_string_printf(api->failure, "%s does not hold a %s", path, name);
    else
        return g_steal_pointer(&word);
    return NULL;
}

char *kubernetes_namespace(KubernetesApi *api) {
    g_autofree char *name = read_account_file(api, "namespace");
    if (!name || is_name(name))
        return g_steal_pointer(&name);
    g_string_printf(api->failure, "%s/namespace does not hold a namespace", api->account_dir);
    return NULL;
}

static char *server_url(KubernetesApi *api) {
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST"), *port = g_getenv("KUBERNETES_SERVICE_PORT");
    guint64 number;
    if (host && *host && port && g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, &number, NULL))
        return g_uri_join(G_URI_FLAGS_NONE, "https", NULL, host, (int)number, "", NULL, NULL);
    g_string_assign(api->failure, "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT do not name an API server. "
                                  "Run the aggregator in a pod, or set them");
    return NULL;
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *user) {
    GString *answer = user;
    g_string_append_len(answer, bytes, (gssize)(size * count));
    return answer->len <= ANSWER_BYTES ? size * count : 0;
}

static void set_connection_options(KubernetesApi *api) {
    CURL *curl = api->curl;
    g_autofree char *ca_file = g_build_filename(api->account_dir, "ca.crt", NULL);
    int64_t left_ms = (api->deadline_us - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)CLAMP(left_ms, 1, CALL_TIMEOUT_MS));
    // The token goes only to a server that the cluster's own CA vouches for.
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "faultd/" FAULTD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // Or a timeout waits for a name server that does not answer.
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, api->answer);
}

static CURLcode exchange(KubernetesApi *api, const char *method, const char *url, const char *body, const char *token) {
    g_autofree char *authorization = g_strconcat("Authorization: Bearer ", token, NULL);
    struct curl_slist *headers = curl_slist_append(curl_slist_append(NULL, authorization), "Expect:");
    headers =
        curl_slist_append(headers, g_str_equal(method, "PATCH") ? "Content-Type: application/strategic-merge-patch+json"
                                                                : "Content-Type: application/json");
    g_string_truncate(api->answer, 0);
    set_connection_options(api);
    curl_easy_setopt(api->curl, CURLOPT_URL, url);
    curl_easy_setopt(api->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(api->curl, CURLOPT_HTTPHEADER, headers);
    if (body)
        curl_easy_setopt(api->curl, CURLOPT_POSTFIELDS, body);
    CURLcode result = curl_easy_perform(api->curl);
    long status = 0;
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(api->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    api->status = result == CURLE_OK ? (int)status : 0;
    api->retry_after_s = (int)CLAMP(retry_after_s, 0, LONGEST_PAUSE_S);
    curl_easy_reset(api->curl);
    curl_slist_free_all(headers);
    return result;
}

static void describe_refusal(KubernetesApi *api, const cJSON *answer, const char *token) {
    g_autoptr(GString) complaint = g_string_new(json_string(answer, "message", ""));
    g_string_replace(complaint, token, "***", 0);
    g_autofree char *cut = text_clean(span_of(complaint->str), COMPLAINT_BYTES);
    g_autofree char *line = text_one_line(cut);
    g_string_printf(api->failure, "the API server answered %d%s%s", api->status, *line ? ": " : "", line);
    if (api->status == UNAUTHORIZED)
        g_string_append_printf(api->failure, ". It does not accept %s/token", api->account_dir);
    else if (api->status == FORBIDDEN)
        g_string_append(api->failure, ". Apply the roles of deploy/kubernetes");
}

static cJSON *call_once(KubernetesApi *api, const char *method, const char *path, const char *body) {
    api->status = api->retry_after_s = 0;
    g_autofree char *server = server_url(api);
    // The kubelet replaces the token within the hour.
    g_autofree char *token = server ? read_account_file(api, "token") : NULL;
    if (!token)
        return NULL;
    g_autofree char *url = g_strconcat(server, path, body ? "?fieldManager=" KUBERNETES_MANAGER : "", NULL);
    CURLcode result = exchange(api, method, url, body, token);
    g_autoptr(cJSON) answer = json_parse((Span){api->answer->str, api->answer->len}, NULL);
    if (result != CURLE_OK)
        g_string_printf(api->failure, "no answer from %s: %s", server, curl_easy_strerror(result));
    else if (api->status / 100 != 2)
        describe_refusal(api, answer, token);
    else if (!json_get(answer, "kind"))
        g_string_printf(api->failure, "%s does not answer as an API server does", server);
    else
        return g_steal_pointer(&answer);
    return NULL;
}

static cJSON *call(KubernetesApi *api, const char *method, const char *path, const cJSON *object) {
    g_autofree char *body = object ? cJSON_PrintUnformatted(object) : NULL;
    cJSON *answer = call_once(api, method, path, body);
    return !answer && api->status == UNAUTHORIZED ? call_once(api, method, path, body) : answer;
}

static bool change(KubernetesApi *api, const char *method, const char *path, const cJSON *object) {
    g_autoptr(cJSON) answer = call(api, method, path, object);
    return answer != NULL;
}

cJSON *kubernetes_get(KubernetesApi *api, const char *path) {
    return call(api, "GET", path, NULL);
}

cJSON *kubernetes_post(KubernetesApi *api, const char *path, const cJSON *object) {
    return call(api, "POST", path, object);
}

bool kubernetes_create(KubernetesApi *api, const char *path, const cJSON *object) {
    return change(api, "POST", path, object);
}

cJSON *kubernetes_patch(KubernetesApi *api, const char *path, const cJSON *patch) {
    return call(api, "PATCH", path, patch);
}

bool kubernetes_delete(KubernetesApi *api, const char *path) {
    return change(api, "DELETE", path, NULL);
}

cJSON *kubernetes_get_node(KubernetesApi *api, const char *name) {
    g_autofree char *path = g_strconcat("/api/v1/nodes/", name, NULL);
    api->status = KUBERNETES_NOT_FOUND;
    cJSON *node = is_name(name) ? kubernetes_get(api, path) : NULL;
    if (api->status == KUBERNETES_NOT_FOUND)
        g_string_assign(api->failure, "Kubernetes has no node of this name. Give the agent's --node the name that "
                                      "`kubectl get nodes` shows");
    return node;
}

int kubernetes_status(const KubernetesApi *api) {
    return api->status;
}

StepResult kubernetes_failure(const KubernetesApi *api, const char *what) {
    StepResult result = step_result(STEP_FAILED, "%s: %s", what, api->failure->str);
    result.retry_after_s = api->retry_after_s;
    return result;
}

cJSON *kubernetes_patch_of(const cJSON *object, cJSON **metadata) {
    cJSON *patch = cJSON_CreateObject();
    *metadata = cJSON_AddObjectToObject(patch, "metadata");
    cJSON_AddStringToObject(*metadata, "resourceVersion",
                            json_string(json_get(object, "metadata"), "resourceVersion", ""));
    return patch;
}

static cJSON *review_right(KubernetesApi *api, const KubernetesRight *right) {
    g_autoptr(cJSON) review = cJSON_CreateObject();
    cJSON_AddStringToObject(review, "apiVersion", "authorization.k8s.io/v1");
    cJSON_AddStringToObject(review, "kind", "SelfSubjectAccessReview");
    cJSON *asked = cJSON_AddObjectToObject(cJSON_AddObjectToObject(review, "spec"), "resourceAttributes");
    json_add_nullable(asked, "verb", right->verb);
    json_add_nullable(asked, "group", right->group);
    json_add_nullable(asked, "resource", right->resource);
    json_add_nullable(asked, "subresource", right->subresource);
    json_add_nullable(asked, "namespace", right->namespace);
    json_add_nullable(asked, "name", right->name);
    return kubernetes_post(api, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review);
}

StepResult kubernetes_check_rights(KubernetesApi *api, const KubernetesRight *rights, const char *manifest) {
    g_autoptr(GString) missing = g_string_new(NULL);
    for (const KubernetesRight *right = rights; right->verb; right++) {
        g_autoptr(cJSON) review = review_right(api, right);
        if (!review)
            return kubernetes_failure(api, "cannot ask for the account's rights");
        if (cJSON_IsTrue(json_get(json_get(review, "status"), "allowed")))
            continue;
        g_string_append_printf(missing, "%s%s %s", missing->len ? ", " : "", right->verb, right->resource);
        if (right->subresource)
            g_string_append_printf(missing, "/%s", right->subresource);
        if (right->namespace)
            g_string_append_printf(missing, " in %s", right->namespace);
    }
    if (missing->len)
        return step_result(STEP_FAILED, "the service account may not %s. Apply %s", missing->str, manifest);
    return step_result(STEP_DONE, "the API server grants every right that is needed");
}
