// Writing a finding down.
#include <string.h>

#include "aggregator/diagnose/rules/rules.h"

enum { MOST_EVIDENCE = 5, MOST_NAMES = 3 };

static Finding *open_finding(Attempt *attempt, Charge charge) {
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){
        .reason = charge.reason,
        .state = charge.state,
        .action = charge.action,
        .blame = charge.blame,
        .rank = -1,
        .places = g_array_new(FALSE, FALSE, sizeof(Place)),
        .summary = "",
        .advice = report_keep(attempt->report, charge.advice ? charge.advice : ""),
        .evidence = g_array_new(FALSE, FALSE, sizeof(Evidence)),
        .since_us = charge.since_us,
        .tentative = charge.tentative,
    };
    g_ptr_array_add(attempt->report->findings, finding);
    g_hash_table_insert(attempt->symptoms, finding, GINT_TO_POINTER(charge.symptom));
    return finding;
}

static unsigned count_on(GHashTable *counts, const Server *server) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, server));
}

// Nobody knows how many devices a server without logs has, so there two stand for all.
static bool is_whole_server(const Server *server, unsigned blamed) {
    return blamed >= 2 && blamed >= server->ranks;
}

Finding *finding_add(Attempt *attempt, Charge charge, const GPtrArray *devices) {
    Finding *finding = open_finding(attempt, charge);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL), named = g_hash_table_new(NULL, NULL);
    bool by_server = charge.by_server && spans_servers(attempt);
    EACH (const Device, device, devices)
        if (by_server && device->server)
            g_hash_table_insert(counts, device->server, GUINT_TO_POINTER(count_on(counts, device->server) + 1));
    EACH (Device, device, devices) {
        device->blamed = finding;
        if (!device->server || !is_whole_server(device->server, count_on(counts, device->server)))
            g_array_append_val(finding->places, device->place);
        else if (g_hash_table_add(named, device->server))
            g_array_append_val(finding->places, device->server->place);
    }
    return finding;
}

Finding *finding_add_one(Attempt *attempt, Charge charge, Device *device) {
    Finding *finding = open_finding(attempt, charge);
    device->blamed = finding;
    g_array_append_val(finding->places, device->place);
    return finding;
}

static void blame_device(G_GNUC_UNUSED void *id, void *data, void *finding) {
    Device *device = data;
    device->blamed = device->blamed ? device->blamed : finding;
}

Finding *finding_add_server(Attempt *attempt, Charge charge, Server *server) {
    Finding *finding = open_finding(attempt, charge);
    g_array_append_val(finding->places, server->place);
    g_hash_table_foreach(server->devices, blame_device, finding);
    return finding;
}

static const char *list_text(Attempt *attempt, const char *const *names, unsigned count) {
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned shown = count > MOST_NAMES + 1 ? MOST_NAMES : count;
    for (unsigned i = 0; i < shown; i++)
        g_string_append_printf(text, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
    if (shown < count)
        g_string_append_printf(text, " and %u more", count - shown);
    return pool_string(attempt->pool, text->str);
}

const char *devices_text(Attempt *attempt, const GPtrArray *devices) {
    const char *names[MOST_NAMES + 1];
    for (unsigned i = 0; i < MIN(devices->len, G_N_ELEMENTS(names)); i++)
        names[i] = ((const Device *)devices->pdata[i])->place.name;
    return list_text(attempt, names, devices->len);
}

void finding_says(Attempt *attempt, Finding *finding, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *names[MOST_NAMES + 1];
    for (unsigned i = 0; i < MIN(finding->places->len, G_N_ELEMENTS(names)); i++)
        names[i] = g_array_index(finding->places, Place, i).name;
    finding->summary = report_printf(attempt->report, "%s%s%s", list_text(attempt, names, finding->places->len),
                                     finding->places->len ? " " : "", rest);
}

Evidence evidence_of(Attempt *attempt, const PlacedEvent *seen, const char *text) {
    return (Evidence){
        .where = seen->device ? seen->device->place.name : seen->server->place.name,
        .time_us = seen->time_us,
        .wall_us = seen->event->wall_us ? seen->event->wall_us : seen->event->time_us,
        .text = report_keep(attempt->report, text ? text : seen->event->text),
        .file = report_keep(attempt->report, seen->event->file),
    };
}

void finding_cite(Attempt *attempt, Finding *finding, const PlacedEvent *seen, const char *text) {
    if (!seen->event || finding->evidence->len == MOST_EVIDENCE || !*(text ? text : seen->event->text))
        return;
    Evidence evidence = evidence_of(attempt, seen, text);
    g_array_append_val(finding->evidence, evidence);
}

static void cite_block(Attempt *attempt, Finding *finding, Device *device, const Block *block) {
    if (device->server && device->server->node)
        finding_cite(attempt, finding,
                     &(PlacedEvent){block->event, device, device->server,
                                    node_time(device->server->node, block->event->time_us)},
                     NULL);
}

void findings_cite_waiters(Attempt *attempt) {
    GHashTable *last_cited = pool_table(attempt->pool);
    EACH_IN_ARRAY (const Edge, edge, attempt->graph->edges) {
        const Device *target = waitgraph_device(attempt, edge->to);
        Finding *finding = target ? target->blamed : NULL;
        void *source = GUINT_TO_POINTER(edge->from + 1);
        if (!finding || finding->evidence->len == MOST_EVIDENCE || g_hash_table_lookup(last_cited, finding) == source)
            continue;
        g_hash_table_insert(last_cited, finding, source);
        const WaitGroup *group = waitgraph_group(attempt, edge->from);
        const Waiter *first = group ? &g_array_index(group->waiters, Waiter, 0) : NULL;
        Device *waiter = first ? first->device : waitgraph_device(attempt, edge->from);
        if (waiter->blamed != finding)
            cite_block(attempt, finding, waiter, first ? first->block : edge->block);
    }
}

const char *ranks_text(Attempt *attempt, Place first, unsigned count) {
    const char *where = first.device >= 0 ? first.name : first.node;
    const char *one = first.rank >= 0     ? pool_printf(attempt->pool, "Rank %d (%s)", first.rank, where)
                      : first.device >= 0 ? first.name
                                          : pool_printf(attempt->pool, "A process on %s", where);
    return count > 1 ? pool_printf(attempt->pool, "%s and %u more rank%s", one, count - 1, count > 2 ? "s" : "") : one;
}

const char *exception_text(Attempt *attempt, const FaultHit *hit) {
    const char *exception = hit_exception(hit), *stop = strchr(".!?", exception[strlen(exception) - 1]) ? "" : ".";
    if (!hit->entry || hit->entry->role == ROLE_ECHO || hit->entry->generic)
        return pool_printf(attempt->pool, "raised %s%s", exception, stop);
    return pool_printf(attempt->pool, "failed: %s. The exception was %s%s", hit->entry->name, exception, stop);
}

Action exception_action(const FaultHit *hit) {
    bool is_unknown = g_str_has_prefix(hit->event->fault->code, CATALOG_TRACEBACK);
    return !hit->entry || (is_unknown && !hit_is_job_error(hit)) ? ACTION_INVESTIGATE : hit->entry->action;
}

const char *exception_advice(Attempt *attempt, const FaultHit *hit) {
    const char *advice = hit->entry && hit->entry->advice[0] ? hit->entry->advice[0] : "";
    if (!*hit->event->file)
        return advice;
    return pool_printf(attempt->pool, "The traceback is in %s on %s.%s%s", hit->event->file, hit->event->node,
                       *advice ? " " : "", advice);
}

const char *exit_text(Attempt *attempt, const Fd__ProcessExit *exit) {
    if (exit->signal)
        return pool_printf(attempt->pool, "ended on signal %d (%s)", exit->signal, g_strsignal(exit->signal));
    return exit->status < 0 ? "ended with an unknown status"
                            : pool_printf(attempt->pool, "exited with status %d", exit->status);
}
