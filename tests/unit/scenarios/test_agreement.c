// Live, replayed and offline give one verdict for the same logs, with and without a flood in them.
// ROUNDS=50 in the environment draws that many sets of options for each scenario, in place of one.
#include "agent/parse/collected/collected.h"
#include "aggregator/live/jobs.h"
#include "aggregator/live/nodes.h"
#include "aggregator/live/route.h"
#include "aggregator/report/render.h"
#include "common/limits.h"
#include "common/order.h"
#include "tests/sim/run.h"
#include "tests/unit/live_rig.h"
#include "tests/unit/scenarios/scenario_run.h"

enum { FLOOD_LINES = LIMIT_PROCESS_EVENTS + 50, VERDICTS_ON_THE_WAY = 6 };

typedef enum { FLOOD_NONE, FLOOD_HARMLESS, FLOOD_NUMBERED, FLOOD_DISTINCT, FLOOD_WAITS, FLOOD_KINDS } FloodKind;

static SimFileOptions layout;
static FloodKind flood;
static const SimRank *flooded;
static GHashTable *file_texts; // FolderFile -> GString

static void append_noise(GString *text, const SimRank *rank, int64_t wall_us, int number) {
    g_string_append_printf(text, "[ERROR] APP(%d,python3):%s [pool.cc:9]%d ", rank->pid,
                           walltime_format(wall_us, '-').text, rank->pid);
    g_autofree char *word = g_strdup_printf("%d", number);
    for (char *digit = word; flood == FLOOD_DISTINCT && *digit; digit++)
        *digit += 'g' - '0';
    if (flood == FLOOD_HARMLESS)
        g_string_append(text, "Get a block from the existing pool failed. This error log can be ignored.\n");
    else
        g_string_append_printf(text, "cannot tune %s\n", word);
}

// Noise comes while the job is still healthy. A storm of waits repeats the last one's line.
static void add_flood(const SimRank *rank, GPtrArray *files) {
    if (flood == FLOOD_NONE || rank != flooded)
        return;
    const Sim *sim = rank->run->sim;
    SimFile file = {SIM_DEBUG_LOG, g_strdup_printf("process_log/debug/plog/plog-%d_20260101000000000.log", rank->pid),
                    rank->pid, g_string_new(NULL)};
    int64_t from_us = rank->start_us + 60 * US_PER_S, step_us = (sim->fault_us - from_us) / 2 / FLOOD_LINES;
    for (int i = 0; flood != FLOOD_WAITS && step_us > 0 && i < FLOOD_LINES; i++)
        append_noise(file.text, rank, sim_wall_us(sim, rank->server, from_us + i * step_us), i);
    EACH (SimFile, other, flood == FLOOD_WAITS ? files : NULL) {
        const char *found = g_strrstr(other->text->str, "para information is");
        if (!found)
            continue;
        while (found > other->text->str && found[-1] != '\n')
            found--;
        g_autofree char *line = g_strndup(found, strcspn(found, "\n") + 1);
        for (int i = 0; i < FLOOD_LINES; i++)
            g_string_append(other->text, line);
    }
    g_ptr_array_add(files, g_memdup2(&file, sizeof file));
}

static bool read_text(const FolderFile *file, void (*take)(Span, void *), void *user, G_GNUC_UNUSED GError **error) {
    const GString *text = g_hash_table_lookup(file_texts, file);
    take((Span){text->str, text->len}, user);
    return true;
}

static void free_text(void *text) {
    g_string_free(text, TRUE);
}

static void free_listed_file(void *file) {
    g_free(((FolderFile *)file)->path);
    g_free(file);
}

// As a folder would hold them: two processes with one pid may share a file.
static GPtrArray *list_files(const Sim *sim, const SimServer *server) {
    GPtrArray *listed = g_ptr_array_new_with_free_func(free_listed_file);
    EACH (const SimRank, owner, sim->log_owners) {
        g_autoptr(GPtrArray) files = owner->server == server ? sim_files(owner, &layout) : NULL;
        if (files)
            add_flood(owner, files);
        EACH (const SimFile, file, files) {
            FolderFile *entry = g_new0(FolderFile, 1);
            entry->relative = entry->path = g_strdup(file->path);
            entry->size = file->text->len;
            g_ptr_array_add(listed, entry);
            g_hash_table_insert(file_texts, entry, g_string_new_len(file->text->str, (gssize)file->text->len));
        }
    }
    return listed;
}

// What `fdctl diag` and `fd-agent --replay` make of the servers' folders.
static GPtrArray *collect_events(const Sim *sim) {
    GPtrArray *events = event_array_new();
    EACH (const SimServer, server, sim->servers) {
        g_autoptr(GHashTable) texts = file_texts = g_hash_table_new_full(NULL, NULL, NULL, free_text);
        g_autoptr(GPtrArray) files = list_files(sim, server);
        g_autoptr(Collected) collected =
            collected_new(&(CollectedOptions){.catalog = built_in_catalog(), .read = read_text});
        collected_add(collected, files, NULL);
        g_autoptr(GPtrArray) anonymous = event_array_new();
        for (size_t part = 0; part < collected_part_count(collected); part++)
            collected_read_part(collected, part, event_array_sink(anonymous));
        EACH (const Fd__Event, event, anonymous) {
            Fd__Event named = *event;
            named.node = EVENT_STRING(server->name);
            event_emit(event_array_sink(events), &named);
        }
    }
    return events;
}

// Returns the number of attempts.
static int describe_verdict(GString *text, const cJSON *report) {
    const cJSON *verdict = json_get(report, "Verdict"), *finding;
    g_string_append_printf(text, "\n    %s", json_string(verdict, "state", "no report"));
    cJSON_ArrayForEach (finding, json_get(verdict, "findings")) {
        g_autofree char *devices = cJSON_PrintUnformatted(json_get(finding, "devices"));
        g_string_append_printf(text, " %s %s %s", json_string(finding, "reason", ""),
                               json_string(finding, "action", ""), devices);
    }
    return cJSON_GetArraySize(json_get(verdict, "attempts"));
}

static char *offline_verdicts(const GPtrArray *events) {
    g_autoptr(GPtrArray) reports = diagnose_attempts(events, NULL, 0);
    GString *text = g_string_new(NULL);
    EACH (const Report, report, reports) {
        g_autoptr(cJSON) json = report_to_json(report, "");
        describe_verdict(text, json);
    }
    return g_string_free(text, FALSE);
}

static char *close_with_verdicts(const char *job_id) {
    GString *text = g_string_new(NULL);
    for (int attempt = 1, attempts = 1; attempt <= attempts; attempt++) {
        g_autofree char *printed = live_rig_report(job_id, (ReportChoice){.attempt = attempt});
        g_autoptr(cJSON) json = cJSON_Parse(printed);
        attempts = describe_verdict(text, json);
    }
    live_rig_close();
    return g_string_free(text, FALSE);
}

static FleetNode *node_named(const char *name) {
    return nodes_admit(&rig_live->fleet, name);
}

// The last server comes first, and each ends the job before the next begins, as separate commands would.
static char *replayed_verdicts(const Sim *sim, const GPtrArray *events) {
    live_rig_open(built_in_catalog(), sim->options.epoch_us + sim->end_us + 3600 * US_PER_S);
    for (unsigned i = sim->servers->len; i-- > 0;) {
        const SimServer *server = sim->servers->pdata[i];
        EACH (const Fd__Event, event, events)
            if (g_str_equal(event->node, server->name))
                route_replayed(&rig_live->fleet, node_named(server->name), "replayed", event, rig_now_us);
        route_end_replay(&rig_live->fleet, node_named(server->name), "replayed", rig_now_us);
        live_rig_settle();
    }
    return close_with_verdicts("replayed");
}

static int compare_times(const void *a, const void *b) {
    return ORDER((*(const Fd__Event *const *)a)->time_us, (*(const Fd__Event *const *)b)->time_us);
}

// A start gives the rank of a process whose log does not, and one without its exit denies a restart.
static bool starts_tell_more(const Sim *sim) {
    const SimAnswer *first = sim->answers->pdata[0];
    EACH_IN_ARRAY (const SimVerdict, verdict, first->verdicts)
        if (!g_str_equal(verdict->places, first->culprits))
            return true;
    return sim->answers->len > 1;
}

// The agents tail the logs, and keep back what no log shows: exits, ports and some starts.
static char *live_verdicts(const Sim *sim, Feed feed) {
    EvidenceOptions evidence = {EVIDENCE_LIVE, feed, layout, add_flood, .agents_late = starts_tell_more(sim)};
    g_autoptr(GPtrArray) events = gather_evidence(sim, &evidence);
    g_ptr_array_sort(events, compare_times);
    live_rig_open(built_in_catalog(), sim->options.epoch_us);
    unsigned sent = 0;
    EACH (const Fd__Event, event, events) {
        if (!*event->file && event->fact_case != FD__EVENT__FACT_START)
            continue;
        rig_now_us = MAX(rig_now_us, event->time_us);
        route_event(&rig_live->fleet, node_named(event->node), event, rig_now_us);
        if (++sent % (events->len / VERDICTS_ON_THE_WAY + 1))
            continue;
        EACH (const SimServer, server, sim->servers)
            nodes_hear(&rig_live->fleet, node_named(server->name), "1", rig_now_us);
        live_rig_tick();
    }
    jobs_end(&rig_live->fleet, jobs_find(&rig_live->fleet, sim->options.job, rig_now_us), JOB_COMMANDED, rig_now_us);
    return close_with_verdicts(sim->options.job);
}

static void expect_agreement(const SimScenario *scenario, GRand *random, FloodKind kind) {
    SimOptions options = random_options_and_layout(random);
    options.servers = MAX(scenario->min_servers, 2) + g_rand_int_range(random, 0, 3);
    options.devices = options.seed % 5 ? 8 : 16;
    layout.rotate_bytes = options.seed % 4 ? 0 : 4000;
    // Long enough for each line of the noise to begin a burst.
    if (kind != FLOOD_NONE && kind != FLOOD_WAITS)
        options.warm_up_s = 2 * 40 * FLOOD_LINES;
    g_auto(ScenarioRun) run = scenario_run_new(scenario, options);
    flood = kind;
    flooded = run.sim->log_owners->pdata[g_rand_int_range(random, 0, (int)run.sim->log_owners->len)];
    Feed feed = g_rand_boolean(random) ? FEED_FLUSHED : FEED_RESTARTED;

    g_autoptr(GPtrArray) collected = collect_events(run.sim);
    g_autofree char *offline = offline_verdicts(collected);
    g_autofree char *replayed = replayed_verdicts(run.sim, collected);
    g_autofree char *live = live_verdicts(run.sim, feed);
    g_autofree char *what = scenario_run_describe(&run, &(EvidenceOptions){0});
    cr_expect(g_str_equal(replayed, offline) && g_str_equal(live, offline),
              "%s, flood %d in %s, feed %d\n  offline:%s\n  replayed:%s\n  live:%s", what, kind, flooded->name, feed,
              offline, replayed, live);
    if (kind == FLOOD_NONE)
        return;
    flood = FLOOD_NONE;
    g_autoptr(GPtrArray) unflooded = collect_events(run.sim);
    g_autofree char *plain = offline_verdicts(unflooded);
    cr_expect_str_eq(offline, plain, "%s, flood %d in %s:%s\n  without it:%s", what, kind, flooded->name, offline,
                     plain);
}

static int rounds(void) {
    return (int)span_int(span_of(g_getenv("ROUNDS")), 1);
}

Test(agreement, in_every_scenario) {
    g_autoptr(GRand) random = g_rand_new_with_seed(14);
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    for (int round = 0; round < rounds(); round++)
        EACH (const SimScenario, scenario, scenarios)
            expect_agreement(scenario, random, FLOOD_NONE);
}

Test(agreement, after_a_flood_past_the_cap) {
    g_autoptr(GRand) random = g_rand_new_with_seed(15);
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    for (int round = 0; round < rounds(); round++)
        for (FloodKind kind = FLOOD_HARMLESS; kind < FLOOD_KINDS; kind++)
            expect_agreement(scenarios->pdata[g_rand_int_range(random, 0, (int)scenarios->len)], random, kind);
}
