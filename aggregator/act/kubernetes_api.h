// Blocking calls to the Kubernetes API server, as the pod's service account.
#pragma once

#include "aggregator/act/scheduler.h"
#include "common/json.h"

// The name under which the server records who set a field.
#define KUBERNETES_MANAGER "faultd"

enum { KUBERNETES_NOT_FOUND = 404, KUBERNETES_CONFLICT = 409 };

// The calls of one step. They share a connection and a deadline.
typedef struct KubernetesApi KubernetesApi;

KubernetesApi *kubernetes_api_new(const SchedulerSettings *settings);
void kubernetes_api_free(KubernetesApi *api);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KubernetesApi, kubernetes_api_free)

// Begins another step on the same connection.
void kubernetes_api_renew(KubernetesApi *api);

// Each returns NULL or false for a failure. A patch is a strategic merge.
cJSON *kubernetes_get(KubernetesApi *api, const char *path);
cJSON *kubernetes_post(KubernetesApi *api, const char *path, const cJSON *object);
bool kubernetes_create(KubernetesApi *api, const char *path, const cJSON *object);
cJSON *kubernetes_patch(KubernetesApi *api, const char *path, const cJSON *patch);
bool kubernetes_delete(KubernetesApi *api, const char *path);

// A name that no node can have is not sent, and counts as not found. So a name that was found is safe in a path.
cJSON *kubernetes_get_node(KubernetesApi *api, const char *name);
// The service account's own. NULL for a failure.
char *kubernetes_namespace(KubernetesApi *api);

// The HTTP status of the last call; 0 if there was no answer.
int kubernetes_status(const KubernetesApi *api);
// The last failure as a step's result. `what` could not be done, as in "cannot cordon the node".
StepResult kubernetes_failure(const KubernetesApi *api, const char *what);

// A patch that gives a conflict if `object` has changed since it was read. `metadata` gets that member of it.
cJSON *kubernetes_patch_of(const cJSON *object, cJSON **metadata);

typedef struct {
    const char *verb, *resource, *subresource;
    const char *namespace, *name; // NULL for any
    const char *group;            // NULL for the core
} KubernetesRight;

// Asks the server about each right up to one with no verb. `manifest` is the file that grants them.
StepResult kubernetes_check_rights(KubernetesApi *api, const KubernetesRight *rights, const char *manifest);
