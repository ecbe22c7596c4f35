#include "aggregator/diagnose/rules/precedence.h"

#include "aggregator/diagnose/rules/queries.h"

enum {
    INDEPENDENT = 0,     // it stands beside stronger findings, but for those that it declares to give way to
    IF_NOTHING_ELSE = 1, // any stronger finding would explain its evidence
    BY_ELIMINATION = 2,  // it reasons from who has not timed out, so it is held while timeouts arrive
    OUTLIVES_JOB = 4,    // once confirmed, it stands even if the job ends well
};

// The strongest first.
static const struct {
    Basis basis;
    Rule *rule;
    unsigned terms;
} precedence[] = {
    // A device or a process failed by itself, or is gone.
    {BASIS_DEVICE_FAULT, rule_own_fault, INDEPENDENT | OUTLIVES_JOB},
    {BASIS_KERNEL_CRASH, rule_kernel_crash, INDEPENDENT},
    {BASIS_OWN_FAULT, rule_own_fault, INDEPENDENT},
    {BASIS_JOB_ERROR, rule_exceptions, INDEPENDENT},
    {BASIS_STUCK_STACKS, rule_hung, INDEPENDENT},
    {BASIS_FIRST_EXIT, rule_exits, INDEPENDENT},
    {BASIS_EARLY_EXIT, rule_lost_peer, IF_NOTHING_ELSE},
    {BASIS_SILENT_NODE, rule_silent_node, INDEPENDENT},
    // Ranks disagree.
    {BASIS_MISMATCH_LINE, rule_disagreement, INDEPENDENT},
    {BASIS_TLS_SWITCHES, rule_disagreement, IF_NOTHING_ELSE},
    // Devices cannot be reached, or stand still.
    {BASIS_PORT_AND_TRAFFIC, rule_port, INDEPENDENT},
    {BASIS_PORT_ALONE, rule_port, INDEPENDENT | OUTLIVES_JOB},
    {BASIS_LOST_HEARTBEAT, rule_heartbeat, INDEPENDENT},
    {BASIS_BROKEN_PATH, rule_network, INDEPENDENT},
    {BASIS_REPORTED_STUCK, rule_stuck, INDEPENDENT},
    {BASIS_FAILED_RESTART, rule_exits, IF_NOTHING_ELSE},
    // The shape of the waiting graph.
    {BASIS_OPERATORS, rule_disagreement, IF_NOTHING_ELSE},
    {BASIS_AWAITED_SURELY, rule_awaited, INDEPENDENT | BY_ELIMINATION},
    {BASIS_LONE_EXCEPTION, rule_exceptions, IF_NOTHING_ELSE},
    {BASIS_LATE, rule_all_waiting, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_BEHIND, rule_all_waiting, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_CYCLE, rule_cycles, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_AWAITED_LIKELY, rule_awaited, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_ROOT, rule_all_waiting, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_HEARTBEAT_SUMMARY, rule_heartbeat, IF_NOTHING_ELSE},
    // Evidence from outside the graph.
    {BASIS_KV_LINK, rule_kv_link, IF_NOTHING_ELSE},
    {BASIS_FAULT_WITHOUT_DEVICE, rule_own_fault, IF_NOTHING_ELSE},
    {BASIS_CRASH_WITHOUT_DEVICE, rule_kernel_crash, IF_NOTHING_ELSE},
    {BASIS_ANY_EXCEPTION, rule_exceptions, IF_NOTHING_ELSE},
    {BASIS_REPORTED_DEATH, rule_exits, IF_NOTHING_ELSE},
    // The job failed, and the logs say little about why.
    {BASIS_STALL_ALONE, rule_hung, IF_NOTHING_ELSE},
    {BASIS_AWAITED_VAGUELY, rule_awaited, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_UNEXPLAINED_WAIT, rule_unexplained, IF_NOTHING_ELSE | BY_ELIMINATION},
    {BASIS_ERRORS_ONLY, rule_errors_only, IF_NOTHING_ELSE},
    {BASIS_HOSTS_WAITING, rule_stuck, IF_NOTHING_ELSE},
    {BASIS_LOST_PEER, rule_lost_peer, IF_NOTHING_ELSE},
    {BASIS_COMMON_EXIT, rule_exits, IF_NOTHING_ELSE},
};
G_STATIC_ASSERT(G_N_ELEMENTS(precedence) == BASIS_COUNT);

// What the findings that stand so far amount to.
typedef struct {
    Findings findings;
    GHashTable *servers; // of the blamed devices
    int64_t first_fault_us, first_death_us;
} Resolver;

static bool is_explained(const Resolver *stronger, const GivesWay *gives_way) {
    const Findings *findings = &stronger->findings;
    int64_t death_us = stronger->first_death_us;
    if (!findings->list->len)
        return gives_way->unless_death;
    if (gives_way->to_any || stronger->first_fault_us < gives_way->to_fault_before_us ||
        finding_against(findings, gives_way->to_blame_of[0]) || finding_against(findings, gives_way->to_blame_of[1]))
        return true;
    if (!death_us)
        return gives_way->unless_death;
    return death_us < gives_way->to_death_before_us ||
           (gives_way->to_death_next_to &&
            g_hash_table_contains(stronger->servers, gives_way->to_death_next_to->server));
}

static void blame(Resolver *resolver, Device *device, Candidate *finding) {
    g_hash_table_insert(resolver->findings.by_device, device, finding);
    g_hash_table_add(resolver->servers, device->server);
}

static void admit(Resolver *resolver, Candidate *finding) {
    g_ptr_array_add(resolver->findings.list, finding);
    resolver->first_fault_us = MIN(resolver->first_fault_us, finding->since_us);
    resolver->first_death_us = earliest(resolver->first_death_us, finding->death_us);
    g_autoptr(GList) of_server = finding->server ? g_hash_table_get_values(finding->server->devices) : NULL;
    for (const GList *item = of_server; item; item = item->next)
        if (!finding_against(&resolver->findings, item->data))
            blame(resolver, item->data, finding);
    EACH (Device, device, finding->devices)
        blame(resolver, device, finding);
}

static void conclude_from_clues(const Resolver *stronger, Basis basis, Candidates *offered) {
    if (!offered->clues[basis].conclude)
        return;
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    EACH_IN_ARRAY (const Clue, clue, offered->clues[basis].list)
        if (!is_explained(stronger, &clue->gives_way))
            g_ptr_array_add(left, (void *)clue->item);
    if (left->len)
        offered->clues[basis].conclude(offered->attempt, left, offered);
}

static bool is_held(const Candidate *finding, unsigned terms, Candidates *offered) {
    const Attempt *attempt = offered->attempt;
    int64_t until_us =
        MAX(finding->held_until_us, terms & BY_ELIMINATION ? attempt->last_wait_us + TIMEOUTS_ARRIVE_US : 0);
    return until_us == INT64_MAX ? attempt->running : attempt_too_early(attempt, until_us, 0, &offered->recheck_us);
}

static bool outlives_job(const Candidate *finding) {
    bool is_used = false;
    EACH (const Device, device, finding->devices)
        is_used |= device->run != NULL;
    return is_used && finding->state == VERDICT_CONFIRMED && blame_is_hardware(finding->blame);
}

// Findings of one basis do not give way to each other.
static void resolve(Resolver *resolver, Basis basis, unsigned terms, Candidates *offered) {
    conclude_from_clues(resolver, basis, offered);
    g_autoptr(GPtrArray) standing = g_ptr_array_new();
    EACH (Candidate, candidate, offered->list)
        if (candidate->basis == basis && !is_explained(resolver, &candidate->gives_way) &&
            (!offered->attempt->ended_cleanly || outlives_job(candidate)))
            g_ptr_array_add(standing, candidate);
    EACH (Candidate, finding, standing) {
        finding->tentative = is_held(finding, terms, offered);
        admit(resolver, finding);
    }
}

// Fills each finding's evidence up with the first waits that lead to those it blames.
static void cite_waiters(const Attempt *attempt, const Findings *findings) {
    g_autoptr(GHashTable) last_cited = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const Edge, edge, attempt->graph->edges) {
        Candidate *finding = finding_against(findings, waitgraph_device(attempt, edge->to));
        void *source = GUINT_TO_POINTER(edge->from + 1);
        if (!finding || g_hash_table_lookup(last_cited, finding) == source)
            continue;
        g_hash_table_insert(last_cited, finding, source);
        const WaitGroup *group = waitgraph_group(attempt, edge->from);
        const Waiter *first = group ? &g_array_index(group->waiters, Waiter, 0) : NULL;
        Device *waiter = first ? first->device : waitgraph_device(attempt, edge->from);
        const Fd__Event *event = (first ? first->block : edge->block)->event;
        Server *server = waiter->server;
        if (finding_against(findings, waiter) != finding && server && server->node)
            candidate_cite(finding, &(PlacedEvent){event, waiter, server, node_time(server->node, event->time_us)},
                           NULL);
    }
}

// Whether an alarm leads depends on all that stands, so alarms have no row.
static void add_standing_alarms(Resolver *resolver, Candidates *offered) {
    Findings *findings = &resolver->findings;
    const GPtrArray *others = findings->list;
    StandingAlarms alarms = weigh_standing_alarms(offered->attempt, others, offered);
    findings->beside = alarms.beside;
    findings->alarms = alarms.faults;
    if (!alarms.leading->len)
        return;
    findings->list = pool_list(offered->pool);
    g_hash_table_remove_all(findings->by_device);
    EACH (Candidate, finding, alarms.leading)
        admit(resolver, finding);
    EACH (Candidate, finding, others)
        if (finding != alarms.explained)
            admit(resolver, finding);
}

static const char *with_clean_end(const Attempt *attempt, const Candidate *finding, Pool *pool) {
    const Fd__Event *first = finding->decisive;
    bool is_undated = first && first->fact_case == FD__EVENT__FACT_FAULT && fault_is_undated(first->fault);
    int64_t later_us = attempt->end_us && !is_undated ? finding->since_us - attempt->end_us : 0;
    return later_us < US_PER_S ? phrase(pool, "%s The job ended well all the same.", finding->summary)
                               : phrase(pool, "%s This was first seen %s after the job had ended well.",
                                        finding->summary, length_text(pool, later_us));
}

// A rule runs once, when the first of its rows is reached that may still add a finding.
Findings findings_of(const Attempt *attempt, Pool *pool) {
    Resolver resolver = {
        {.list = pool_list(pool), .by_device = pool_table(pool)}, pool_table(pool), .first_fault_us = INT64_MAX};
    Findings *findings = &resolver.findings;
    Candidates offered = {attempt, pool, .list = pool_list(pool)};
    GHashTable *rules_run = pool_table(pool);
    for (size_t row = 0; row < G_N_ELEMENTS(precedence); row++) {
        if ((precedence[row].terms & IF_NOTHING_ELSE && findings->list->len) ||
            (attempt->ended_cleanly && !(precedence[row].terms & OUTLIVES_JOB)))
            continue;
        if (g_hash_table_add(rules_run, (void *)precedence[row].rule))
            precedence[row].rule(attempt, &offered);
        resolve(&resolver, precedence[row].basis, precedence[row].terms, &offered);
    }
    explain_by_host_faults(attempt, findings->list, &offered);
    add_standing_alarms(&resolver, &offered);
    EACH (Candidate, finding, attempt->ended_cleanly ? findings->list : NULL)
        finding->summary = with_clean_end(attempt, finding, pool);
    cite_waiters(attempt, findings);
    findings->recheck_us = offered.recheck_us;
    return *findings;
}
