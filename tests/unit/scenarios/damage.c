#include "tests/unit/scenarios/damage.h"

#include <string.h>

#include "agent/parse/collected/collected.h"
#include "agent/parse/collected/event_file.h"
#include "common/error.h"
#include "common/facts.h"
#include "common/limits.h"
#include "common/plog_path.h"
#include "tests/sim/launcher.h"
#include "tests/sim/run.h"
#include "tests/sim/say.h"

enum { FLOOD_ERRORS = 400 };

// How often each is drawn. A flood takes long to read.
static const struct {
    const char *name;
    int collected, live;
} KINDS[] = {
    [DAMAGE_PACKED] = {"packed", 10},
    [DAMAGE_BINARY] = {"binary", 5},
    [DAMAGE_CUT_IN_LINE] = {"cut in a line", 15},
    [DAMAGE_ZEROED] = {"zeroed", 5},
    [DAMAGE_EMPTIED] = {"emptied", 5},
    [DAMAGE_UNREADABLE] = {"unreadable", 5},
    [DAMAGE_RANK_REMOVED] = {"rank removed", 10},
    [DAMAGE_SERVER_EMPTIED] = {"server emptied", 5},
    [DAMAGE_SERVER_PACKED] = {"server packed", 3},
    [DAMAGE_FLOODED] = {"flooded", 2, 1},
    [DAMAGE_SKEWED] = {"skewed", 10, 5},
    [DAMAGE_UNLINKED] = {"unlinked", 15},
    [DAMAGE_CUT_AT_LINE_END] = {"cut at a line's end", 7},
    [DAMAGE_DEBUG_FOLDER_REMOVED] = {"debug folder removed", 3},
    [DAMAGE_FILE_LOST] = {"file lost", 0, 24},
    [DAMAGE_SPOOL_DROPPED] = {"spool dropped", 0, 15},
    [DAMAGE_NO_AGENT] = {"no agent", 0, 5},
};

const char *damage_name(DamageKind kind) {
    return KINDS[kind].name;
}

bool damage_is_traceless(DamageKind kind) {
    return kind >= DAMAGE_UNLINKED && kind <= DAMAGE_DEBUG_FOLDER_REMOVED;
}

static int weight_of(DamageKind kind, EvidenceMode mode) {
    return mode == EVIDENCE_LIVE ? KINDS[kind].live : KINDS[kind].collected;
}

// A quarter of the damage goes to the first culprit, which chance alone would seldom hit.
static const SimRank *draw_rank(const Sim *sim, GRand *random) {
    const SimAnswer *answer = sim->answers->pdata[0];
    bool wants_culprit = g_rand_int_range(random, 0, 4) == 0;
    EACH (const SimRank, rank, wants_culprit ? sim->ranks : NULL)
        if (g_str_equal(rank->name, answer->culprits))
            return rank;
    return sim->ranks->pdata[g_rand_int_range(random, 0, (int)sim->ranks->len)];
}

Damage damage_draw(const Sim *sim, EvidenceMode mode, GRand *random) {
    int total = 0;
    for (DamageKind kind = 0; kind < DAMAGE_KINDS; kind++)
        total += weight_of(kind, mode);
    Damage damage = {0};
    for (int lot = g_rand_int_range(random, 0, total); lot >= weight_of(damage.kind, mode); damage.kind++)
        lot -= weight_of(damage.kind, mode);
    damage.rank = draw_rank(sim, random);
    damage.of_run_log = g_rand_int_range(random, 0, 3) == 0;
    damage.share = g_rand_double(random);
    return damage;
}

static bool holds_logs_of(const SimRank *owner, const SimRank *rank) {
    return owner == rank || (owner->forks && g_ptr_array_find(owner->forks, rank, NULL));
}

static int64_t skew_of(const Damage *damage) {
    return (int64_t)((2 * damage->share - 1) * 600 * US_PER_S);
}

// A summary of heartbeat events quotes the writer's clock, in a text that was made before the skew.
static void skew_quoted_times(const SimServer *server, const Sim *sim, int64_t by_us) {
    static const char key[] = "Arrival Time:[";
    EACH (const SimRank, rank, sim->ranks) {
        EACH_IN_ARRAY (SimLine, line, rank->server == server ? rank->lines : NULL) {
            Span quoted = span_until(span_after(span_of(line->text), key), "]");
            if (!quoted.len)
                continue;
            time_t seconds = (walltime_parse_ctime(quoted) + by_us) / US_PER_S;
            struct tm fields;
            char skewed[32];
            strftime(skewed, sizeof skewed, "%a %b %e %T %Y", gmtime_r(&seconds, &fields));
            line->text = sim_text(rank->run->sim, "%.*s%s%s", (int)(quoted.at - line->text), line->text, skewed,
                                  quoted.at + quoted.len);
        }
    }
}

// Up to ten minutes either way or, in collected logs, whole hours for half of the draws.
static void skew_clocks(const GArray *damages, EvidenceMode mode) {
    EACH_IN_ARRAY (const Damage, damage, damages) {
        if (damage->kind != DAMAGE_SKEWED)
            continue;
        SimServer *server = damage->rank->server;
        bool is_of_zone = mode == EVIDENCE_COLLECTED && damage->of_run_log;
        int64_t by_us = is_of_zone ? (int64_t)(damage->share * 24 - 12) * 3600 * US_PER_S : skew_of(damage);
        *(is_of_zone ? &server->zone_us : &server->clock_ahead_us) += by_us;
        skew_quoted_times(server, damage->rank->run->sim, by_us);
    }
}

// The lines come while the job still trains, and each is of another wording, so that they do not fold.
static void flood(const SimRank *rank, GPtrArray *files) {
    const SimRun *run = rank->run;
    const SimFile *first = files->len ? files->pdata[0] : NULL;
    if (!first || run->fault_us - run->init_us < 300 * US_PER_S)
        return;
    SimFile *file = g_new(SimFile, 1);
    *file =
        (SimFile){SIM_DEBUG_LOG, g_strdup_printf("process_log/debug/plog/plog-%d_20200101000000000.log", first->pid),
                  first->pid, g_string_new(NULL)};
    for (int line = 0; line < LIMIT_PROCESS_EVENTS + 200; line++) {
        int64_t wall_us = sim_wall_us(run->sim, rank->server, run->init_us + 60 * US_PER_S + line * 100);
        if (line < FLOOD_ERRORS)
            g_string_append_printf(file->text, "[ERROR] APP(%d,python3):%s [cache.cc:40]%d no entry for key %c%c%c\n",
                                   rank->pid, sim_header_time(wall_us).text, rank->pid, 'g' + line % 20,
                                   'g' + line / 20 % 20, 'g' + line / 400 % 20);
        g_string_append_printf(file->text,
                               "[INFO] HCCL(%d,python3):%s [externalinput.cc:1][%d]HCCL_OP_EXPANSION_MODE is [%d]\n",
                               rank->pid, sim_header_time(wall_us).text, rank->pid, line);
    }
    g_ptr_array_add(files, file);
}

typedef struct {
    FolderFile file;
    GString *content; // NULL if it is unreadable
} MemoryFile;

static void memory_file_free(void *data) {
    MemoryFile *file = data;
    g_free(file->file.path);
    if (file->content)
        g_string_free(file->content, TRUE);
    g_free(file);
}

static void list_file(GPtrArray *listing, const char *path, const GString *content) {
    MemoryFile *file = g_new0(MemoryFile, 1);
    file->file.relative = file->file.path = g_strdup(path);
    file->file.size = content ? content->len : 1;
    file->content = content ? g_string_new_len(content->str, (gssize)content->len) : NULL;
    g_ptr_array_add(listing, file);
}

static bool read_memory(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error) {
    const GString *content = ((const MemoryFile *)file)->content;
    if (content)
        take((Span){content->str, content->len}, user);
    return content || error_set(error, "cannot be read: Permission denied");
}

// Bytes as even as a compressor's.
static void scramble(GString *text) {
    g_autoptr(GRand) random = g_rand_new_with_seed(text->len);
    g_string_truncate(text, text->len / 4);
    for (size_t i = 0; i < text->len; i++)
        text->str[i] = (char)g_rand_int(random);
}

typedef enum { FILE_KEPT, FILE_GONE, FILE_UNREADABLE } FileFate;

static FileFate damage_file(const Damage *damage, SimFile *file) {
    GString *text = file->text;
    size_t at = (size_t)(damage->share * (double)text->len);
    switch (damage->kind) {
    case DAMAGE_PACKED: {
        g_autofree char *path = file->path;
        file->path = g_strconcat(path, ".gz", NULL);
        scramble(text);
        return FILE_KEPT;
    }
    case DAMAGE_BINARY:
        scramble(text);
        return FILE_KEPT;
    case DAMAGE_CUT_IN_LINE:
        g_string_truncate(text, at && text->str[at - 1] == '\n' ? at - 1 : at);
        return FILE_KEPT;
    case DAMAGE_CUT_AT_LINE_END:
        g_string_truncate(text, span_line_start((Span){text->str, text->len}, at));
        return FILE_KEPT;
    case DAMAGE_ZEROED:
        memset(text->str + at, 0, MIN(text->len - at, 4096));
        return FILE_KEPT;
    case DAMAGE_EMPTIED:
        g_string_truncate(text, 0);
        return FILE_KEPT;
    case DAMAGE_UNREADABLE:
        return FILE_UNREADABLE;
    case DAMAGE_UNLINKED:
        return FILE_GONE;
    default:
        return FILE_KEPT;
    }
}

// It strikes the host's log and the device's alike.
static FileFate strike(const Damage *damage, const SimRank *owner, SimFile *file) {
    bool is_debug = file->log == SIM_DEBUG_LOG || file->log == SIM_DEVICE_DEBUG_LOG;
    if (owner->server != damage->rank->server)
        return FILE_KEPT;
    if (damage->kind == DAMAGE_SERVER_EMPTIED || damage->kind == DAMAGE_SERVER_PACKED ||
        (damage->kind == DAMAGE_DEBUG_FOLDER_REMOVED && is_debug))
        return FILE_GONE;
    if (!holds_logs_of(owner, damage->rank))
        return FILE_KEPT;
    if (damage->kind == DAMAGE_RANK_REMOVED)
        return FILE_GONE;
    return (damage->of_run_log ? file->log == SIM_RUN_LOG : is_debug) ? damage_file(damage, file) : FILE_KEPT;
}

static void add_floods(const GArray *damages, const SimRank *owner, GPtrArray *files) {
    EACH_IN_ARRAY (const Damage, damage, damages)
        if (damage->kind == DAMAGE_FLOODED && holds_logs_of(owner, damage->rank))
            flood(damage->rank, files);
}

static GPtrArray *list_server(const Sim *sim, const SimServer *server, const GArray *damages, bool has_console) {
    GPtrArray *listing = g_ptr_array_new_with_free_func(memory_file_free);
    EACH (const SimRank, owner, sim->log_owners) {
        g_autoptr(GPtrArray) files = owner->server == server ? sim_files(owner, &(SimFileOptions){0}) : NULL;
        add_floods(files ? damages : NULL, owner, files);
        EACH (SimFile, file, files) {
            FileFate fate = FILE_KEPT;
            EACH_IN_ARRAY (const Damage, damage, damages)
                fate = fate ?: strike(damage, owner, file);
            if (fate != FILE_GONE)
                list_file(listing, file->path, fate == FILE_KEPT ? file->text : NULL);
        }
    }
    EACH_IN_ARRAY (const Damage, damage, damages) {
        if (damage->rank->server != server)
            continue;
        if (damage->kind == DAMAGE_SERVER_PACKED)
            list_file(listing, "process_log.tar.gz", NULL);
        has_console &= damage->kind != DAMAGE_SERVER_PACKED && damage->kind != DAMAGE_SERVER_EMPTIED;
    }
    g_autoptr(GString) console = has_console ? sim_launcher_console(sim, server) : NULL;
    if (console && console->len)
        list_file(listing, "train.log", console);
    return listing;
}

static GPtrArray *read_listing(const GPtrArray *listing) {
    GPtrArray *events = event_array_new();
    g_autoptr(Collected) collected =
        collected_new(&(CollectedOptions){.catalog = built_in_catalog(), .read = read_memory});
    collected_add(collected, listing, NULL);
    collected_read_lack(collected, event_array_sink(events));
    for (size_t part = 0; part < collected_part_count(collected); part++)
        collected_read_part(collected, part, event_array_sink(events));
    return events;
}

static GPtrArray *read_parsed(const GPtrArray *listing) {
    g_autoptr(GPtrArray) events = read_listing(listing), parsed = g_ptr_array_new_with_free_func(memory_file_free);
    g_autoptr(GString) content = event_file_write(events);
    list_file(parsed, EVENT_FILE_NAME, content);
    return read_listing(parsed);
}

static void add_from(GPtrArray *events, const SimServer *server, Fd__Event event) {
    event.node = EVENT_STRING(server->name);
    g_ptr_array_add(events, event_copy(&event));
}

GPtrArray *damaged_collected_evidence(Sim *sim, const GArray *damages, bool is_parsed, bool has_consoles) {
    skew_clocks(damages, EVIDENCE_COLLECTED);
    GPtrArray *events = event_array_new();
    EACH (const SimServer, server, sim->servers) {
        g_autoptr(GPtrArray) listing = list_server(sim, server, damages, has_consoles);
        g_autoptr(GPtrArray) own = is_parsed ? read_parsed(listing) : read_listing(listing);
        EACH (const Fd__Event, event, own)
            add_from(events, server, *event);
    }
    return events;
}

static void add_gap(GPtrArray *events, const SimServer *server, Fd__Event event, const char *reason) {
    event.text = EVENT_STRING("");
    add_from(events, server, event_with_gap(event, EVENT_GAP(reason)));
}

static bool is_in_struck_file(const Damage *damage, const Fd__Event *event) {
    return event->pid == damage->rank->pid && g_str_equal(event->node, damage->rank->server->name) &&
           plog_path_pid(event->file) >= 0 && plog_path_is_run_log(event->file) == damage->of_run_log;
}

// Each of the rank's files of that level that loses an event has a gap, dated at that event.
static void lose_file(const Damage *damage, const GPtrArray *events, GPtrArray *kept) {
    unsigned count = 0, seen = 0;
    EACH (const Fd__Event, event, events)
        count += is_in_struck_file(damage, event);
    EACH (const Fd__Event, event, events) {
        if (is_in_struck_file(damage, event) && ++seen > damage->share * count)
            add_gap(kept, damage->rank->server, *event, "cannot be read: Input/output error");
        else
            g_ptr_array_add(kept, event_copy(event));
    }
}

// A full spool keeps starts, exits and identities, and tells of the rest once it has room again: here at the end, or
// after a tenth of the job's time.
static void drop_spool(const Sim *sim, const Damage *damage, const GPtrArray *events, GPtrArray *kept) {
    const SimServer *server = damage->rank->server;
    int64_t from_us = sim_wall_us(sim, server, (int64_t)(damage->share * (double)sim->end_us)) - server->zone_us;
    int64_t until_us = damage->of_run_log ? from_us + sim->end_us / 10
                                          : sim_wall_us(sim, server, sim->end_us) - server->zone_us + US_PER_S;
    g_autoptr(GHashTable) jobs = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Fd__Event, event, events) {
        if (!g_str_equal(event->node, server->name) || event->time_us < from_us || event->time_us >= until_us ||
            fact_policy(event)->priority == PRIORITY_ESSENTIAL || event->fact_case == FD__EVENT__FACT_NODE_STATE) {
            g_ptr_array_add(kept, event_copy(event));
        } else if (g_hash_table_add(jobs, event->job)) {
            LogOrigin origin = {.job = event->job, .pid = -1, .device = -1};
            add_gap(kept, server, log_origin_event(&origin, until_us), "the agent's spool was full");
        }
    }
}

// The aggregator measures each node's clock and corrects its events, to within a part of a second.
static void correct_clock(const Damage *damage, const GPtrArray *events) {
    int64_t offset_us = skew_of(damage) - skew_of(damage) / 3000;
    EACH (Fd__Event, event, events) {
        if (event->time_us && g_str_equal(event->node, damage->rank->server->name)) {
            event->time_us -= offset_us;
            event->last_us -= event->last_us ? offset_us : 0;
        }
    }
}

static const GArray *live_damages;

static void add_live_floods(const SimRank *owner, GPtrArray *files) {
    add_floods(live_damages, owner, files);
}

GPtrArray *damaged_live_evidence(Sim *sim, const GArray *damages) {
    skew_clocks(damages, EVIDENCE_LIVE);
    EvidenceOptions evidence = {EVIDENCE_LIVE, .damage = add_live_floods};
    live_damages = damages;
    EACH_IN_ARRAY (const Damage, damage, damages)
        evidence.unheard = damage->kind == DAMAGE_NO_AGENT ? damage->rank->server : evidence.unheard;
    GPtrArray *events = gather_evidence(sim, &evidence);
    EACH_IN_ARRAY (const Damage, damage, damages) {
        if (damage->kind != DAMAGE_FILE_LOST && damage->kind != DAMAGE_SPOOL_DROPPED)
            continue;
        g_autoptr(GPtrArray) whole = events;
        events = event_array_new();
        if (damage->kind == DAMAGE_FILE_LOST)
            lose_file(damage, whole, events);
        else
            drop_spool(sim, damage, whole, events);
    }
    EACH_IN_ARRAY (const Damage, damage, damages)
        if (damage->kind == DAMAGE_SKEWED)
            correct_clock(damage, events);
    return events;
}
