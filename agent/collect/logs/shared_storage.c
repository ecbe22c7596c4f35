#include "agent/collect/logs/shared_storage.h"

#include <linux/magic.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/storage.h"

enum { LUSTRE_MAGIC = 0x0bd00bd0, GPFS_MAGIC = 0x47504653, BEEGFS_MAGIC = 0x19830326 };

static const unsigned long shared_types[] = {
    NFS_SUPER_MAGIC,  CEPH_SUPER_MAGIC, FUSE_SUPER_MAGIC, CIFS_SUPER_MAGIC,
    SMB2_SUPER_MAGIC, LUSTRE_MAGIC,     GPFS_MAGIC,       BEEGFS_MAGIC,
};

typedef struct {
    bool wrote_here;
    bool has_namesake;      // on another node
    GHashTable *live_files; // folder -> the name of the file with this pid that is still being written there
} Evidence;

struct SharedStorage {
    bool reports_writes;
    GHashTable *evidence; // Process -> Evidence
};

bool file_system_is_shared(int fd) {
    unsigned long type = storage_type(fd);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_types); i++)
        if (type == shared_types[i])
            return true;
    return false;
}

static void evidence_free(void *evidence) {
    g_hash_table_unref(((Evidence *)evidence)->live_files);
    g_free(evidence);
}

SharedStorage *shared_storage_new(void) {
    SharedStorage *storage = g_new0(SharedStorage, 1);
    storage->evidence = g_hash_table_new_full(NULL, NULL, NULL, evidence_free);
    return storage;
}

void shared_storage_free(SharedStorage *storage) {
    g_hash_table_unref(storage->evidence);
    g_free(storage);
}

void shared_storage_forget(SharedStorage *storage, const Process *process) {
    g_hash_table_remove(storage->evidence, process);
}

static Evidence *evidence_on(SharedStorage *storage, const Process *process) {
    Evidence *evidence = g_hash_table_lookup(storage->evidence, process);
    if (evidence)
        return evidence;
    evidence = g_new0(Evidence, 1);
    evidence->live_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(storage->evidence, (void *)process, evidence);
    return evidence;
}

// CANN makes a file read-only before it begins the next, so two writable files in a folder have two writers.
static void look_for_namesake(Evidence *evidence, const LogFile *file, const struct stat *status) {
    if (!(status->st_mode & S_IWUSR))
        return;
    const char *other_name = g_hash_table_lookup(evidence->live_files, file->folder);
    struct stat other;
    if (other_name && !g_str_equal(other_name, file->name) && storage_stat(file->folder_fd, other_name, &other) &&
        (other.st_mode & S_IWUSR))
        evidence->has_namesake = true;
    g_hash_table_replace(evidence->live_files, g_strdup(file->folder), g_strdup(file->name));
}

// As opposed to a login shell whose home folder is shared.
static bool is_part_of_a_job(const Process *process) {
    g_autofree char *job = environment_job(process->environment, "");
    g_autofree char *chosen_root = environment_plog_root(process->environment, NULL);
    return *job || chosen_root;
}

Writer shared_storage_judge(SharedStorage *storage, const Process *process, const LogFile *file,
                            const struct stat *status) {
    Evidence *evidence = evidence_on(storage, process);
    look_for_namesake(evidence, file, status);
    if (file->written_here) {
        bool known = evidence->wrote_here;
        storage->reports_writes = evidence->wrote_here = true;
        return known ? WRITER_LOCAL : WRITER_PROVED_LOCAL;
    }
    if (!evidence->wrote_here && (storage->reports_writes || !is_part_of_a_job(process)))
        return WRITER_REMOTE;
    return evidence->has_namesake ? WRITER_UNCERTAIN : WRITER_LOCAL;
}
