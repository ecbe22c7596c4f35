// Isolates chips by a public fault of MindCluster.
//
// Each mark has a ConfigMap with its last message to ClusterD, which reads it again after a restart. ClusterD answers
// no message and drops a bad one silently, so only its list of faults, the receipt, shows what it holds. It also drops
// messages past a burst of 100 and then one a second.
//
// This needs MindCluster 7.3.0 or later: earlier ones have no level that keeps new jobs off and spares the running one.
// All of this follows ClusterD's source, and is unconfirmed against a real ClusterD or Volcano.
#include "aggregator/act/kubernetes_api.h"
#include "common/text.h"

#define SENDER "faultd"
#define DEVICE_CODE "010011001"
#define NODE_CODE "110011001"
#define LABEL "mc-consumer-publicfault"
#define MESSAGE_KEY "PublicFault"
#define RECEIPT_NAMESPACE "cluster-system"
#define RECEIPT_NAME "statistic-fault-info"
#define EARLIEST_FAULT_MS INT64_C(1735689600000) // 2025

enum {
    DEVICE_IDS = 32,
    DESCRIPTION_BYTES = 500,
    // ClusterD writes the receipt once a second, and holds a recovery until the fault is 5 s old.
    RECEIPT_LAG_MS = 3000,
    PATIENCE_MS = 15000,
};

// What the cluster holds of one mark.
typedef struct {
    KubernetesApi *api;
    const Mark *mark;
    char *name, *collection_path, *path; // of the ConfigMap
    cJSON *config_map, *message;         // NULL if there is none
    cJSON *receipt;                      // NULL until ClusterD has written one
    char *level;                         // NULL unless the receipt lists the fault
} PublicFault;

static void public_fault_clear(PublicFault *fault) {
    kubernetes_api_free(fault->api);
    g_free(fault->name);
    g_free(fault->collection_path);
    g_free(fault->path);
    cJSON_Delete(fault->config_map);
    cJSON_Delete(fault->message);
    cJSON_Delete(fault->receipt);
    g_free(fault->level);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PublicFault, public_fault_clear)

static int64_t now_ms(void) {
    return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}

// Not the aggregator's own: the right to write ConfigMaps there would reach the settings of the privileged agents.
static char *fault_namespace(KubernetesApi *api) {
    g_autofree char *own = kubernetes_namespace(api);
    return own ? g_strconcat(own, "-faults", NULL) : NULL;
}

static cJSON *parse_data(const cJSON *config_map, const char *key) {
    return json_parse(span_of(json_string(json_get(config_map, "data"), key, "")), NULL);
}

static char *listed_level(const cJSON *receipt, const Mark *mark) {
    g_autoptr(cJSON) nodes = parse_data(receipt, "PublicFaults");
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(nodes, mark->node)) {
        if (g_str_equal(json_string(entry, "faultId", ""), mark->id) &&
            g_str_equal(json_string(entry, "resource", ""), SENDER))
            return text_one_line(json_string(entry, "level", ""));
    }
    return NULL;
}

static bool get_if_any(KubernetesApi *api, const char *path, cJSON **object) {
    *object = kubernetes_get(api, path);
    return *object || kubernetes_status(api) == KUBERNETES_NOT_FOUND;
}

static bool public_fault_read(PublicFault *fault, const SchedulerSettings *settings, const Mark *mark) {
    *fault = (PublicFault){.api = kubernetes_api_new(settings), .mark = mark};
    g_autofree char *namespace = fault_namespace(fault->api);
    if (!namespace)
        return false;
    fault->name = g_ascii_strdown(mark->id, -1);
    fault->collection_path = g_strconcat("/api/v1/namespaces/", namespace, "/configmaps", NULL);
    fault->path = g_strconcat(fault->collection_path, "/", fault->name, NULL);
    if (!get_if_any(fault->api, fault->path, &fault->config_map) ||
        !get_if_any(fault->api, "/api/v1/namespaces/" RECEIPT_NAMESPACE "/configmaps/" RECEIPT_NAME, &fault->receipt))
        return false;
    fault->message = parse_data(fault->config_map, MESSAGE_KEY);
    fault->level = listed_level(fault->receipt, mark);
    return true;
}

// With more than 4,500 faults ClusterD says so under this key, and no longer updates the list.
static bool is_receipt_stale(const PublicFault *fault) {
    return json_get(json_get(fault->receipt, "data"), "Description") != NULL;
}

static StepResult stale_receipt_failure(void) {
    return step_result(STEP_FAILED, "ClusterD holds too many public faults to list them in " RECEIPT_NAME
                                    ", so nothing can be confirmed. Recover those that are over");
}

static bool asserts(const PublicFault *fault, const char *assertion) {
    const cJSON *first = cJSON_GetArrayItem(json_get(fault->message, "faults"), 0);
    return g_str_equal(json_string(first, "assertion", ""), assertion);
}

// A message that is sent again keeps its timestamp.
static int64_t first_sent_ms(const PublicFault *fault) {
    return CLAMP(json_int(fault->message, "timestamp", 0), EARLIEST_FAULT_MS, now_ms());
}

static const char *code_of(const Mark *mark) {
    return mark->is_whole_node ? NODE_CODE : DEVICE_CODE;
}

static void add_fault(cJSON *faults, const Mark *mark, const char *assertion) {
    cJSON *fault = json_append_object(faults);
    int64_t began_ms = MIN(mark->fault_us, mark->decided_us) / G_TIME_SPAN_MILLISECOND;
    g_autofree char *description = text_clean(span_of(mark->reason), DESCRIPTION_BYTES);
    cJSON_AddStringToObject(fault, "faultId", mark->id);
    cJSON_AddStringToObject(fault, "faultType", mark->is_whole_node ? "Node" : "NPU");
    cJSON_AddStringToObject(fault, "faultCode", code_of(mark));
    cJSON_AddNumberToObject(fault, "faultTime", (double)MAX(began_ms, EARLIEST_FAULT_MS));
    cJSON_AddStringToObject(fault, "assertion", assertion);
    cJSON_AddStringToObject(fault, "description", g_strdelimit(description, "\t\n\f\r", ' '));
    cJSON *influence = json_append_object(cJSON_AddArrayToObject(fault, "influence"));
    cJSON_AddStringToObject(influence, "nodeName", mark->node);
    cJSON *ids = cJSON_AddArrayToObject(influence, "deviceIds");
    for (int id = 0; id < DEVICE_IDS; id++)
        if (mark->devices >> id & 1)
            cJSON_AddItemToArray(ids, cJSON_CreateNumber(id));
}

static char *compose_message(const PublicFault *fault, const char *assertion) {
    g_autoptr(cJSON) message = cJSON_CreateObject();
    // Also what makes a repeated message a change, which is all that ClusterD sees.
    g_autofree char *id = g_strdup_printf("%s-%lld", fault->mark->id, (long long)g_get_real_time());
    cJSON_AddStringToObject(message, "id", id);
    cJSON_AddNumberToObject(message, "timestamp",
                            (double)(asserts(fault, assertion) ? first_sent_ms(fault) : now_ms()));
    cJSON_AddStringToObject(message, "version", "1.0");
    cJSON_AddStringToObject(message, "resource", SENDER);
    add_fault(cJSON_AddArrayToObject(message, "faults"), fault->mark, assertion);
    return cJSON_PrintUnformatted(message);
}

// After a conflict the next try reads and decides again, so that is no failure.
static bool send_message(const PublicFault *fault, const char *assertion) {
    g_autofree char *message = compose_message(fault, assertion);
    cJSON *metadata;
    g_autoptr(cJSON) object = kubernetes_patch_of(fault->config_map, &metadata);
    cJSON_AddStringToObject(metadata, "name", fault->name);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(metadata, "labels"), LABEL, "true");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(object, "data"), MESSAGE_KEY, message);
    g_autoptr(cJSON) patched = fault->config_map ? kubernetes_patch(fault->api, fault->path, object) : NULL;
    bool is_sent = fault->config_map ? patched != NULL : kubernetes_create(fault->api, fault->collection_path, object);
    return is_sent || kubernetes_status(fault->api) == KUBERNETES_CONFLICT;
}

static bool hide_config_map(const PublicFault *fault) {
    if (!json_get(json_get(json_get(fault->config_map, "metadata"), "labels"), LABEL))
        return true;
    cJSON *metadata;
    g_autoptr(cJSON) patch = kubernetes_patch_of(fault->config_map, &metadata);
    cJSON_AddNullToObject(cJSON_AddObjectToObject(metadata, "labels"), LABEL);
    g_autoptr(cJSON) patched = kubernetes_patch(fault->api, fault->path, patch);
    return patched != NULL;
}

static bool delete_config_map(const PublicFault *fault) {
    return !fault->config_map || kubernetes_delete(fault->api, fault->path) ||
           kubernetes_status(fault->api) == KUBERNETES_NOT_FOUND;
}

// For a message whose effect the receipt does not show yet. An overdue one is sent again, which makes up for a sender
// that was not allowed at the time, and for one that was over its rate.
static StepResult send_and_wait(const PublicFault *fault, const char *assertion) {
    bool is_sent = asserts(fault, assertion);
    bool is_overdue = is_sent && now_ms() - first_sent_ms(fault) > PATIENCE_MS;
    if ((!is_sent || is_overdue) && !send_message(fault, assertion))
        return kubernetes_failure(fault->api, "cannot send the public fault");
    if (!is_overdue)
        return step_result(STEP_WAITING, "sent `%s`, and waiting for ClusterD's receipt", assertion);
    if (is_receipt_stale(fault))
        return stale_receipt_failure();
    return step_result(STEP_FAILED,
                       "ClusterD has not confirmed `%s`. Check that it runs, and that its publicCustomization.json "
                       "lists the sender " SENDER " and the code %s; its log says why it drops a message",
                       assertion, code_of(fault->mark));
}

static StepResult outcome_of_level(const char *level, const Mark *mark) {
    if (g_str_equal(level, "PreSeparateNPU"))
        return step_result(STEP_DONE, "ClusterD lists the public fault as PreSeparateNPU");
    if (g_str_equal(level, "SeparateNPU"))
        return step_result(STEP_DONE, "ClusterD lists the public fault as SeparateNPU, which may stop a running job");
    return step_result(STEP_FAILED,
                       "ClusterD lists the public fault as %.40s, which does not keep jobs off. Move the code %s to "
                       "PreSeparateNPUCodes in publicCustomization.json; that holds for later faults",
                       level, code_of(mark));
}

static StepResult take_out(const SchedulerSettings *settings, const Mark *mark) {
    if (!(uint32_t)mark->devices)
        return step_result(STEP_FAILED, "a public fault must name NPUs with ids from 0 to 31, and none is known here. "
                                        "Take the node out by hand");
    g_auto(PublicFault) fault = {0};
    if (!public_fault_read(&fault, settings, mark))
        return kubernetes_failure(fault.api, "cannot read the public faults");
    if (asserts(&fault, "recover"))
        return step_result(STEP_LEFT, "somebody has recovered the public fault, and faultd leaves it so");
    if (fault.level)
        return outcome_of_level(fault.level, mark);
    // ClusterD would list a fault of a node that does not exist.
    g_autoptr(cJSON) node = fault.config_map ? NULL : kubernetes_get_node(fault.api, mark->node);
    if (!fault.config_map && !node)
        return kubernetes_failure(fault.api, "cannot send the public fault");
    return send_and_wait(&fault, "occur");
}

static StepResult inspect(const SchedulerSettings *settings, const Mark *mark) {
    g_auto(PublicFault) fault = {0};
    if (!public_fault_read(&fault, settings, mark))
        return kubernetes_failure(fault.api, "cannot read the public faults");
    if (fault.level)
        return outcome_of_level(fault.level, mark);
    if (!fault.receipt)
        return step_result(STEP_FAILED, "ClusterD's " RECEIPT_NAME " is gone. Check that ClusterD runs");
    if (is_receipt_stale(&fault))
        return stale_receipt_failure();
    // ClusterD's next start must not set the fault again. The ConfigMap stays, so that bring_back still sends
    // `recover`: a ClusterD that has just started may hold more than it lists.
    if (!hide_config_map(&fault))
        return kubernetes_failure(fault.api, "cannot withdraw the recovered fault's ConfigMap");
    return step_result(STEP_LEFT, "ClusterD no longer lists the public fault, and faultd leaves it so");
}

static StepResult bring_back(const SchedulerSettings *settings, const Mark *mark) {
    g_auto(PublicFault) fault = {0};
    if (!public_fault_read(&fault, settings, mark))
        return kubernetes_failure(fault.api, "cannot read the public faults");
    // A receipt without the fault may also be older than the fault.
    bool is_receipt_newer =
        asserts(&fault, "recover") && now_ms() - first_sent_ms(&fault) >= RECEIPT_LAG_MS && !is_receipt_stale(&fault);
    if (fault.level || (fault.config_map && !is_receipt_newer))
        return send_and_wait(&fault, "recover");
    if (!delete_config_map(&fault))
        return kubernetes_failure(fault.api, "the public fault is recovered, but its ConfigMap cannot be deleted");
    return step_result(STEP_DONE, "ClusterD no longer lists the public fault");
}

// Cannot see whether ClusterD's publicCustomization.json allows our sender and codes.
static StepResult probe(const SchedulerSettings *settings) {
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    g_autofree char *namespace = fault_namespace(api);
    if (!namespace)
        return kubernetes_failure(api, "cannot ask for the account's rights");
    const KubernetesRight rights[] = {
        {.verb = "get", .resource = "nodes"},
        {.verb = "get", .resource = "configmaps", .namespace = RECEIPT_NAMESPACE, .name = RECEIPT_NAME},
        {.verb = "get", .resource = "configmaps", .namespace = namespace},
        {.verb = "create", .resource = "configmaps", .namespace = namespace},
        {.verb = "patch", .resource = "configmaps", .namespace = namespace},
        {.verb = "delete", .resource = "configmaps", .namespace = namespace},
        {0},
    };
    return kubernetes_check_rights(api, rights, "deploy/kubernetes/act/mindcluster.yaml");
}

const Scheduler mindcluster_scheduler = {.name = "mindcluster",
                                         .by_device = true,
                                         .take_out = take_out,
                                         .inspect = inspect,
                                         .bring_back = bring_back,
                                         .probe = probe};
