#include "agent/collect/process/containers.h"

#include "agent/collect/storage/storage.h"
#include "common/regex.h"

#define DOCKER_CONTAINERS "/var/lib/docker/containers"

char *container_id_in(const char *cgroups) {
    static Regex pattern = {.source = "/user@[^\\n]*|\\b(?<id>[0-9a-f]{64})\\b"};
    g_autoptr(RegexMatch) match = regex_find(&pattern, span_of(cgroups));
    while (match && !match->group_count)
        regex_find_next(&match);
    Span id = regex_group(match, "id");
    return g_strndup(id.at, id.len);
}

// The kubelet's link to the log, which is named POD_NAMESPACE_CONTAINER-ID.log.
static char *find_link(const char *host_log_dir, const char *id) {
    if (!host_log_dir || !id)
        return NULL;
    g_autofree char *pattern = g_strdup_printf("containers/*-%s.log", id);
    g_autoptr(GPtrArray) found = storage_glob(host_log_dir, (const char *[]){pattern, NULL});
    return found ? g_strdup(*(GStrv)found->pdata[0]) : NULL;
}

char *container_log(const char *host_log_dir, const char *id) {
    if (!host_log_dir || !id)
        return NULL;
    g_autofree char *path = find_link(host_log_dir, id) ?: g_strdup_printf(DOCKER_CONTAINERS "/%s/%s-json.log", id, id);
    return storage_real_path(path);
}

Pod container_pod(const char *host_log_dir, const char *id) {
    g_autofree char *link = find_link(host_log_dir, id);
    g_autofree char *name = g_path_get_basename(link ?: "");
    g_auto(GStrv) parts = g_strsplit(name, "_", 3);
    return g_strv_length(parts) == 3 ? (Pod){g_strdup(parts[0]), g_strdup(parts[1])} : (Pod){0};
}

void pod_clear(Pod *pod) {
    g_free(pod->name);
    g_free(pod->namespace);
}
