#include "aggregator/serve/pod_token.h"

#include "common/error.h"
#include "common/walltime.h"

#define EXTRA "authentication.kubernetes.io/"
#define LATEST_S INT64_C(32503680000)
enum { LONGEST_TOKEN = 4096 };

bool pod_token_is_meant(const char *token) {
    return g_str_has_prefix(token, "eyJ");
}

static cJSON *payload_of(const char *token) {
    if (strlen(token) > LONGEST_TOKEN ||
        !g_regex_match_simple("\\A[\\w-]+\\.[\\w-]+\\.[\\w-]+\\z", token, G_REGEX_RAW, 0))
        return NULL;
    Span part = span_before(span_after(span_of(token), "."), ".");
    g_autofree char *text = g_strdup_printf("%.*s%.*s", (int)part.len, part.at, (int)(3 - (part.len + 3) % 4), "===");
    size_t size;
    g_base64_decode_inplace(g_strdelimit(g_strdelimit(text, "-", '+'), "_", '/'), &size);
    return json_parse((Span){text, size}, NULL);
}

static bool has_our_audience(const cJSON *audiences) {
    const cJSON *audience;
    cJSON_ArrayForEach (audience, audiences)
        if (g_strcmp0(cJSON_GetStringValue(audience), POD_TOKEN_AUDIENCE) == 0)
            return true;
    return false;
}

static int64_t claimed_time_us(const cJSON *payload, const char *key) {
    int64_t time_s = json_int(payload, key, 0);
    return CLAMP(time_s, 0, LATEST_S) * US_PER_S;
}

bool pod_token_read(const char *token, const char *user, PodTokenClaims *claims, GError **error) {
    g_autoptr(cJSON) payload = payload_of(token);
    if (!g_str_equal(json_string(payload, "sub", ""), user))
        return error_set(error, "the token is not one of %s; run the agent's pod under that service account", user);
    if (!has_our_audience(json_get(payload, "aud")))
        return error_set(error, "the token is not for the audience %s; project one that is", POD_TOKEN_AUDIENCE);
    *claims = (PodTokenClaims){claimed_time_us(payload, "iat"), claimed_time_us(payload, "exp")};
    return true;
}

static PodTokenReview rejected(const char *cause) {
    return (PodTokenReview){POD_TOKEN_REJECTED, .text = g_strdup(cause)};
}

static PodTokenReview unreviewed(const KubernetesApi *api, const char *what) {
    StepResult failure = kubernetes_failure(api, what);
    return (PodTokenReview){POD_TOKEN_UNREVIEWED, failure.detail, failure.retry_after_s};
}

static const char *first_of(const cJSON *extra, const char *key) {
    return cJSON_GetStringValue(cJSON_GetArrayItem(json_get(extra, key), 0));
}

// Before Kubernetes 1.30 a review names only the pod.
static PodTokenReview find_node_of_pod(KubernetesApi *api, const char *name, const char *uid) {
    if (!name || !uid)
        return rejected("the token is bound to no pod; give the agent a projected one");
    g_autofree char *space = kubernetes_namespace(api), *escaped = g_uri_escape_string(name, NULL, FALSE);
    if (!space)
        return unreviewed(api, "cannot read the agent's pod");
    g_autofree char *path = g_strdup_printf("/api/v1/namespaces/%s/pods/%s", space, escaped);
    g_autoptr(cJSON) pod = kubernetes_get(api, path);
    if (!pod && kubernetes_status(api) != KUBERNETES_NOT_FOUND)
        return unreviewed(api, "cannot read the agent's pod");
    const char *node = json_string(json_get(pod, "spec"), "nodeName", "");
    if (!*node || !g_str_equal(json_string(json_get(pod, "metadata"), "uid", ""), uid))
        return rejected("the token's pod is gone, or is on no node; delete the agent's pod");
    return (PodTokenReview){POD_TOKEN_PROVEN, .text = g_strdup(node)};
}

PodTokenReview pod_token_review(KubernetesApi *api, const char *token, const char *user) {
    g_autoptr(cJSON) question = cJSON_CreateObject();
    cJSON_AddStringToObject(question, "apiVersion", "authentication.k8s.io/v1");
    cJSON_AddStringToObject(question, "kind", "TokenReview");
    cJSON *spec = cJSON_AddObjectToObject(question, "spec");
    cJSON_AddStringToObject(spec, "token", token);
    cJSON_AddItemToObject(spec, "audiences", json_from_strv((const char *const[]){POD_TOKEN_AUDIENCE, NULL}));
    g_autoptr(cJSON) answer = kubernetes_post(api, "/apis/authentication.k8s.io/v1/tokenreviews", question);
    if (!answer)
        return unreviewed(api, "cannot have a token reviewed");
    const cJSON *status = json_get(answer, "status"), *account = json_get(status, "user");
    if (!cJSON_IsTrue(json_get(status, "authenticated")) || !has_our_audience(json_get(status, "audiences")) ||
        !g_str_equal(json_string(account, "username", ""), user))
        return rejected("Kubernetes does not accept the token, or its pod is gone; delete the agent's pod");
    const cJSON *extra = json_get(account, "extra");
    const char *node = first_of(extra, EXTRA "node-name");
    return node ? (PodTokenReview){POD_TOKEN_PROVEN, .text = g_strdup(node)}
                : find_node_of_pod(api, first_of(extra, EXTRA "pod-name"), first_of(extra, EXTRA "pod-uid"));
}

StepResult pod_token_probe(const SchedulerSettings *settings) {
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    g_autofree char *space = kubernetes_namespace(api);
    if (!space)
        return kubernetes_failure(api, "cannot ask for the account's rights");
    const KubernetesRight rights[] = {
        {"create", "tokenreviews", .group = "authentication.k8s.io"},
        {"get", "pods", .namespace = space},
        {0},
    };
    return kubernetes_check_rights(api, rights, "deploy/kubernetes/accounts.yaml");
}
