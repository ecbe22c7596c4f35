#include "agent/collect/ranks/rank_record.h"

#include <string.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/files.h"

#define KEY_PREFIX "rank/"
// Boot id, host pid, start ticks, pid, uid, start time, container id, job, zone offset, shown paths, host paths.
#define RECORD_TYPE "(sitiuxssxaayaay)"
// Launch, file owner, whether the exit was reported, environment. Under a key of its own, which the first release did
// not write.
#define TIES_PREFIX "ties/"
#define TIES_TYPE "(ssbaay)"

enum { ID_HASH_DIGITS = 12 };

void rank_record_read_zone(RankRecord *record, const Process *process) {
    record->zone_offset_us =
        view_zone_offset_us(process->view, g_environ_getenv(process->environment, "TZ"), process->start_us);
}

char *rank_record_id(const Process *process) {
    g_autofree char *identity = process_identity(process);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return g_strdup_printf("%d-%.*s", process->pid, ID_HASH_DIGITS, hash);
}

RankRecord *rank_record_new(const Process *process, const char *node, const char *launch) {
    RankRecord *record = g_new0(RankRecord, 1);
    record->id = rank_record_id(process);
    record->launch = g_strdup(launch);
    record->file_owner = g_strdup("");
    record->job = environment_job(process->environment, node);
    rank_record_read_zone(record, process);
    for (Place place = 0; place < PLACE_COUNT; place++) {
        record->shown_paths[place] = g_strdup(process->paths[place] ? process->paths[place] : "");
        record->host_paths[place] = g_strdup("");
    }
    return record;
}

void rank_record_free(RankRecord *record) {
    for (Place place = 0; place < PLACE_COUNT; place++) {
        g_free(record->shown_paths[place]);
        g_free(record->host_paths[place]);
    }
    g_free(record->id);
    g_free(record->job);
    g_free(record->launch);
    g_free(record->file_owner);
    g_free(record);
}

static void find_host_path(RankRecord *record, const Process *process, Place place) {
    // A stand-in has the host paths for its own.
    if (process->paths[place] && !g_str_equal(process->paths[place], record->shown_paths[place]) &&
        !g_str_equal(process->paths[place], record->host_paths[place])) {
        *record->host_paths[place] = '\0';
        g_free(record->shown_paths[place]);
        record->shown_paths[place] = g_strdup(process->paths[place]);
    }
    if (*record->host_paths[place] || !process->paths[place])
        return;
    g_auto(Fd) fd = view_resolve(process->view, process->paths[place], NULL);
    char *path = fd >= 0 ? view_host_path(process->view, fd) : NULL;
    if (!path)
        return;
    g_free(record->host_paths[place]);
    record->host_paths[place] = path;
}

void rank_record_save(RankRecord *record, const Process *process, Spool *spool) {
    for (Place place = 0; place < PLACE_COUNT; place++)
        find_host_path(record, process, place);
    g_autofree char *key = g_strconcat(KEY_PREFIX, record->id, NULL);
    GVariant *shown = g_variant_new_bytestring_array((const char **)record->shown_paths, PLACE_COUNT);
    GVariant *host = g_variant_new_bytestring_array((const char **)record->host_paths, PLACE_COUNT);
    spool_set_bookmark(spool, key,
                       g_variant_new("(sitiuxssx@aay@aay)", process_boot_id(), process->host_pid,
                                     process->stat.start_ticks, process->pid, process->uid, process->start_us,
                                     process->container_id ? process->container_id : "", record->job,
                                     record->zone_offset_us, shown, host));
    g_autofree char *ties_key = g_strconcat(TIES_PREFIX, record->id, NULL);
    spool_set_bookmark(
        spool, ties_key,
        g_variant_new("(ssb^aay)", record->launch, record->file_owner, record->exit_reported, process->environment));
}

void rank_record_delete(const RankRecord *record, Spool *spool) {
    g_autofree char *key = g_strconcat(KEY_PREFIX, record->id, NULL);
    g_autofree char *ties_key = g_strconcat(TIES_PREFIX, record->id, NULL);
    spool_set_bookmark(spool, key, NULL);
    spool_set_bookmark(spool, ties_key, NULL);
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
    for (Place place = 0; place < PLACE_COUNT; place++)
        to[place] = g_strdup(*from ? *from++ : "");
}

static void load_ties(RankRecord *record, Process *stand_in, const Spool *spool) {
    g_autofree char *key = g_strconcat(TIES_PREFIX, record->id, NULL);
    g_autoptr(GVariant) ties =
        spool_bookmark(spool, key, TIES_TYPE) ?: g_variant_ref_sink(g_variant_new(TIES_TYPE, "", "", FALSE, NULL));
    gboolean exit_reported = FALSE;
    g_variant_get(ties, "(ssb^aay)", &record->launch, &record->file_owner, &exit_reported, &stand_in->environment);
    record->exit_reported = exit_reported;
}

RankRecord *rank_record_load(const Spool *spool, const char *key, Process **process) {
    g_autoptr(GVariant) saved = spool_bookmark(spool, key, RECORD_TYPE);
    View *view = saved ? view_of_process(getpid()) : NULL;
    if (!view)
        return NULL;
    RankRecord *record = g_new(RankRecord, 1);
    Process *stand_in = *process = process_new(0);
    const char *boot = NULL, *container_id = NULL;
    g_auto(GStrv) shown = NULL;
    g_auto(GStrv) host = NULL;
    g_variant_get(saved, "(&sitiux&ssx^aay^aay)", &boot, &stand_in->host_pid, &stand_in->stat.start_ticks,
                  &stand_in->pid, &stand_in->uid, &stand_in->start_us, &container_id, &record->job,
                  &record->zone_offset_us, &shown, &host);
    record->id = g_strdup(key + strlen(KEY_PREFIX));
    load_ties(record, stand_in, spool);
    copy_paths(record->shown_paths, shown);
    copy_paths(record->host_paths, host);

    stand_in->view = view;
    stand_in->container_id = *container_id ? g_strdup(container_id) : NULL;
    if (!g_str_equal(boot, process_boot_id()))
        stand_in->stat.start_ticks = 0;
    for (Place place = 0; place < PLACE_COUNT; place++)
        stand_in->paths[place] = *record->host_paths[place] ? g_strdup(record->host_paths[place]) : NULL;
    return record;
}
