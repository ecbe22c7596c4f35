#include "aggregator/diagnose/rules/sentences.h"

#include <string.h>

#include "common/device_names.h"
#include "common/each.h"

enum { MOST_NAMES = 3 };

const char *process_text(Pool *pool, Place place, const FaultHit *line) {
    const Fd__ConsoleLine *console = line ? line->event->fault->console : NULL;
    int rank = place.rank >= 0 || !console ? place.rank : console->rank;
    if (place.device >= 0)
        return rank >= 0 ? phrase(pool, "Rank %d (%s)", rank, place.name) : place.name;
    // A line that a launcher fetched from a node without logs stays with the node of its console.
    bool is_from_afar = console && *console->host && !line->device && g_str_equal(place.node, line->event->node);
    const char *where = is_from_afar ? console->host : place.node;
    const char *local_rank =
        console && console->local_rank >= 0 ? phrase(pool, "local rank %d", console->local_rank) : NULL;
    const char *pid = console && line->event->pid >= 0 ? pool_printf(pool, "pid %d", line->event->pid) : NULL;
    const char *ids = local_rank && pid ? phrase(pool, "%s, %s", local_rank, pid) : local_rank ?: pid;
    if (rank >= 0)
        return phrase(pool, "Rank %d (%s)", rank, ids ? phrase(pool, "%s, %s", where, ids) : where);
    return ids ? phrase(pool, "A process on %s (%s)", where, ids) : phrase(pool, "A process on %s", where);
}

const char *rank_text(Pool *pool, Place place) {
    const char *where = place.device < 0 && place.node ? place.node : place.name;
    if (place.rank < 0)
        return place.pid < 0 ? where : phrase(pool, "Process %d on %s", place.pid, where);
    return phrase(pool, "Rank %d (%s)", place.rank,
                  place.pid < 0 ? where : phrase(pool, "%s, pid %d", where, place.pid));
}

const char *frame_text(Pool *pool, const StackFrame *frame) {
    return phrase(pool, "%s:%d in %s", span_basename(span_of(frame->file)).at, frame->line, frame->function);
}

const char *length_text(Pool *pool, int64_t length_us) {
    enum { MINUTE = 60 };
    int seconds = (int)CLAMP(length_us / US_PER_S, 0, G_MAXINT);
    return seconds < 2 * MINUTE ? phrase(pool, "%d s", seconds) : phrase(pool, "%d min", seconds / MINUTE);
}

const char *names_text(Pool *pool, const GPtrArray *names) {
    g_autoptr(GArray) counts = g_array_new(false, false, sizeof(unsigned));
    g_autoptr(GPtrArray) groups = device_name_groups(names, counts);
    unsigned shown = groups->len > MOST_NAMES + 1 ? MOST_NAMES : groups->len, more = 0;
    const char *text = shown ? pool_string(pool, groups->pdata[0]) : "";
    for (unsigned i = 1; i < shown; i++)
        text = phrase(pool, i + 1 == groups->len ? N_("%s and %s") : N_("%s, %s"), text, (char *)groups->pdata[i]);
    for (unsigned i = shown; i < counts->len; i++)
        more += g_array_index(counts, unsigned, i);
    return more ? phrase(pool, "%s and %u more", text, more) : text;
}

const char *devices_text(Pool *pool, const GPtrArray *devices) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    EACH (const Device, device, devices)
        g_ptr_array_add(names, (void *)device->place.name);
    return names_text(pool, names);
}

const char *as_sentence(Pool *pool, const char *text) {
    return !*text || strchr(".!?", text[strlen(text) - 1]) || g_str_has_suffix(text, "。") ? text
                                                                                           : phrase(pool, "%s.", text);
}

const char *fault_message(Pool *pool, const FaultHit *hit) {
    const Fd__ConsoleLine *console = hit->event->fault->console;
    const char *captured = fault_hit_attribute(hit, "message");
    if (console && (*console->message || *console->exception))
        return console->message;
    g_autofree char *logged = captured ? NULL : plog_message(hit->event->text);
    return captured ?: pool_string(pool, logged);
}

const char *exit_text(Pool *pool, const Fd__ProcessExit *exit) {
    if (exit->signal)
        return phrase(pool, "ended on signal %d (%s)", exit->signal, g_strsignal(exit->signal));
    return exit->status < 0 ? N_("ended with an unknown status") : phrase(pool, "exited with status %d", exit->status);
}

// An entry that only says who reported the error adds nothing to the error's own words.
static const char *in_own_words(Pool *pool, const FaultHit *hit, const char *exception, const char *message) {
    if (*exception && (!*message || fault_hit_is_traceback(hit)))
        return *message ? phrase(pool, "raised %s It logged: %s", exception, message)
                        : phrase(pool, "raised %s", exception);
    return phrase(pool, "logged: %s", message);
}

const char *fault_text(Pool *pool, const FaultHit *hit) {
    int exit_code = hit->event->fault->console ? hit->event->fault->console->exit_code : 0;
    if (exit_code)
        return as_sentence(pool,
                           exit_text(pool, &(Fd__ProcessExit){.status = exit_code, .signal = MAX(-exit_code, 0)}));
    const char *exception = as_sentence(pool, hit_exception(hit));
    const char *message = as_sentence(pool, fault_message(pool, hit));
    bool is_vague = !hit->entry || hit->entry->role == ROLE_ECHO || hit->entry->generic || fault_hit_is_unlisted(hit);
    bool names_its_end = hit->entry && !hit->entry->generic && !*exception && !fault_hit_is_unlisted(hit) &&
                         !hit->event->fault->unexplained && !g_str_equal(hit->event->fault->code, CATALOG_LOGGED_ERROR);
    if (is_vague && !names_its_end && (*exception || *message))
        return in_own_words(pool, hit, exception, message);
    const char *name = hit->entry ? hit->entry->name : hit->event->fault->code;
    // What an entry captures completes its name.
    bool is_captured = *message && !g_strcmp0(fault_hit_attribute(hit, "message"), fault_message(pool, hit));
    const char *cause = is_captured  ? phrase(pool, "%s: %s", name, message)
                        : *message   ? phrase(pool, "%s. It logged: %s", name, message)
                        : *exception ? phrase(pool, "%s. The exception was %s", name, exception)
                                     : phrase(pool, "%s.", name);
    return phrase(pool, fault_hit_role(hit) == ROLE_WAIT ? N_("gave up waiting: %s") : N_("failed: %s"), cause);
}

bool is_plain_bug(const FaultHit *hit) {
    return hit_is_job_error(hit) && hit->entry->action == ACTION_FIX_JOB &&
           !(fault_hit_is_traceback(hit) && *hit->event->fault->console->message);
}
