#include "fdctl/offline/server_clues.h"

#include <xxhash.h>

#include "common/each.h"
#include "common/plog_path.h"
#include "common/settings.h"
#include "common/walltime.h"

static void add_key(Pool *pool, ServerClues *clues, const char *key) {
    const char *kept = pool_string(pool, key);
    if (*kept && !g_ptr_array_find(clues->keys, kept, NULL))
        g_ptr_array_add(clues->keys, (void *)kept);
}

static void add_membership(Pool *pool, ServerClues *clues, int rank, const char *comm) {
    if (clues->process && rank >= 0 && *comm)
        add_key(pool, clues, pool_printf(pool, "%s is rank %d in %s", clues->process, rank, comm));
}

// A debug log has no identity, but a rank that gives up says where it waited.
static void read_wait(Pool *pool, ServerClues *clues, const Fd__Wait *wait) {
    add_membership(pool, clues, wait->rank, wait->comm);
    if (wait->origin && wait->kind != FD__WAIT__KIND__PROBE) {
        add_key(pool, clues, wait->origin->server);
        add_key(pool, clues, wait->origin->address);
    }
}

static void read_identity(Pool *pool, ServerClues *clues, const Fd__Identity *identity) {
    if (!clues->server_id && *identity->server)
        clues->server_id = pool_string(pool, identity->server);
    add_key(pool, clues, identity->server);
    add_key(pool, clues, identity->address);
    add_membership(pool, clues, identity->rank, identity->comm);
    // A process joins the communicator of the whole job first.
    if (clues->first_rank < 0 && identity->logical_device >= 0 && identity->rank >= identity->logical_device) {
        clues->first_rank = identity->rank - identity->logical_device;
        clues->first_size = identity->size;
        add_key(pool, clues, pool_printf(pool, "ranks from %d of %d", clues->first_rank, clues->first_size));
    }
}

static uint64_t facts_hash(const GPtrArray *events) {
    uint64_t hash = 0;
    EACH (const Fd__Event, event, events) {
        Fd__Event bare = FD__EVENT__INIT;
        bare.device = event->device;
        bare.fact_case = event->fact_case;
        bare.start = event->start; // any member of the union
        g_autoptr(GBytes) packed = event_pack(&bare);
        hash = XXH3_64bits_withSeed(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), hash);
    }
    return hash;
}

static bool may_matter(const GPtrArray *events) {
    const Fd__Event *first_error = NULL;
    EACH (const Fd__Event, event, events) {
        if (event->fact_case == FD__EVENT__FACT_ERROR || event->fact_case == FD__EVENT__FACT_FAULT)
            first_error = first_error ?: event;
        else if (event_is_mark(event, FD__MARK__KIND__ALLOCATION_RECOVERED))
            first_error = first_error && event->wall_us - first_error->wall_us > US_PER_S ? first_error : NULL;
        else if (event->fact_case != FD__EVENT__FACT_SETTING && !event_is_mark(event, FD__MARK__KIND__ACTIVE))
            return true;
    }
    return first_error;
}

static const GPtrArray *events_of(InputFile *file, const CollectedOptions *options) {
    if (!file->content) {
        g_autoptr(LogOrigin) origin = layout_origin(&file->file, file->type, options->job);
        LogRecording *recording = log_recording_new(&file->file, origin, options);
        input_file_new_content(file)->recording = recording;
    }
    return log_recording_events(file->content->recording);
}

// Where the folders were flattened, only its content tells a run log from a debug log.
static const char *slot_of(Pool *pool, const InputFile *file, const GPtrArray *events) {
    bool has_error = false, has_joined = false;
    EACH (const Fd__Event, event, events) {
        has_error |= event->fact_case == FD__EVENT__FACT_ERROR || event->fact_case == FD__EVENT__FACT_WAIT;
        has_joined |=
            event->fact_case == FD__EVENT__FACT_IDENTITY && event->identity->step == FD__IDENTITY__STEP__ENTERED;
    }
    bool is_debug_log = has_error && !has_joined && !plog_path_is_run_log(file->file.relative);
    g_autofree char *folder = g_path_get_dirname(file->file.relative);
    return pool_printf(pool, "%s:%d %s %d", folder, plog_path_pid(file->file.relative), file->type->source,
                       is_debug_log);
}

ServerClues server_clues_of(Pool *pool, InputFile *file, const CollectedOptions *options) {
    const GPtrArray *events = events_of(file, options);
    ServerClues clues = {file, .keys = pool_list(pool), .first_rank = -1, .facts_hash = facts_hash(events),
                         .may_matter = file->file.problem || may_matter(events)};
    if (input_file_is_process_log(file)) {
        g_autofree char *process = plog_path_process_key(file->file.relative, plog_path_pid(file->file.relative));
        clues.process = pool_string(pool, process);
        clues.slot = slot_of(pool, file, events);
    }
    EACH (const Fd__Event, event, events) {
        clues.first_wall_us = clues.first_wall_us ?: event->wall_us;
        clues.last_wall_us = MAX(clues.last_wall_us, event->wall_us);
        if (event->fact_case == FD__EVENT__FACT_IDENTITY)
            read_identity(pool, &clues, event->identity);
        else if (event->fact_case == FD__EVENT__FACT_WAIT)
            read_wait(pool, &clues, event->wait);
        else if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, SETTING_CONTAINER_IP))
            add_key(pool, &clues, event->setting->value);
    }
    // Files that a process opens in one millisecond.
    if (clues.process)
        add_key(pool, &clues, pool_printf(pool, "named %s", strchr(input_file_name(file), '-')));
    return clues;
}
