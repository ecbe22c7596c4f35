#include "agent/collect/devices/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/collect/process/process.h"
#include "common/error.h"
#include "common/span.h"

// A constant of the kernel that its headers do not export.
#define FIRST_USER_NAMESPACE_INODE 0xEFFFFFFDU
// The driver asks for none of the later ones.
#define ADMINISTRATOR_CAPABILITIES ((UINT64_C(1) << (CAP_AUDIT_READ + 1)) - 1)

// Kernel threads show only among the host's pids, where the first of them is pid 2.
static bool sees_host_pids(void) {
    ProcessStat stat;
    return process_read_stat(2, &stat) && stat.kernel_thread;
}

// No two namespaces share a mount's id. Unlike /proc/1/ns/mnt, the table can be read without the right to trace pid 1.
static bool shares_init_mounts(void) {
    g_autofree char *ours = NULL, *theirs = process_read_entry(1, "mountinfo", NULL);
    g_file_get_contents("/proc/self/mountinfo", &ours, NULL, NULL);
    int64_t id = span_int(span_of(ours), -1);
    for (Span rest = span_of(theirs), line; id >= 0 && span_split(&rest, '\n', &line);)
        if (span_int(line, -1) == id)
            return true;
    return false;
}

static uint64_t capability_set(const char *status, const char *label) {
    return g_ascii_strtoull(span_after(span_of(status), label).at ?: "", NULL, 16);
}

static uint64_t inheritable_capabilities(void) {
    g_autofree char *status = NULL;
    g_file_get_contents("/proc/self/status", &status, NULL, NULL);
    return capability_set(status, "\nCapEff:") & capability_set(status, geteuid() == 0 ? "\nCapBnd:" : "\nCapAmb:");
}

Confinement confinement_of_self(void) {
    struct stat users;
    struct statvfs cgroup;
    return (Confinement){
        .sees_host_pids = sees_host_pids(),
        .shares_init_mounts = shares_init_mounts(),
        .in_first_user_namespace =
            stat("/proc/self/ns/user", &users) == 0 && users.st_ino == FIRST_USER_NAMESPACE_INODE,
        .memory_cgroup_writable =
            statvfs("/sys/fs/cgroup/memory", &cgroup) == 0 ? !(cgroup.f_flag & ST_RDONLY) : errno == ENOENT,
        .capabilities = inheritable_capabilities(),
    };
}

// Each returns NULL if the process is one.
static const char *why_not_host(Confinement confinement) {
    if (!confinement.sees_host_pids)
        return "it cannot see the host's pid 1";
    return confinement.shares_init_mounts ? NULL : "it is not in the host's mount namespace";
}

static const char *why_not_administrator(Confinement confinement) {
    if (!confinement.in_first_user_namespace)
        return "it has a user namespace of its own";
    if ((confinement.capabilities & ADMINISTRATOR_CAPABILITIES) != ADMINISTRATOR_CAPABILITIES)
        return "it lacks some capabilities";
    return confinement.memory_cgroup_writable ? NULL : "its /sys/fs/cgroup/memory is read-only";
}

bool driver_access_allowed(Confinement confinement, GError **error) {
    const char *not_host = why_not_host(confinement), *not_administrator = why_not_administrator(confinement);
    if (!not_host || !not_administrator)
        return true;
    return error_set(error,
                     DRIVER_ACCESS_GAP ": %s, and %s. The driver would give it every NPU, and no job in a container "
                                       "could open one. Run it in the host's mount namespace (without ProtectSystem "
                                       "and the like in its unit), or in a privileged container",
                     not_host, not_administrator);
}
