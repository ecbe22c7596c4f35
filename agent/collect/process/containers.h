// What the node's folders say about a container. `host_log_dir` is where the kubelet keeps containers/. With NULL for
// it or for the container's id, nothing is found.
#pragma once

#include <glib.h>

// The id in the text of /proc/PID/cgroup, or NULL. Users name the groups below their user@UID.service themselves, so
// an id there does not count.
char *container_id_in(const char *cgroups);

// The real path of its log, from the kubelet or Docker; NULL if there is none.
char *container_log(const char *host_log_dir, const char *id);

// Both are NULL outside Kubernetes.
typedef struct {
    char *name, *namespace;
} Pod;

Pod container_pod(const char *host_log_dir, const char *id);
void pod_clear(Pod *pod);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pod, pod_clear)
