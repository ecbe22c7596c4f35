#include "agent/collect/ranks/file_writers.h"

#include "agent/parse/forks.h"
#include "common/each.h"
#include "common/source.h"

#define KEY_PREFIX "writers/"
// Pid, step, logical and physical device, time.
#define USE_TYPE "(iiiix)"

enum { MAX_USES = 1024, MAX_NAMES = 65536 };

// A process named a device.
typedef struct {
    int pid, step, logical, physical;
    int64_t wall_us;
} DeviceUse;

struct FileWriters {
    Spool *spool;
    char *id, *key;
    int pid;
    Forks *forks;
    GArray *uses; // DeviceUse
    bool has_fork;
    GHashTable *names; // pid -> Event.process
};

static bool add_use(FileWriters *writers, DeviceUse use) {
    EACH_IN_ARRAY (const DeviceUse, known, writers->uses)
        if (known->pid == use.pid && known->step == use.step && known->logical == use.logical &&
            known->physical == use.physical)
            return false;
    if (writers->uses->len >= MAX_USES)
        return false;
    g_array_append_val(writers->uses, use);
    writers->has_fork |= use.pid != writers->pid;
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = (Fd__Identity__Step)use.step;
    identity.logical_device = use.logical;
    Fd__Event event = FD__EVENT__INIT;
    event.pid = use.pid;
    event.device = use.physical;
    event.wall_us = use.wall_us;
    event.fact_case = FD__EVENT__FACT_IDENTITY;
    event.identity = &identity;
    forks_add_event(writers->forks, &event);
    return true;
}

static void note_use(FileWriters *writers, DeviceUse use) {
    if (!add_use(writers, use) || !writers->has_fork)
        return;
    GVariantBuilder uses;
    g_variant_builder_init(&uses, G_VARIANT_TYPE("a" USE_TYPE));
    EACH_IN_ARRAY (const DeviceUse, each, writers->uses)
        g_variant_builder_add(&uses, USE_TYPE, each->pid, each->step, each->logical, each->physical, each->wall_us);
    spool_set_bookmark(writers->spool, writers->key, g_variant_builder_end(&uses));
}

FileWriters *file_writers_new(Spool *spool, const char *id, int pid) {
    FileWriters *writers = g_new(FileWriters, 1);
    *writers = (FileWriters){
        .spool = spool,
        .id = g_strdup(id),
        .key = g_strconcat(KEY_PREFIX, id, NULL),
        .pid = pid,
        .forks = forks_new(pid),
        .uses = g_array_new(FALSE, FALSE, sizeof(DeviceUse)),
        .names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    g_autoptr(GVariant) saved = spool_bookmark(spool, writers->key, "a" USE_TYPE);
    for (size_t i = 0; saved && i < g_variant_n_children(saved); i++) {
        DeviceUse use = {0};
        g_variant_get_child(saved, i, USE_TYPE, &use.pid, &use.step, &use.logical, &use.physical, &use.wall_us);
        add_use(writers, use);
    }
    return writers;
}

void file_writers_free(FileWriters *writers) {
    g_hash_table_unref(writers->names);
    g_array_unref(writers->uses);
    forks_free(writers->forks);
    g_free(writers->key);
    g_free(writers->id);
    g_free(writers);
}

void file_writers_forget(const FileWriters *writers) {
    if (writers->has_fork)
        spool_set_bookmark(writers->spool, writers->key, NULL);
}

void file_writers_add_device_log(FileWriters *writers, const char *path) {
    forks_add_device_log(writers->forks, path);
}

int file_writers_pid(FileWriters *writers, const Fd__Event *event) {
    if (event->fact_case != FD__EVENT__FACT_GAP && g_str_equal(event->source, SOURCE_DEVICE_PLOG))
        return forks_device_log_pid(writers->forks, event);
    if (event->pid <= 0 || !g_str_equal(event->source, SOURCE_PLOG))
        return writers->pid;
    if (event->fact_case == FD__EVENT__FACT_IDENTITY)
        note_use(writers, (DeviceUse){event->pid, event->identity->step, event->identity->logical_device, event->device,
                                      event->wall_us});
    else if (event->fact_case == FD__EVENT__FACT_FAULT && event->fault->logical_device >= 0)
        note_use(writers,
                 (DeviceUse){event->pid, FD__IDENTITY__STEP__DEVICE, event->fault->logical_device, -1, event->wall_us});
    return event->pid;
}

void file_writers_name(FileWriters *writers, int pid, const char *id) {
    if (g_hash_table_size(writers->names) >= MAX_NAMES)
        g_hash_table_remove_all(writers->names);
    if (g_strcmp0(g_hash_table_lookup(writers->names, GINT_TO_POINTER(pid)), id) != 0)
        g_hash_table_insert(writers->names, GINT_TO_POINTER(pid), g_strdup(id));
}

char *file_writers_id(const FileWriters *writers, int pid, const Fd__Event *event) {
    if (pid < 0)
        return g_strdup_printf("%x-in-%s", g_str_hash(event->file), writers->id);
    return g_strdup(g_hash_table_lookup(writers->names, GINT_TO_POINTER(pid)))
               ?: g_strdup_printf("%d-in-%s", pid, writers->id);
}
