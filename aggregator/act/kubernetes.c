// Cordons a node, and says why in a node condition and an Event.
//
// An annotation with the mark's id changes in the same write as the cordon. So the node itself shows whether an earlier
// try took effect, and whether a person has undone it since.
#include "aggregator/act/kubernetes_api.h"
#include "common/text.h"

#define ANNOTATION "faultd/mark"
// Follows the id once the cordon is a person's business. That then holds whatever they do next.
#define LEFT_SUFFIX " left"
#define CONDITION "FaultdOutOfService"

enum { CONFLICT_TRIES = 5, MESSAGE_BYTES = 900 };

typedef enum { NODE_UNMARKED, NODE_CORDONED_BY_MARK, NODE_TAKEN_OVER, NODE_LEFT } NodeMarking;

static bool is_cordoned(const cJSON *node) {
    return cJSON_IsTrue(json_get(json_get(node, "spec"), "unschedulable"));
}

// Servers before 1.18 do not record this. There a person's new cordon passes for ours, unless `inspect` has seen the
// node uncordoned in between.
static bool has_foreign_cordon_owner(const cJSON *node) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(json_get(node, "metadata"), "managedFields")) {
        if (json_get(json_get(json_get(entry, "fieldsV1"), "f:spec"), "f:unschedulable") &&
            !g_str_equal(json_string(entry, "manager", ""), KUBERNETES_MANAGER))
            return true;
    }
    return false;
}

static NodeMarking marking_of(const cJSON *node, const Mark *mark) {
    Span annotation = span_of(json_string(json_get(json_get(node, "metadata"), "annotations"), ANNOTATION, ""));
    if (span_is(annotation, mark->id))
        return is_cordoned(node) && !has_foreign_cordon_owner(node) ? NODE_CORDONED_BY_MARK : NODE_TAKEN_OVER;
    return span_starts(annotation, mark->id) && span_is(span_skip(annotation, strlen(mark->id)), LEFT_SUFFIX)
               ? NODE_LEFT
               : NODE_UNMARKED;
}

// What a step wants of a node as it has just been read: a patch, or NULL for no change.
typedef cJSON *(*NodeDecision)(const cJSON *node, const Mark *mark);

static cJSON *annotating(const cJSON *node, const char *value) {
    cJSON *metadata, *patch = kubernetes_patch_of(node, &metadata);
    json_add_nullable(cJSON_AddObjectToObject(metadata, "annotations"), ANNOTATION, value);
    return patch;
}

static cJSON *leaving(const cJSON *node, const Mark *mark) {
    g_autofree char *value = g_strconcat(mark->id, LEFT_SUFFIX, NULL);
    return annotating(node, value);
}

static cJSON *decide_inspection(const cJSON *node, const Mark *mark) {
    return marking_of(node, mark) == NODE_TAKEN_OVER ? leaving(node, mark) : NULL;
}

static cJSON *decide_cordon(const cJSON *node, const Mark *mark) {
    if (marking_of(node, mark) != NODE_UNMARKED)
        return decide_inspection(node, mark);
    if (is_cordoned(node))
        return leaving(node, mark);
    cJSON *patch = annotating(node, mark->id);
    cJSON_AddTrueToObject(cJSON_AddObjectToObject(patch, "spec"), "unschedulable");
    return patch;
}

static cJSON *decide_uncordon(const cJSON *node, const Mark *mark) {
    NodeMarking marking = marking_of(node, mark);
    cJSON *patch = marking == NODE_UNMARKED ? NULL : annotating(node, NULL);
    if (marking == NODE_CORDONED_BY_MARK)
        cJSON_AddNullToObject(cJSON_AddObjectToObject(patch, "spec"), "unschedulable");
    return patch;
}

// Returns the node as it is afterwards, or NULL for a failure.
static cJSON *update_node(KubernetesApi *api, const Mark *mark, NodeDecision decide) {
    g_autofree char *path = g_strconcat("/api/v1/nodes/", mark->node, NULL);
    for (int tries = 1;; tries++) {
        g_autoptr(cJSON) node = kubernetes_get_node(api, mark->node);
        g_autoptr(cJSON) patch = node ? decide(node, mark) : NULL;
        if (!patch)
            return g_steal_pointer(&node);
        cJSON *patched = kubernetes_patch(api, path, patch);
        if (patched || kubernetes_status(api) != KUBERNETES_CONFLICT || tries == CONFLICT_TRIES)
            return patched;
    }
}

static void add_time(cJSON *object, const char *key, int64_t time_us) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_us / G_USEC_PER_SEC);
    g_autofree char *text = g_date_time_format_iso8601(time);
    json_add_nullable(object, key, text);
}

static const cJSON *condition_of(const cJSON *node) {
    const cJSON *condition;
    cJSON_ArrayForEach (condition, json_get(json_get(node, "status"), "conditions")) {
        if (g_str_equal(json_string(condition, "type", ""), CONDITION))
            return condition;
    }
    return NULL;
}

// A NULL message removes the condition.
static bool set_condition(KubernetesApi *api, const cJSON *node, const Mark *mark, const char *message) {
    const cJSON *present = condition_of(node);
    if (g_strcmp0(present ? json_string(present, "message", "") : NULL, message) == 0)
        return true;
    g_autoptr(cJSON) patch = cJSON_CreateObject();
    cJSON *status = cJSON_AddObjectToObject(patch, "status");
    cJSON *condition = json_append_object(cJSON_AddArrayToObject(status, "conditions"));
    cJSON_AddStringToObject(condition, "type", CONDITION);
    if (message) {
        cJSON_AddStringToObject(condition, "status", "True");
        cJSON_AddStringToObject(condition, "reason", mark->is_whole_node ? "NodeFault" : "DeviceFault");
        cJSON_AddStringToObject(condition, "message", message);
        add_time(condition, "lastHeartbeatTime", g_get_real_time());
        add_time(condition, "lastTransitionTime", mark->decided_us);
    } else {
        cJSON_AddStringToObject(condition, "$patch", "delete");
    }
    g_autofree char *path = g_strconcat("/api/v1/nodes/", mark->node, "/status", NULL);
    g_autoptr(cJSON) patched = kubernetes_patch(api, path, patch);
    return patched != NULL;
}

// The Event's name follows from the mark and the reason, so a second try adds none.
static bool record_event(KubernetesApi *api, const Mark *mark, const char *type, const char *reason,
                         const char *message) {
    g_autofree char *words = g_strconcat(mark->id, "-", reason, NULL);
    g_autofree char *name = g_ascii_strdown(words, -1);
    g_autoptr(cJSON) event = cJSON_CreateObject();
    cJSON_AddStringToObject(cJSON_AddObjectToObject(event, "metadata"), "name", name);
    cJSON *node = cJSON_AddObjectToObject(event, "involvedObject");
    cJSON_AddStringToObject(node, "kind", "Node");
    cJSON_AddStringToObject(node, "name", mark->node);
    // As the kubelet does, and `kubectl describe node` expects.
    cJSON_AddStringToObject(node, "uid", mark->node);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(event, "source"), "component", "faultd");
    cJSON_AddStringToObject(event, "type", type);
    cJSON_AddStringToObject(event, "reason", reason);
    cJSON_AddStringToObject(event, "message", message);
    cJSON_AddNumberToObject(event, "count", 1);
    add_time(event, "firstTimestamp", g_get_real_time());
    add_time(event, "lastTimestamp", g_get_real_time());
    return kubernetes_create(api, "/api/v1/namespaces/default/events", event) ||
           kubernetes_status(api) == KUBERNETES_CONFLICT;
}

static StepResult outcome_of(const cJSON *node, const Mark *mark) {
    if (marking_of(node, mark) == NODE_CORDONED_BY_MARK)
        return step_result(STEP_DONE, "cordoned");
    return step_result(STEP_LEFT, is_cordoned(node) ? "the node has somebody else's cordon, which faultd leaves to them"
                                                    : "somebody has uncordoned the node, and faultd leaves it so");
}

static StepResult take_out(const SchedulerSettings *settings, const Mark *mark) {
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    g_autoptr(cJSON) node = update_node(api, mark, decide_cordon);
    if (!node)
        return kubernetes_failure(api, "cannot cordon the node");
    g_autofree char *message = text_clean(span_of(mark->reason), MESSAGE_BYTES);
    bool is_out = is_cordoned(node);
    if (is_out && !set_condition(api, node, mark, message))
        return kubernetes_failure(api, "the node is cordoned, but its condition cannot be set");
    if (is_out && !record_event(api, mark, "Warning", "OutOfService", message))
        return kubernetes_failure(api, "the node is cordoned, but the Event cannot be recorded");
    return outcome_of(node, mark);
}

static StepResult inspect(const SchedulerSettings *settings, const Mark *mark) {
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    g_autoptr(cJSON) node = update_node(api, mark, decide_inspection);
    if (node)
        return outcome_of(node, mark);
    if (kubernetes_status(api) == KUBERNETES_NOT_FOUND)
        return step_result(STEP_LEFT, "somebody has deleted the node");
    return kubernetes_failure(api, "cannot inspect the node");
}

static StepResult bring_back(const SchedulerSettings *settings, const Mark *mark) {
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    g_autoptr(cJSON) node = update_node(api, mark, decide_uncordon);
    if (!node && kubernetes_status(api) == KUBERNETES_NOT_FOUND)
        return step_result(STEP_DONE, "Kubernetes has no such node, so there is nothing to undo");
    if (!node)
        return kubernetes_failure(api, "cannot uncordon the node");
    if (!set_condition(api, node, mark, NULL))
        return kubernetes_failure(api, "faultd's cordon is gone, but the node's condition cannot be cleared");
    if (is_cordoned(node))
        return outcome_of(node, mark);
    if (record_event(api, mark, "Normal", "BackInService", "faultd no longer keeps jobs off this node."))
        return step_result(STEP_DONE, "uncordoned");
    // Until this step is over, the node cannot be taken out again. An Event is not worth that.
    StepResult result = kubernetes_failure(api, "uncordoned, but the Event cannot be recorded");
    result.status = STEP_DONE;
    return result;
}

static StepResult probe(const SchedulerSettings *settings) {
    static const KubernetesRight RIGHTS[] = {
        {.verb = "get", .resource = "nodes"},
        {.verb = "patch", .resource = "nodes"},
        {.verb = "patch", .resource = "nodes", .subresource = "status"},
        {.verb = "create", .resource = "events", .namespace = "default"},
        {0},
    };
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    return kubernetes_check_rights(api, RIGHTS, "deploy/kubernetes/act/kubernetes.yaml");
}

const Scheduler kubernetes_scheduler = {
    .name = "kubernetes", .take_out = take_out, .inspect = inspect, .bring_back = bring_back, .probe = probe};
