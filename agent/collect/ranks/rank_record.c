#include "agent/collect/ranks/rank_record.h"

#include <string.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/files.h"

#define KEY_PREFIX "rank/"
// Boot id, host pid, start ticks, pid, uid, start time, container id, job, zone offset, shown paths, host paths.
#define RECORD_TYPE "(sitiuxssxaayaay)"
// Launch, file owner, whether the exit was reported, environment. Under a key of its own, which a spool may
// lack.
#define EXTRA_PREFIX "ties/"
#define EXTRA_TYPE "(ssbaay)"

void rank_record_read_zone(RankRecord *record, const HostProcess *process) {
    record->zone_offset_us =
        rootfs_zone_offset_us(process->rootfs, g_environ_getenv(process->environment, "TZ"), process->start_us);
}

char *rank_record_id(const HostProcess *process) {
    g_autofree char *identity = process_identity(process), *digest = identity_digest(identity);
    return g_strdup_printf("%d-%s", process->pid, digest);
}

RankRecord *rank_record_new(const HostProcess *process, const char *node, const char *launch) {
    RankRecord *record = g_new0(RankRecord, 1);
    record->id = rank_record_id(process);
    record->launch = g_strdup(launch);
    record->file_owner = g_strdup("");
    record->job = environment_job(process->environment, node);
    rank_record_read_zone(record, process);
    for (PathKind kind = 0; kind < PATH_KINDS; kind++) {
        record->shown_paths[kind] = g_strdup(process->paths[kind] ? process->paths[kind] : "");
        record->host_paths[kind] = g_strdup("");
    }
    return record;
}

void rank_record_free(RankRecord *record) {
    for (PathKind kind = 0; kind < PATH_KINDS; kind++) {
        g_free(record->shown_paths[kind]);
        g_free(record->host_paths[kind]);
    }
    g_free(record->id);
    g_free(record->job);
    g_free(record->launch);
    g_free(record->file_owner);
    g_free(record);
}

static void find_host_path(RankRecord *record, const HostProcess *process, PathKind kind) {
    // A placeholder has the host paths for its own.
    if (process->paths[kind] && !g_str_equal(process->paths[kind], record->shown_paths[kind]) &&
        !g_str_equal(process->paths[kind], record->host_paths[kind])) {
        *record->host_paths[kind] = '\0';
        g_free(record->shown_paths[kind]);
        record->shown_paths[kind] = g_strdup(process->paths[kind]);
    }
    if (*record->host_paths[kind] || !process->paths[kind])
        return;
    g_auto(Fd) fd = rootfs_resolve(process->rootfs, process->paths[kind], NULL);
    char *path = fd >= 0 ? rootfs_host_path(process->rootfs, fd) : NULL;
    if (!path)
        return;
    g_free(record->host_paths[kind]);
    record->host_paths[kind] = path;
}

void rank_record_save(RankRecord *record, const HostProcess *process, Spool *spool) {
    for (PathKind kind = 0; kind < PATH_KINDS; kind++)
        find_host_path(record, process, kind);
    g_autofree char *key = g_strconcat(KEY_PREFIX, record->id, NULL);
    GVariant *shown = g_variant_new_bytestring_array((const char **)record->shown_paths, PATH_KINDS);
    GVariant *host = g_variant_new_bytestring_array((const char **)record->host_paths, PATH_KINDS);
    spool_set_bookmark(spool, key,
                       g_variant_new("(sitiuxssx@aay@aay)", process_boot_id(), process->host_pid,
                                     process->stat.start_ticks, process->pid, process->uid, process->start_us,
                                     process->container_id ? process->container_id : "", record->job,
                                     record->zone_offset_us, shown, host));
    g_autofree char *extra_key = g_strconcat(EXTRA_PREFIX, record->id, NULL);
    spool_set_bookmark(
        spool, extra_key,
        g_variant_new("(ssb^aay)", record->launch, record->file_owner, record->exit_reported, process->environment));
}

void rank_record_delete(const RankRecord *record, Spool *spool) {
    g_autofree char *key = g_strconcat(KEY_PREFIX, record->id, NULL);
    g_autofree char *extra_key = g_strconcat(EXTRA_PREFIX, record->id, NULL);
    spool_set_bookmark(spool, key, NULL);
    spool_set_bookmark(spool, extra_key, NULL);
}

bool rank_record_exists(const Spool *spool, const char *id) {
    g_autofree char *key = g_strconcat(KEY_PREFIX, id, NULL);
    g_autoptr(GVariant) saved = spool_bookmark(spool, key, RECORD_TYPE);
    return saved != NULL;
}

GStrv rank_record_keys(const Spool *spool) {
    return spool_bookmark_keys(spool, KEY_PREFIX);
}

static void copy_paths(char **to, GStrv from) {
    for (PathKind kind = 0; kind < PATH_KINDS; kind++)
        to[kind] = g_strdup(*from ? *from++ : "");
}

static void load_extra(RankRecord *record, HostProcess *placeholder, const Spool *spool) {
    g_autofree char *key = g_strconcat(EXTRA_PREFIX, record->id, NULL);
    g_autoptr(GVariant) extra =
        spool_bookmark(spool, key, EXTRA_TYPE) ?: g_variant_ref_sink(g_variant_new(EXTRA_TYPE, "", "", FALSE, NULL));
    gboolean exit_reported = FALSE;
    g_variant_get(extra, "(ssb^aay)", &record->launch, &record->file_owner, &exit_reported, &placeholder->environment);
    record->exit_reported = exit_reported;
}

RankRecord *rank_record_load(const Spool *spool, const char *key, HostProcess **process) {
    g_autoptr(GVariant) saved = spool_bookmark(spool, key, RECORD_TYPE);
    Rootfs *rootfs = saved ? rootfs_of_process(getpid()) : NULL;
    if (!rootfs)
        return NULL;
    RankRecord *record = g_new(RankRecord, 1);
    HostProcess *placeholder = *process = process_new(0);
    const char *boot = NULL, *container_id = NULL;
    g_auto(GStrv) shown = NULL;
    g_auto(GStrv) host = NULL;
    g_variant_get(saved, "(&sitiux&ssx^aay^aay)", &boot, &placeholder->host_pid, &placeholder->stat.start_ticks,
                  &placeholder->pid, &placeholder->uid, &placeholder->start_us, &container_id, &record->job,
                  &record->zone_offset_us, &shown, &host);
    record->id = g_strdup(key + strlen(KEY_PREFIX));
    load_extra(record, placeholder, spool);
    copy_paths(record->shown_paths, shown);
    copy_paths(record->host_paths, host);

    placeholder->rootfs = rootfs;
    placeholder->container_id = *container_id ? g_strdup(container_id) : NULL;
    if (!g_str_equal(boot, process_boot_id()))
        placeholder->stat.start_ticks = 0;
    for (PathKind kind = 0; kind < PATH_KINDS; kind++)
        placeholder->paths[kind] = *record->host_paths[kind] ? g_strdup(record->host_paths[kind]) : NULL;
    return record;
}
