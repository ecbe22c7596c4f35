#include "agent/collect/ranks/rank.h"

#include <string.h>
#include <sys/wait.h>

#include "agent/collect/process/containers.h"
#include "agent/collect/process/environment.h"
#include "agent/collect/process/ray.h"
#include "agent/collect/ranks/file_writers.h"
#include "agent/collect/ranks/launches.h"
#include "agent/parse/fold.h"
#include "agent/uplink/gap.h"
#include "common/each.h"
#include "common/log.h"
#include "common/regex.h"
#include "common/source.h"
#include "common/text.h"

#define KEY_PREFIX "file/"

enum { MAX_FILES = 2048, NAME_BYTES = 253 };

struct TrackedRank {
    HostProcess *process;
    RankRecord *record;
    RankContext context;
    FileWriters *writers;
    GHashTable *files; // path as the process sees it -> Tail
    WriterCaps *caps;
    bool has_logs, has_named_device;
    bool skips_files;
};

TrackedRank *rank_new(HostProcess *process, RankRecord *record, const RankContext *context) {
    TrackedRank *rank = g_new(TrackedRank, 1);
    *rank = (TrackedRank){
        .process = process_ref(process),
        .record = record,
        .context = *context,
        .writers = file_writers_new(context->spool, record->id, process->pid),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tail_free),
        .caps = writer_caps_new(),
    };
    return rank;
}

void rank_free(TrackedRank *rank) {
    g_hash_table_unref(rank->files);
    writer_caps_free(rank->caps);
    file_writers_free(rank->writers);
    rank_record_free(rank->record);
    process_unref(rank->process);
    g_free(rank);
}

HostProcess *rank_process(const TrackedRank *rank) {
    return rank->process;
}

const RankRecord *rank_record(const TrackedRank *rank) {
    return rank->record;
}

LogOrigin rank_origin(const TrackedRank *rank) {
    return (LogOrigin){
        .job = rank->record->job,
        .process = rank->record->id,
        .pid = rank->process->pid,
        .device = -1,
        .zone_offset_us = rank->record->zone_offset_us,
    };
}

LogOrigin rank_shared_origin(const TrackedRank *rank) {
    LogOrigin origin = rank_origin(rank);
    origin.job = *rank->record->launch ? rank->record->launch : origin.job;
    return origin;
}

static Fd__Event event_at(const TrackedRank *rank, int64_t time_us) {
    LogOrigin origin = rank_origin(rank);
    return log_origin_event(&origin, time_us + origin.zone_offset_us);
}

static void variable_free(void *variable) {
    g_free(((Fd__Variable *)variable)->name);
    g_free(variable);
}

static GPtrArray *shared_variables(GStrv environment) {
    GPtrArray *variables = g_ptr_array_new_with_free_func(variable_free);
    for (; *environment; environment++) {
        Fd__Variable variable = FD__VARIABLE__INIT;
        variable.name = g_utf8_make_valid(*environment, -1);
        variable.value = strchr(variable.name, '=');
        *variable.value++ = '\0';
        if (environment_is_shared(variable.name))
            g_ptr_array_add(variables, g_memdup2(&variable, sizeof variable));
        else
            g_free(variable.name);
    }
    return variables;
}

// What people call the job. `pod` may be NULL.
static char *job_name_of(const HostProcess *process, const char *pod) {
    // Training operators name a pod JOB-ROLE-INDEX.
    static Regex suffix = {.source = "(?<role>-(master|worker|chief|scheduler|launcher)-[0-9]+)$"};
    const char *given = environment_job_name(process->environment);
    const char *ray_job = environment_ray_job(process->environment);
    if (given)
        return g_strdup(given);
    if (ray_job)
        return g_strconcat("ray-", ray_job, NULL);
    g_autoptr(RegexMatch) match = regex_find(&suffix, span_of(pod));
    return g_strndup(pod ?: "", span_of(pod).len - regex_group(match, "role").len);
}

void rank_announce(TrackedRank *rank, int world_rank) {
    HostProcess *process = rank->process;
    g_autofree char *network = *rank->record->launch ? launch_network(process) : g_strdup("");
    g_autoptr(GPtrArray) variables = shared_variables(process->environment);
    g_autofree char *log_root = g_utf8_make_valid(rank->record->shown_paths[PATH_PLOG], -1);
    g_auto(Pod) pod = container_pod(rank->context.host_log_dir, process->container_id);
    g_autofree char *name = job_name_of(process, pod.name);
    const char *owner = pod.namespace ?: rootfs_user(process->rootfs, process->uid).name;
    Fd__ProcessStart start = FD__PROCESS_START__INIT;
    start.host_pid = process->host_pid;
    start.uid = process->uid;
    start.has_in_pod = start.in_pod = pod.namespace != NULL;
    start.has_boot = true;
    start.boot = process_boot_hash();
    start.log_root = log_root;
    start.world_rank = world_rank;
    g_autofree char *valid_name = start.job_name = text_clean(span_of(name), NAME_BYTES);
    g_autofree char *valid_owner = start.owner = text_clean(span_of(owner), NAME_BYTES);
    start.has_is_worker = start.is_worker = process_worker(process) == process;
    start.launch = rank->record->launch;
    start.network = network;
    start.n_environment = variables->len;
    start.environment = (Fd__Variable **)variables->pdata;
    start.logs_to_stdout = environment_logs_to_stdout(process->environment);

    emit_fact(spool_sink(rank->context.spool), event_at(rank, process->start_us), &start.base);
    rank_record_save(rank->record, process, rank->context.spool);
    log_debug("process %d of job '%s' logs to %s", process->host_pid, rank->record->job, log_root);
}

void rank_join_job(TrackedRank *rank, const TrackedRank *other) {
    g_free(rank->record->job);
    rank->record->job = g_strdup(rank_shared_origin(other).job);
    *rank->record->launch = '\0';
}

void rank_save(TrackedRank *rank) {
    rank_record_save(rank->record, rank->process, rank->context.spool);
}

void rank_update(TrackedRank *rank) {
    rank_record_read_zone(rank->record, rank->process);
    rank_save(rank);
}

static char *file_key(const TrackedRank *rank, const char *path) {
    return g_strconcat(KEY_PREFIX, rank->record->id, ":", path, NULL);
}

void rank_sweep_bookmarks(Spool *spool) {
    g_auto(GStrv) keys = spool_bookmark_keys(spool, KEY_PREFIX);
    for (char **key = keys; *key; key++) {
        g_autofree char *id = g_strdelimit(g_strdup(*key + strlen(KEY_PREFIX)), ":", '\0');
        if (!rank_record_exists(spool, id))
            spool_set_bookmark(spool, *key, NULL);
    }
}

static void report_gap(const TrackedRank *rank, const char *path, const char *reason) {
    LogOrigin origin = rank_origin(rank);
    origin.file = path;
    gap_report(spool_sink(rank->context.spool), &origin, reason);
}

void rank_report_no_logs(const TrackedRank *rank) {
    g_autofree char *name = g_utf8_make_valid(rank->process->stat.name, -1);
    g_autofree char *reason =
        g_strdup_printf("has no CANN log of process %d (%s), and none was found elsewhere; if the "
                        "program sets ASCEND_PROCESS_LOG_PATH itself, export that before the launch",
                        rank->process->host_pid, name);
    report_gap(rank, rank->process->paths[PATH_PLOG] ?: "the log root", reason);
}

static void note_fork(TrackedRank *fork, const TrackedRank *owner) {
    fork->has_logs = true;
    if (g_str_equal(fork->record->file_owner, owner->record->id))
        return;
    g_free(fork->record->file_owner);
    fork->record->file_owner = g_strdup(owner->record->id);
    rank_save(fork);
}

// A line with an unknown pid goes to a process of its own, so that this rank's device is not blamed for it.
static void emit_for_writer(const Fd__Event *event, void *user) {
    TrackedRank *owner = user, *writer = owner;
    Fd__Event attributed = *event;
    g_autofree char *id = NULL;
    attributed.pid = file_writers_pid(owner->writers, event);
    if (attributed.pid != owner->process->pid) {
        writer = owner->context.find_fork(owner->process, attributed.pid, owner->context.user);
        if (writer) {
            note_fork(writer, owner);
            file_writers_name(owner->writers, attributed.pid, writer->record->id);
        }
        attributed.process = id = file_writers_id(owner->writers, attributed.pid, event);
        attributed.job = EVENT_STRING(writer ? writer->record->job : rank_shared_origin(owner).job);
    }
    if (writer)
        writer->has_named_device |= event->fact_case == FD__EVENT__FACT_IDENTITY;
    event_emit(spool_sink(owner->context.spool), &attributed);
}

void rank_take_file(TrackedRank *rank, const OwnedFile *owned) {
    const LogFile *file = owned->file;
    if (!rank->has_logs) // its log root may have changed
        rank_save(rank);
    rank->has_logs = true;
    g_autofree char *path = g_build_filename(rank->record->shown_paths[owned->kind], file->folder, file->name, NULL);
    if (g_hash_table_contains(rank->files, path))
        return;
    g_autofree char *key = file_key(rank, path);
    g_autoptr(GVariant) known = spool_bookmark(rank->context.spool, key, LOG_POSITION_TYPE);
    const char *refusal = known ? NULL : owned->ambiguity;
    if (g_hash_table_size(rank->files) >= MAX_FILES)
        refusal = "is not read, because its process has too many log files";
    else if (tails_count_owned(rank->context.tails, rank->process->uid) >= MAX_FILES_OF_USER)
        refusal = "is not read, because its user has too many log files";
    if (refusal) {
        if (!rank->skips_files)
            report_gap(rank, path, refusal);
        rank->skips_files = true;
        return;
    }
    if (!*rank->record->host_paths[owned->kind])
        rank_save(rank);
    if (g_str_equal(file->source, SOURCE_DEVICE_PLOG))
        file_writers_add_device_log(rank->writers, path);
    LogReaderSpec spec = {file->folder_fd,         file->name, rank->process->uid, rank_origin(rank),
                          {emit_for_writer, rank}, 0};
    spec.origin.source = file->source;
    spec.origin.file = path;
    spec.origin.caps = rank->caps;
    Tail *tail = tail_new(rank->context.tails, key, &spec);
    g_hash_table_insert(rank->files, g_steal_pointer(&path), tail);
}

static gboolean finish_file(void *path, void *tail, void *only_if_gone) {
    if (only_if_gone && !log_reader_is_gone(tail_reader(tail)))
        return FALSE;
    tail_finish(tail);
    g_free(path);
    return TRUE;
}

void rank_prune(TrackedRank *rank) {
    g_hash_table_foreach_steal(rank->files, finish_file, GINT_TO_POINTER(TRUE));
}

void rank_drop_files(TrackedRank *rank) {
    g_hash_table_foreach_steal(rank->files, finish_file, NULL);
}

void rank_report_missing(TrackedRank *rank) {
    g_autofree char *prefix = file_key(rank, "");
    g_auto(GStrv) keys = spool_bookmark_keys(rank->context.spool, prefix);
    for (char **key = keys; *key; key++) {
        const char *path = *key + strlen(prefix);
        if (g_hash_table_contains(rank->files, path))
            continue;
        g_autoptr(GVariant) position = spool_bookmark(rank->context.spool, *key, LOG_POSITION_TYPE);
        if (!position || !log_position_is_complete(position))
            report_gap(rank, path, "vanished while the agent was down");
        spool_set_bookmark(rank->context.spool, *key, NULL);
    }
}

bool rank_has_logs(const TrackedRank *rank) {
    return rank->has_logs;
}

bool rank_has_named_device(const TrackedRank *rank) {
    return rank->has_named_device;
}

void rank_flush(const TrackedRank *rank) {
    EACH_VALUE (const Tail, tail, rank->files) {
        GVariant *position = log_reader_flush(tail_reader(tail));
        g_clear_pointer(&position, g_variant_unref);
    }
}

bool rank_is_drained(const TrackedRank *rank) {
    bool drained = true;
    EACH_VALUE (Tail, tail, rank->files)
        drained &= tail_is_drained(tail);
    return drained;
}

bool rank_is_stalled(const TrackedRank *rank) {
    EACH_VALUE (const Tail, tail, rank->files)
        if (stall_is_lasting(log_reader_stall(tail_reader(tail))))
            return true;
    return false;
}

void rank_report_exit(TrackedRank *rank) {
    if (rank->record->exit_reported)
        return;
    rank->record->exit_reported = true;
    int status = ray_ended_worker(rank->process) ? -1 : rank->process->wait_status;
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.status = status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    exit.signal = status >= 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    emit_fact(spool_sink(rank->context.spool), event_at(rank, rank->process->exit_us), &exit.base);
    rank_save(rank);
}

void rank_finish(TrackedRank *rank) {
    rank_report_missing(rank);
    rank_drop_files(rank);
    rank_report_exit(rank);
    file_writers_forget(rank->writers);
    rank_record_delete(rank->record, rank->context.spool);
}
