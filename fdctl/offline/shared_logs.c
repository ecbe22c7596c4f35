#include "fdctl/offline/shared_logs.h"

#include "common/each.h"
#include "common/language.h"
#include "common/source.h"
#include "common/walltime.h"
#include "fdctl/offline/server_clues.h"

// Ranks that log the same within this time did so together: none of them was late.
#define TOGETHER_US (30 * US_PER_S)
enum { NEXT_LINE_US = 10000, LEAST_FULL_BYTES = 19 << 20 };

typedef struct {
    const char *name;
    GHashTable *pids;  // the keys of its processes
    GHashTable *slots; // a slot -> the ServerClues of its latest log
    Worker *worker;
} LoggedServer;

// One plog or device log.
typedef struct {
    ServerClues clues;
    LoggedServer *server;
} SharedLog;

typedef struct {
    Pool *pool;
    GPtrArray *logs, *servers;
    GHashTable *by_name;   // -> LoggedServer
    GHashTable *by_clue;   // -> LoggedServer, or NULL if several share the clue
    GHashTable *by_folder; // the same for the log roots and the folders above them
    int largest_size;
    bool has_equal_pids;
} SharedFolder;

static void add_log(SharedFolder *shared, InputFile *file, const CollectedOptions *options) {
    SharedLog *log = POOL_NEW(shared->pool, SharedLog);
    *log = (SharedLog){server_clues_of(shared->pool, file, options), NULL};
    shared->largest_size = MAX(shared->largest_size, log->clues.first_size);
    g_ptr_array_add(shared->logs, log);
}

// The value becomes NULL once two differ.
static void claim(GHashTable *table, const void *key, const void *value) {
    bool differs = g_hash_table_contains(table, key) && g_hash_table_lookup(table, key) != value;
    g_hash_table_insert(table, (void *)key, differs ? NULL : (void *)value);
}

// If no pid has two logs of one kind, each is one process.
static void tie_unique_pids(SharedFolder *shared) {
    GHashTable *slots = pool_table(shared->pool);
    EACH (const SharedLog, log, shared->logs)
        if (!g_hash_table_add(slots, (void *)log->clues.slot))
            return;
    EACH (const SharedLog, log, shared->logs)
        g_ptr_array_add(log->clues.keys, (void *)log->clues.process);
}

static const char *parent_of(Pool *pool, const char *path) {
    const char *slash = strrchr(path, '/');
    g_autofree char *parent = g_strndup(path, slash ? (size_t)(slash - path) : 0);
    return pool_string(pool, parent);
}

static void place(SharedFolder *shared, SharedLog *log, LoggedServer *server) {
    log->server = server;
    g_hash_table_add(server->pids, (void *)log->clues.process);
    g_hash_table_insert(server->slots, (void *)log->clues.slot, &log->clues);
    EACH (const char, clue, log->clues.keys)
        claim(shared->by_clue, clue, server);
    g_autofree char *root =
        g_strndup(log->clues.process, (size_t)(strrchr(log->clues.process, ':') - log->clues.process));
    for (const char *folder = pool_string(shared->pool, root); *folder; folder = parent_of(shared->pool, folder))
        claim(shared->by_folder, folder, server);
}

static LoggedServer *server_named(SharedFolder *shared, const char *name) {
    name = pool_string(shared->pool, name);
    LoggedServer *server = g_hash_table_lookup(shared->by_name, name);
    if (!server) {
        server = POOL_NEW(shared->pool, LoggedServer);
        *server = (LoggedServer){name, pool_table(shared->pool), .slots = pool_table(shared->pool)};
        g_hash_table_insert(shared->by_name, (void *)name, server);
        g_ptr_array_add(shared->servers, server);
    }
    return server;
}

static LoggedServer *server_by_clues(const SharedFolder *shared, const ServerClues *clues) {
    EACH (const char, clue, clues->keys) {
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

// It has no such log yet, or one that was rotated: it is as large as CANN lets one be, or ends where this one starts.
static bool has_room_for(const LoggedServer *server, const ServerClues *log) {
    const ServerClues *earlier = g_hash_table_lookup(server->slots, log->slot);
    int64_t pause_us = earlier ? log->first_wall_us - earlier->last_wall_us : 0;
    return !earlier || (pause_us >= 0 && (pause_us < NEXT_LINE_US || earlier->file->file.size >= LEAST_FULL_BYTES));
}

// The servers whose log it may be: those with its pid that have room for it. Else, for the log of a process that
// never said who it is, those that have the fewest processes. Else it continues a log of any server with its pid.
static GPtrArray *possible_servers(const SharedFolder *shared, const SharedLog *log) {
    GPtrArray *with_pid = pool_list(shared->pool), *without_log = pool_list(shared->pool);
    GPtrArray *short_of_one = pool_list(shared->pool);
    unsigned most = 0;
    EACH (const LoggedServer, server, shared->servers)
        most = MAX(most, g_hash_table_size(server->pids));
    EACH (LoggedServer, server, shared->servers) {
        bool has_pid = g_hash_table_contains(server->pids, log->clues.process);
        if (has_pid)
            g_ptr_array_add(with_pid, server);
        if (has_pid && has_room_for(server, &log->clues))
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

static bool are_alike(const GPtrArray *logs) {
    const ServerClues *first = &((const SharedLog *)logs->pdata[0])->clues;
    EACH (const SharedLog, log, logs)
        if (log->clues.facts_hash != first->facts_hash ||
            ABS(log->clues.first_wall_us - first->first_wall_us) > TOGETHER_US)
            return false;
    return true;
}

// With more logs than servers that lack one, some are rotated files of other servers. Where each server lacks one and
// all say the same, it does not matter which gets which.
static void place_by_elimination(SharedFolder *shared, const GPtrArray *logs) {
    const GPtrArray *servers = possible_servers(shared, logs->pdata[0]);
    bool has_one_owner = servers->len == 1 && !shared->has_equal_pids;
    if (!has_one_owner && (servers->len != logs->len || !are_alike(logs)))
        return;
    for (unsigned i = 0; i < logs->len; i++)
        place(shared, logs->pdata[i], servers->pdata[has_one_owner ? 0 : i]);
}

static void place_rest(SharedFolder *shared) {
    GHashTable *owners = pool_table(shared->pool), *by_slot = pool_table(shared->pool);
    GPtrArray *groups = pool_list(shared->pool);
    EACH (SharedLog, log, shared->logs) {
        if (log->server) {
            claim(owners, log->clues.process, log->server);
            shared->has_equal_pids |= !g_hash_table_lookup(owners, log->clues.process);
            continue;
        }
        GPtrArray *group = g_hash_table_lookup(by_slot, log->clues.slot);
        if (!group) {
            g_hash_table_insert(by_slot, (void *)log->clues.slot, group = pool_list(shared->pool));
            g_ptr_array_add(groups, group);
        }
        g_ptr_array_add(group, log);
    }
    EACH (const GPtrArray, group, groups)
        place_by_elimination(shared, group);
}

typedef enum { BY_SERVER_ID, BY_KEYS, BY_FIRST_RANK, BY_CLUES } Placing;

static LoggedServer *find_server(SharedFolder *shared, const SharedLog *log, Placing placing) {
    switch (placing) {
    case BY_SERVER_ID:
        return log->clues.server_id ? server_named(shared, log->clues.server_id) : NULL;
    case BY_KEYS:
        return server_by_clues(shared, &log->clues);
    case BY_FIRST_RANK:
        if (log->clues.first_rank < 0 || (log->clues.first_size > 0 && log->clues.first_size < shared->largest_size))
            return NULL;
        return server_by_clues(shared, &log->clues)
                   ?: server_named(shared, pool_printf(shared->pool, "server-of-rank-%d", log->clues.first_rank));
    default:
        return server_by_folder(shared, log->clues.file) ?: server_by_clues(shared, &log->clues);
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
    InputFile *file = log->clues.file;
    if (!log->clues.may_matter) {
        file->left_out = N_("tells of no fault, and does not say which server wrote it");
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
            claim(folders, log->server, own_folder(shared, log->clues.file));
    EACH (LoggedServer, server, shared->servers) {
        const char *folder = g_hash_table_lookup(folders, server);
        server->worker = worker_add(workers, folder ? span_basename(span_of(folder)).at : server->name, NULL);
        server->worker->folder = g_strdup(source->folder);
    }
}

static const LoggedServer *owner_of(const SharedFolder *shared, InputFile *file, const CollectedOptions *options) {
    const LoggedServer *owner = server_by_folder(shared, file);
    if (owner || !file->type || file->file.problem || !g_str_equal(file->type->source, SOURCE_MINDIE))
        return owner;
    ServerClues clues = server_clues_of(shared->pool, file, options);
    return server_by_clues(shared, &clues);
}

static void give_other_file(const SharedFolder *shared, InputFile *file, const LoggedServer *owner, Worker *rest) {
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
    SharedFolder shared = {
        pool, pool_list(pool), pool_list(pool), pool_table(pool), pool_table(pool), .by_folder = pool_table(pool)};
    EACH (InputFile, file, source->files)
        if (input_file_is_process_log(file))
            add_log(&shared, file, options);
    tie_unique_pids(&shared);
    place_logs(&shared, BY_SERVER_ID);
    place_logs(&shared, BY_KEYS);
    place_logs(&shared, BY_FIRST_RANK);
    if (shared.servers->len < 2)
        return false;
    // Each log that is placed may tell where the other logs of its process belong.
    for (int round = 0; round < 2; round++) {
        place_logs(&shared, BY_CLUES);
        place_rest(&shared);
    }

    add_workers(&shared, source, workers);
    EACH (const SharedLog, log, shared.logs) {
        if (log->server)
            g_ptr_array_add(log->server->worker->files, log->clues.file);
        else
            give_unplaced(&shared, log);
    }
    Worker *rest = worker_add(workers, source->name, source->folder);
    EACH (InputFile, file, source->files)
        if (!input_file_is_process_log(file))
            give_other_file(&shared, file, owner_of(&shared, file, options), rest);
    if (!rest->files->len)
        g_ptr_array_remove_index(workers, workers->len - 1);
    return true;
}
