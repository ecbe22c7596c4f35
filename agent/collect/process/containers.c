#include "agent/collect/process/containers.h"

#include "agent/collect/storage/storage.h"
#include "agent/parse/regex.h"

#define DOCKER_CONTAINERS "/var/lib/docker/containers"

char *container_id_in(const char *cgroups) {
    static Regex pattern = {.source = "/user@[^\\n]*|\\b([0-9a-f]{64})\\b"};
    g_autoptr(GMatchInfo) match = regex_find(&pattern, span_of(cgroups));
    for (bool more = match != NULL; more; more = g_match_info_next(match, NULL))
        if (g_match_info_get_match_count(match) > 1)
            return g_match_info_fetch(match, 1);
    return NULL;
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
