#include "agent/collect/process/rootfs.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>

#include "agent/collect/storage/deadline.h"
#include "agent/collect/storage/files.h"
#include "common/each.h"

enum { PASSWD_BYTES = 4 * 1024 * 1024, PASSWD_LINE_BYTES = 4096, ZONE_RULE_BYTES = 128 };

struct Rootfs {
    char *key;
    int root_fd;
    // Open on the process's mountinfo, which also keeps the mounts of its namespace in place.
    FILE *mounts;
    GHashTable *users; // uid -> GStrv of name and home, or NULL
};

static GHashTable *all_rootfs; // key -> Rootfs, not owned

static FILE *open_mounts(int host_pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/mountinfo", host_pid);
    return fopen(path, "re");
}

static int open_root(int host_pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/root", host_pid);
    return open(path, O_PATH | O_CLOEXEC);
}

Rootfs *rootfs_of_process(int host_pid) {
    g_autofree char *namespace_path = g_strdup_printf("/proc/%d/ns/mnt", host_pid);
    g_auto(Fd) root_fd = open_root(host_pid);
    struct stat root, namespace;
    if (root_fd < 0 || fstat(root_fd, &root) != 0 || stat(namespace_path, &namespace) != 0)
        return NULL;
    g_autofree char *key =
        g_strdup_printf("%ju:%ju:%ju", (uintmax_t) namespace.st_ino, (uintmax_t)root.st_dev, (uintmax_t)root.st_ino);
    if (!all_rootfs)
        all_rootfs = g_hash_table_new(g_str_hash, g_str_equal);
    Rootfs *rootfs = g_hash_table_lookup(all_rootfs, key);
    if (rootfs)
        return rootfs_ref(rootfs);

    FILE *mounts = open_mounts(host_pid);
    if (!mounts)
        return NULL;
    rootfs = g_rc_box_new(Rootfs);
    *rootfs = (Rootfs){g_steal_pointer(&key), g_steal_fd(&root_fd), mounts,
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_strfreev)};
    g_hash_table_insert(all_rootfs, rootfs->key, rootfs);
    return rootfs;
}

Rootfs *rootfs_ref(Rootfs *rootfs) {
    return g_rc_box_acquire(rootfs);
}

static void rootfs_clear(void *data) {
    Rootfs *rootfs = data;
    g_hash_table_remove(all_rootfs, rootfs->key);
    g_hash_table_unref(rootfs->users);
    fclose(rootfs->mounts);
    close(rootfs->root_fd);
    g_free(rootfs->key);
}

void rootfs_unref(Rootfs *rootfs) {
    g_rc_box_release_full(rootfs, rootfs_clear);
}

const char *rootfs_key(const Rootfs *rootfs) {
    return rootfs->key;
}

int rootfs_resolve(const Rootfs *rootfs, const char *path, struct stat *status) {
    return storage_resolve(rootfs->root_fd, path, status);
}

PathLookup rootfs_lookup(const Rootfs *rootfs, char *path) {
    return (PathLookup){rootfs->root_fd, .path = path};
}

static bool leads_to(const char *path, const struct stat *wanted) {
    struct stat found;
    g_auto(Fd) fd = storage_open(AT_FDCWD, path, O_PATH, &found);
    return fd >= 0 && file_is_same(wanted, &found);
}

char *rootfs_host_path(const Rootfs *rootfs, int fd) {
    struct stat wanted;
    g_autofree char *path = g_file_read_link(fd_path(fd).text, NULL);
    g_autoptr(FILE) own_mounts = open_mounts(getpid());
    if (!path || !own_mounts || !storage_stat(fd, "", &wanted))
        return NULL;
    if (leads_to(path, &wanted))
        return g_steal_pointer(&path);
    rewind(rootfs->mounts);
    g_auto(GStrv) candidates = mounts_translate(path, rootfs->mounts, own_mounts);
    for (char **candidate = candidates; *candidate; candidate++)
        if (leads_to(*candidate, &wanted))
            return g_strdup(*candidate);
    return NULL;
}

// At most the last `limit` bytes of a file; NULL if there are none.
static char *read_end(const Rootfs *rootfs, const char *path, size_t limit, size_t *size) {
    struct stat status;
    g_auto(Fd) path_fd = rootfs_resolve(rootfs, path, &status);
    g_auto(Fd) fd = path_fd >= 0 && file_is_regular_of(&status, ANY_OWNER) ? file_reopen(path_fd) : -1;
    if (fd < 0)
        return NULL;
    size_t wanted = MIN((size_t)status.st_size, limit);
    g_autofree char *bytes = g_malloc(wanted);
    ssize_t got = storage_read(fd, bytes, wanted, status.st_size - (off_t)wanted);
    *size = MAX(got, 0);
    return got > 0 ? g_steal_pointer(&bytes) : NULL;
}

static GStrv describe_user(const struct passwd *user) {
    return g_strdupv((char *[]){user->pw_name, user->pw_dir, NULL});
}

static GStrv find_user(const Rootfs *rootfs, uid_t uid) {
    size_t size = 0;
    g_autofree char *users = read_end(rootfs, "/etc/passwd", PASSWD_BYTES, &size);
    g_autoptr(FILE) file = users ? fmemopen(users, size, "r") : NULL;
    char text[PASSWD_LINE_BYTES];
    struct passwd entry = {0}, *user = NULL;
    while (file && fgetpwent_r(file, &entry, text, sizeof text, &user) == 0)
        if (user->pw_uid == uid)
            return describe_user(user);
    return getpwuid_r(uid, &entry, text, sizeof text, &user) == 0 && user ? describe_user(user) : NULL;
}

UserEntry rootfs_user(Rootfs *rootfs, uid_t uid) {
    if (!g_hash_table_contains(rootfs->users, GUINT_TO_POINTER(uid))) {
        unsigned misses = deadline_misses();
        g_auto(GStrv) found = find_user(rootfs, uid);
        if (deadline_misses() == misses)
            g_hash_table_insert(rootfs->users, GUINT_TO_POINTER(uid), g_steal_pointer(&found));
    }
    char **user = g_hash_table_lookup(rootfs->users, GUINT_TO_POINTER(uid));
    return user ? (UserEntry){user[0], user[1]} : (UserEntry){0};
}

// The last line of a zone file is the POSIX rule now in force. Taking that alone keeps a container's bytes away from
// GLib's zone file reader, which trusts its input.
static char *read_zone_rule(const Rootfs *rootfs, const char *path) {
    size_t size = 0;
    g_autofree char *end = read_end(rootfs, path, ZONE_RULE_BYTES, &size);
    const char *newline = size > 1 ? memrchr(end, '\n', size - 1) : NULL;
    return newline ? g_strndup(newline + 1, end + size - newline - 2) : NULL;
}

int64_t rootfs_zone_offset_us(const Rootfs *rootfs, const char *tz, int64_t at_us) {
    const char *name = !tz ? "/etc/localtime" : tz + (*tz == ':');
    g_autofree char *path = g_canonicalize_filename(name, "/usr/share/zoneinfo");
    g_autofree char *from_file = read_zone_rule(rootfs, path);
    const char *rule = from_file ? from_file : name;
    // GLib would open a rule that looks like a path. For the C library a zone that is not installed is UTC.
    if (!g_regex_match_simple("^([A-Za-z]{3,}|<[-+\\w]+>)[-+]?\\d[^./]*(,.*)?$", rule, 0, 0) || strstr(rule, ".."))
        return 0;
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(rule);
    if (!zone)
        return 0;
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, at_us / G_USEC_PER_SEC);
    return (int64_t)g_time_zone_get_offset(zone, interval) * G_USEC_PER_SEC;
}
