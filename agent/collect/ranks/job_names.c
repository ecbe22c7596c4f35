#include "agent/collect/ranks/job_names.h"

#include "agent/collect/process/containers.h"
#include "agent/collect/process/environment.h"
#include "common/text.h"

enum { NAME_BYTES = 253 };

// Training operators name a pod JOB-ROLE-INDEX.
static char *job_of_pod(const char *pod) {
    static GRegex *suffix;
    suffix = suffix ?: g_regex_new("-(master|worker|chief|scheduler|launcher)-[0-9]+$", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(suffix, pod, -1, 0, "", 0, NULL);
}

static char *name_of(const Process *process, const char *pod) {
    const char *given = environment_job_name(process->environment);
    const char *ray_job = environment_ray_job(process->environment);
    if (given)
        return g_strdup(given);
    if (ray_job)
        return g_strconcat("ray-", ray_job, NULL);
    return pod ? job_of_pod(pod) : g_strdup("");
}

JobNames job_names_of(const Process *process, const char *host_log_dir) {
    g_auto(Pod) pod = container_pod(host_log_dir, process->container_id);
    g_autofree char *name = name_of(process, pod.name);
    const char *owner = pod.namespace ?: view_user(process->view, process->uid).name ?: "";
    return (JobNames){text_clean(span_of(name), NAME_BYTES), text_clean(span_of(owner), NAME_BYTES)};
}

void job_names_clear(JobNames *names) {
    g_free(names->name);
    g_free(names->owner);
}
