#include "aggregator/diagnose/rules/candidate.h"

#include "aggregator/diagnose/rules/queries.h"

enum { MOST_EVIDENCE = 5 };

static unsigned count_on(GHashTable *counts, const Server *server) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, server));
}

// Nobody knows how many devices a server without logs has, so there two stand for all.
static bool is_whole_server(const Server *server, unsigned blamed) {
    return blamed >= 2 && blamed >= server->ranks;
}

Candidate *candidate_add(Candidates *out, Candidate candidate, const GPtrArray *devices) {
    Candidate *added = POOL_NEW(out->pool, Candidate);
    *added = candidate;
    added->devices = pool_list(out->pool);
    added->places = pool_array(out->pool, sizeof(Place));
    added->suspects = pool_array(out->pool, sizeof(Place));
    added->evidence = pool_array(out->pool, sizeof(Evidence));
    added->rank = -1;
    g_ptr_array_add(out->list, added);

    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL), named = g_hash_table_new(NULL, NULL);
    EACH (const Device, device, candidate.by_server && spans_servers(out->attempt) ? devices : NULL)
        if (device->server)
            g_hash_table_insert(counts, device->server, GUINT_TO_POINTER(count_on(counts, device->server) + 1));
    for (unsigned i = 0; devices && i < devices->len; i++) {
        Device *device = devices->pdata[i];
        g_ptr_array_add(added->devices, device);
        if (!device->server || !is_whole_server(device->server, count_on(counts, device->server)))
            g_array_append_val(added->places, device->place);
        else if (g_hash_table_add(named, device->server))
            g_array_append_val(added->places, device->server->place);
    }
    return added;
}

Candidate *candidate_add_one(Candidates *out, Candidate candidate, Device *device) {
    Candidate *added = candidate_add(out, candidate, NULL);
    g_ptr_array_add(added->devices, device);
    g_array_append_val(added->places, device->place);
    return added;
}

Candidate *candidate_add_server(Candidates *out, Candidate candidate, const Server *server) {
    Candidate *added = candidate_add(out, candidate, NULL);
    added->server = server;
    g_array_append_vals(added->places, &server->place, 1);
    return added;
}

void candidate_suspects(Candidate *candidate, const GPtrArray *devices) {
    EACH (const Device, device, devices)
        g_array_append_vals(candidate->suspects, &device->place, 1);
}

void clue_add(Candidates *out, Basis basis, Conclude conclude, Clue clue) {
    out->clues[basis].list = out->clues[basis].list ?: pool_array(out->pool, sizeof(Clue));
    out->clues[basis].conclude = conclude;
    g_array_append_val(out->clues[basis].list, clue);
}

void candidate_says(Candidates *out, Candidate *candidate, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *rest = phrase_v(out->pool, format, arguments);
    va_end(arguments);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    EACH_IN_ARRAY (const Place, place, candidate->places)
        g_ptr_array_add(names, (void *)place->name);
    candidate->summary = names->len ? phrase(out->pool, "%s %s", names_text(out->pool, names), rest) : rest;
}

void candidate_says_of_rank(Candidates *out, Candidate *candidate, Place first, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *rest = phrase_v(out->pool, format, arguments);
    va_end(arguments);
    const char *who = process_text(out->pool, first, candidate->line);
    unsigned count = candidate->devices->len;
    if (count > 1)
        who = phrase(out->pool, count > 2 ? N_("%s and %u more ranks") : N_("%s and %u more rank"), who, count - 1);
    candidate->summary = phrase(out->pool, "%s %s", who, rest);
}

Evidence evidence_of(const PlacedEvent *seen, const char *text) {
    return (Evidence){
        .where = seen->device ? seen->device->place.name : seen->server->place.name,
        .time_us = seen->time_us,
        .wall_us = seen->event->wall_us ?: seen->event->time_us,
        .text = text ?: seen->event->text,
        .file = seen->event->file,
    };
}

void candidate_cite(Candidate *candidate, const PlacedEvent *seen, const char *text) {
    candidate->decisive = candidate->decisive ?: seen->event;
    if (seen->event && candidate->evidence->len < MOST_EVIDENCE && *(text ?: seen->event->text))
        g_array_append_vals(candidate->evidence, (Evidence[]){evidence_of(seen, text)}, 1);
}

void candidate_cite_hit(Candidate *candidate, const FaultHit *hit) {
    candidate_cite(candidate, (PlacedEvent[]){hit_placed(hit)}, NULL);
}

void candidate_cite_exit(Candidates *out, Candidate *candidate, const Device *device) {
    if (device->exit.event && candidate->evidence->len < MOST_EVIDENCE)
        candidate_cite(candidate, &device->exit, exit_text(out->pool, device->exit.event->exit));
}

static bool may_be_logged_by(const FaultHit *hit, const Device *device) {
    return hit->caught && hit->server == device->server &&
           (hit->device ? hit->device == device : hit->event->fault->console->rank < 0);
}

bool candidate_quote_caught(Candidates *out, Candidate *candidate, const Device *device, int64_t left_us) {
    const FaultHit *last = NULL;
    EACH_IN_ARRAY (const FaultHit, hit, out->attempt->hits)
        if (may_be_logged_by(hit, device) && ABS(hit->time_us - left_us) <= HANDLER_US)
            last = hit;
    if (!last)
        return false;
    candidate->summary = phrase(out->pool,
                                last->device ? N_("%s Just before, it logged: %s")
                                             : N_("%s Just before, a process on its node logged: %s"),
                                candidate->summary, hit_exception(last));
    candidate->quoted_exception = last;
    candidate_cite_hit(candidate, last);
    return true;
}

const char *exception_advice(Pool *pool, const FaultHit *hit) {
    const char *advice = hit->entry && hit->entry->advice[0] ? hit->entry->advice[0] : "";
    if (!*hit->event->file)
        return advice;
    const char *where = phrase(pool, "The traceback is in %s on %s.", hit->event->file, hit->event->node);
    return *advice ? phrase(pool, "%s %s", where, advice) : where;
}

Action exception_action(const FaultHit *hit) {
    return !hit->entry || (fault_hit_is_traceback(hit) && !hit_is_job_error(hit)) ? ACTION_INVESTIGATE
                                                                                  : hit->entry->action;
}
