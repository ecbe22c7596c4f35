#include "agent/collect/logs/shared_storage.h"

#include <linux/magic.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/storage.h"

// The headers of Linux 4.19 name only the first.
static const unsigned long shared_types[] = {
    NFS_SUPER_MAGIC,
    0x00c36400, // Ceph
    0x65735546, // FUSE
    0xff534d42, // CIFS
    0xfe534d42, // SMB2
    0x0bd00bd0, // Lustre
    0x47504653, // GPFS
    0x19830326, // BeeGFS
};

typedef struct {
    bool wrote_here;
    bool pid_is_shared;     // with a process on another node
    GHashTable *live_files; // folder -> the name of the file with this pid that is still being written there
} ObservedWrites;

struct SharedStorage {
    bool reports_writes;
    GHashTable *writes; // HostProcess -> ObservedWrites
};

bool file_system_is_shared(int fd) {
    unsigned long type = storage_type(fd);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_types); i++)
        if (type == shared_types[i])
            return true;
    return false;
}

static void writes_free(void *writes) {
    g_hash_table_unref(((ObservedWrites *)writes)->live_files);
    g_free(writes);
}

SharedStorage *shared_storage_new(void) {
    SharedStorage *storage = g_new0(SharedStorage, 1);
    storage->writes = g_hash_table_new_full(NULL, NULL, NULL, writes_free);
    return storage;
}

void shared_storage_free(SharedStorage *storage) {
    g_hash_table_unref(storage->writes);
    g_free(storage);
}

void shared_storage_forget(SharedStorage *storage, const HostProcess *process) {
    g_hash_table_remove(storage->writes, process);
}

static ObservedWrites *writes_of(SharedStorage *storage, const HostProcess *process) {
    ObservedWrites *writes = g_hash_table_lookup(storage->writes, process);
    if (writes)
        return writes;
    writes = g_new0(ObservedWrites, 1);
    writes->live_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(storage->writes, (void *)process, writes);
    return writes;
}

// CANN makes a file read-only before it begins the next, so two writable files in a folder have two writers.
static void look_for_second_writer(ObservedWrites *writes, const LogFile *file, const struct stat *status) {
    if (!(status->st_mode & S_IWUSR))
        return;
    const char *other_name = g_hash_table_lookup(writes->live_files, file->folder);
    struct stat other;
    if (other_name && !g_str_equal(other_name, file->name) && storage_stat(file->folder_fd, other_name, &other) &&
        (other.st_mode & S_IWUSR))
        writes->pid_is_shared = true;
    g_hash_table_replace(writes->live_files, g_strdup(file->folder), g_strdup(file->name));
}

// False for a process such as a login shell, whose root is only the default one in a shared home folder.
static bool is_part_of_a_job(const HostProcess *process) {
    g_autofree char *job = environment_job(process->environment, "");
    g_autofree char *chosen_root = environment_plog_root(process->environment, NULL);
    return *job || chosen_root;
}

WriterNode shared_storage_find_writer(SharedStorage *storage, const HostProcess *process, const LogFile *file,
                                      const struct stat *status) {
    ObservedWrites *writes = writes_of(storage, process);
    look_for_second_writer(writes, file, status);
    if (file->written_here) {
        bool known = writes->wrote_here;
        storage->reports_writes = writes->wrote_here = true;
        return known ? WRITER_LOCAL : WRITER_PROVED_LOCAL;
    }
    if (!writes->wrote_here && (storage->reports_writes || !is_part_of_a_job(process)))
        return WRITER_REMOTE;
    return writes->pid_is_shared ? WRITER_UNCERTAIN : WRITER_LOCAL;
}
