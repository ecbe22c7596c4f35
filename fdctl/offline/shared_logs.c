#include "fdctl/offline/shared_logs.h"

#include "common/each.h"
#include "common/language.h"
#include "common/plog_path.h"
#include "common/pool.h"
#include "common/source.h"
#include "common/walltime.h"

// Processes that joined a communicator within this time are taken for one attempt.
enum { SAME_START_S = 600 };

typedef struct {
    const char *name;
    GHashTable *pids; // the keys of its processes
    GHashTable *logs; // a folder and a pid, for each log
    Worker *worker;
} LoggedServer;

// One plog or device log.
typedef struct {
    InputFile *file;
    const char *process, *place; // keys for `pids` and `logs`
    const char *server_id;
    GPtrArray *clues; // strings that only logs of one server should share
    int first_rank;   // of its server, if ranks follow the devices there; else -1
    int first_size;   // of the communicator that `first_rank` is from; -1 if unknown
    bool tells_much;  // more than settings
    LoggedServer *server;
} SharedLog;

typedef struct {
    Pool *pool;
    GPtrArray *logs, *servers;
    GHashTable *by_name;   // -> LoggedServer
    GHashTable *by_clue;   // -> LoggedServer, or NULL if several share the clue
    GHashTable *by_folder; // the same for the log roots and the folders above them
    GHashTable *unplaced;  // `place` -> the number of logs without a server
    int largest_size;
    bool has_equal_pids;
} SharedFolder;

static bool contradicts(GHashTable *claims, char *subject, const char *value) {
    bool differs = strcmp(g_hash_table_lookup(claims, subject) ?: value, value) != 0;
    g_hash_table_insert(claims, subject, g_strdup(value));
    return differs;
}

bool shared_logs_contradict(GHashTable *claims, const Fd__Event *event) {
    if (event->fact_case != FD__EVENT__FACT_IDENTITY || !g_str_equal(event->source, SOURCE_PLOG))
        return false;
    const Fd__Identity *identity = event->identity;
    bool differs = false;
    if (*identity->generated_id && *identity->server)
        differs |= contradicts(claims, g_strconcat("server in ", identity->generated_id, NULL), identity->server);
    int64_t period = event->wall_us / (SAME_START_S * US_PER_S);
    if (event->device >= 0 && *identity->address)
        differs |= contradicts(claims, g_strdup_printf("address of %d at %" G_GINT64_FORMAT, event->device, period),
                               identity->address);
    if (identity->step == FD__IDENTITY__STEP__ENTERED && identity->rank >= 0 && identity->logical_device >= 0 &&
        *identity->comm) {
        char rank[16];
        g_snprintf(rank, sizeof rank, "%d", identity->rank);
        Span root = span_until(span_of(event->process), ":");
        differs |=
            contradicts(claims,
                        g_strdup_printf("rank of %d in %s under %.*s at %" G_GINT64_FORMAT, identity->logical_device,
                                        identity->comm, (int)root.len, root.at, period),
                        rank);
    }
    return differs;
}

static void add_clue(Pool *pool, SharedLog *log, const char *clue) {
    const char *kept = pool_string(pool, clue);
    if (!g_ptr_array_find(log->clues, kept, NULL))
        g_ptr_array_add(log->clues, (void *)kept);
}

static void read_identity(Pool *pool, SharedLog *log, const Fd__Identity *identity) {
    if (!log->server_id && *identity->server)
        log->server_id = pool_string(pool, identity->server);
    if (*identity->address)
        add_clue(pool, log, identity->address);
    if (identity->rank >= 0 && identity->size > 0)
        add_clue(pool, log, pool_printf(pool, "rank %d of %d in %s", identity->rank, identity->size, identity->comm));
    // A process joins the communicator of the whole job first.
    if (log->first_rank < 0 && identity->logical_device >= 0 && identity->rank >= identity->logical_device) {
        log->first_rank = identity->rank - identity->logical_device;
        log->first_size = identity->size;
        add_clue(pool, log, pool_printf(pool, "ranks from %d of %d", log->first_rank, log->first_size));
    }
}

static const GPtrArray *events_of(InputFile *file, const CollectedOptions *options) {
    if (!file->content) {
        g_autoptr(LogOrigin) origin = layout_origin(&file->file, file->type, options->job);
        LogRecording *recording = log_recording_new(&file->file, origin, options);
        input_file_new_content(file)->recording = recording;
    }
    return log_recording_events(file->content->recording);
}

static void add_log(SharedFolder *shared, InputFile *file, const CollectedOptions *options) {
    Pool *pool = shared->pool;
    int pid = plog_path_pid(file->file.relative);
    g_autofree char *process = plog_path_process_key(file->file.relative, pid);
    g_autofree char *folder = g_path_get_dirname(file->file.relative);
    SharedLog *log = POOL_NEW(pool, SharedLog);
    *log = (SharedLog){file,
                       pool_string(pool, process),
                       pool_string(pool, pool_printf(pool, "%s:%d", folder, pid)),
                       .clues = pool_list(pool),
                       .first_rank = -1,
                       .tells_much = file->file.problem};
    const GPtrArray *events = events_of(file, options);
    EACH (const Fd__Event, event, events) {
        log->tells_much |= event->fact_case != FD__EVENT__FACT_SETTING;
        if (event->fact_case == FD__EVENT__FACT_IDENTITY)
            read_identity(pool, log, event->identity);
    }
    // Files that a process opens in one millisecond.
    add_clue(pool, log, pool_printf(pool, "named %s", strchr(input_file_name(file), '-')));
    shared->largest_size = MAX(shared->largest_size, log->first_size);
    g_ptr_array_add(shared->logs, log);
}

// The value becomes NULL once two differ.
static void claim(GHashTable *table, const void *key, const void *value) {
    void *earlier = (void *)value;
    g_hash_table_lookup_extended(table, key, NULL, &earlier);
    g_hash_table_insert(table, (void *)key, earlier == value ? earlier : NULL);
}

static const char *parent_of(Pool *pool, const char *path) {
    const char *slash = strrchr(path, '/');
    g_autofree char *parent = g_strndup(path, slash ? (size_t)(slash - path) : 0);
    return pool_string(pool, parent);
}

static void place(SharedFolder *shared, SharedLog *log, LoggedServer *server) {
    log->server = server;
    g_hash_table_add(server->pids, (void *)log->process);
    g_hash_table_add(server->logs, (void *)log->place);
    EACH (const char, clue, log->clues)
        claim(shared->by_clue, clue, server);
    g_autofree char *root = g_strndup(log->process, (size_t)(strrchr(log->process, ':') - log->process));
    for (const char *folder = pool_string(shared->pool, root); *folder; folder = parent_of(shared->pool, folder))
        claim(shared->by_folder, folder, server);
}

static LoggedServer *server_named(SharedFolder *shared, const char *name) {
    name = pool_string(shared->pool, name);
    LoggedServer *server = g_hash_table_lookup(shared->by_name, name);
    if (!server) {
        server = POOL_NEW(shared->pool, LoggedServer);
        *server = (LoggedServer){name, pool_table(shared->pool), .logs = pool_table(shared->pool)};
        g_hash_table_insert(shared->by_name, (void *)name, server);
        g_ptr_array_add(shared->servers, server);
    }
    return server;
}

static LoggedServer *server_by_clues(const SharedFolder *shared, const SharedLog *log) {
    EACH (const char, clue, log->clues) {
        LoggedServer *server = g_hash_table_lookup(shared->by_clue, clue);
        if (server)
            return server;
    }
    return NULL;
}

// The outermost folder above the file that has the plogs of one server alone, or NULL.
static const char *own_folder(const SharedFolder *shared, const InputFile *file) {
    const char *own = NULL;
    for (const char *folder = parent_of(shared->pool, file->file.relative); *folder;
         folder = parent_of(shared->pool, folder))
        own = g_hash_table_lookup(shared->by_folder, folder) ? folder : own;
    return own;
}

static LoggedServer *server_by_folder(const SharedFolder *shared, const InputFile *file) {
    return g_hash_table_lookup(shared->by_folder, own_folder(shared, file));
}

// The servers whose log it may be: those with its pid that have no such log yet. Else, for the log of a process that
// never said who it is, those that have the fewest processes. Else it continues a log of any server with its pid.
static GPtrArray *possible_servers(const SharedFolder *shared, const SharedLog *log) {
    GPtrArray *with_pid = pool_list(shared->pool), *without_log = pool_list(shared->pool);
    GPtrArray *short_of_one = pool_list(shared->pool);
    unsigned most = 0;
    EACH (const LoggedServer, server, shared->servers)
        most = MAX(most, g_hash_table_size(server->pids));
    EACH (LoggedServer, server, shared->servers) {
        bool has_pid = g_hash_table_contains(server->pids, log->process);
        if (has_pid)
            g_ptr_array_add(with_pid, server);
        if (has_pid && !g_hash_table_contains(server->logs, log->place))
            g_ptr_array_add(without_log, server);
        if (!has_pid && g_hash_table_size(server->pids) < most)
            g_ptr_array_add(short_of_one, server);
    }
    if (with_pid->len && !shared->has_equal_pids)
        return with_pid;
    return without_log->len    ? without_log
           : short_of_one->len ? short_of_one
           : with_pid->len     ? with_pid
                               : shared->servers;
}

// With several such logs and one server that lacks it, some are rotated files of other servers.
static LoggedServer *server_by_elimination(const SharedFolder *shared, const SharedLog *log) {
    const GPtrArray *servers = possible_servers(shared, log);
    bool is_alone = !shared->has_equal_pids || GPOINTER_TO_UINT(g_hash_table_lookup(shared->unplaced, log->place)) == 1;
    return servers->len == 1 && is_alone ? servers->pdata[0] : NULL;
}

static void count_unplaced(SharedFolder *shared) {
    GHashTable *owners = pool_table(shared->pool);
    EACH (const SharedLog, log, shared->logs) {
        if (log->server) {
            claim(owners, log->process, log->server);
            shared->has_equal_pids |= !g_hash_table_lookup(owners, log->process);
        } else {
            unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(shared->unplaced, log->place));
            g_hash_table_insert(shared->unplaced, (void *)log->place, GUINT_TO_POINTER(count + 1));
        }
    }
}

typedef enum { BY_SERVER_ID, BY_FIRST_RANK, BY_CLUES, BY_ELIMINATION } Placing;

static LoggedServer *find_server(SharedFolder *shared, const SharedLog *log, Placing placing) {
    switch (placing) {
    case BY_SERVER_ID:
        return log->server_id ? server_named(shared, log->server_id) : NULL;
    case BY_FIRST_RANK:
        if (log->first_rank < 0 || (log->first_size > 0 && log->first_size < shared->largest_size))
            return NULL;
        return server_by_clues(shared, log)
                   ?: server_named(shared, pool_printf(shared->pool, "server-of-rank-%d", log->first_rank));
    case BY_CLUES:
        return server_by_folder(shared, log->file) ?: server_by_clues(shared, log);
    default:
        return server_by_clues(shared, log) ?: server_by_elimination(shared, log);
    }
}

static void place_logs(SharedFolder *shared, Placing placing) {
    EACH (SharedLog, log, shared->logs) {
        LoggedServer *server = log->server ? NULL : find_server(shared, log, placing);
        if (server)
            place(shared, log, server);
    }
}

static void give_unplaced(const SharedFolder *shared, const SharedLog *log) {
    InputFile *file = log->file;
    if (!log->tells_much) {
        file->left_out = N_("holds only settings, and does not say which server wrote it");
        return;
    }
    if (!file->file.problem)
        file->file.problem = g_strdup(N_("does not say which server wrote it, and its pid does not tell; put each "
                                         "server's logs into a folder of its own"));
    const GPtrArray *servers = possible_servers(shared, log);
    EACH (const LoggedServer, server, servers)
        g_ptr_array_add(server->worker->files, file);
}

// A server is named after its folder if it has one, and else as its logs name it.
static void add_workers(const SharedFolder *shared, const Worker *source, GPtrArray *workers) {
    GHashTable *folders = pool_table(shared->pool);
    EACH (const SharedLog, log, shared->logs)
        if (log->server)
            claim(folders, log->server, own_folder(shared, log->file));
    EACH (LoggedServer, server, shared->servers) {
        const char *folder = g_hash_table_lookup(folders, server);
        server->worker = worker_add(workers, folder ? span_basename(span_of(folder)).at : server->name, NULL);
        server->worker->folder = g_strdup(source->folder);
    }
}

static void give_other_file(const SharedFolder *shared, InputFile *file, Worker *rest) {
    const LoggedServer *owner = server_by_folder(shared, file);
    if (!owner && input_file_is_loss(file)) {
        EACH (const LoggedServer, server, shared->servers)
            g_ptr_array_add(server->worker->files, file);
    } else if (owner || (file->type && file->type->format == FORMAT_RANK_TABLE)) {
        g_ptr_array_add((owner ?: (const LoggedServer *)shared->servers->pdata[0])->worker->files, file);
    } else if (file->type && !file->is_doubtful) {
        g_ptr_array_add(rest->files, file);
    }
}

bool shared_logs_split(const Worker *source, const CollectedOptions *options, GPtrArray *workers) {
    g_autoptr(Pool) pool = pool_new();
    SharedFolder shared = {pool,
                           pool_list(pool),
                           pool_list(pool),
                           pool_table(pool),
                           pool_table(pool),
                           pool_table(pool),
                           .unplaced = pool_table(pool)};
    EACH (InputFile, file, source->files)
        if (input_file_is_process_log(file))
            add_log(&shared, file, options);
    place_logs(&shared, BY_SERVER_ID);
    place_logs(&shared, BY_FIRST_RANK);
    if (shared.servers->len < 2)
        return false;
    place_logs(&shared, BY_CLUES);
    count_unplaced(&shared);
    place_logs(&shared, BY_ELIMINATION);
    // A process that was placed by its debug log may have had a run log before it in the list.
    place_logs(&shared, BY_ELIMINATION);

    add_workers(&shared, source, workers);
    EACH (const SharedLog, log, shared.logs) {
        if (log->server)
            g_ptr_array_add(log->server->worker->files, log->file);
        else
            give_unplaced(&shared, log);
    }
    Worker *rest = worker_add(workers, source->name, source->folder);
    EACH (InputFile, file, source->files)
        if (!input_file_is_process_log(file))
            give_other_file(&shared, file, rest);
    if (!rest->files->len)
        g_ptr_array_remove_index(workers, workers->len - 1);
    return true;
}
