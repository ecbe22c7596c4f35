#include "aggregator/diagnose/faults/hit.h"

#include "common/facts.h"
#include "common/order.h"
#include "common/text.h"

FaultRole fault_hit_role(const FaultHit *hit) {
    return hit->entry ? hit->entry->role : ROLE_OTHER;
}

bool fault_hit_is_unlisted(const FaultHit *hit) {
    return g_str_equal(hit->event->fault->code, CATALOG_UNLISTED_ERROR);
}

bool fault_hit_is_traceback(const FaultHit *hit) {
    return g_str_has_prefix(hit->event->fault->code, CATALOG_TRACEBACK);
}

bool fault_hit_is_polled(const FaultHit *hit) {
    return fact_kind(hit->event) == FACT_DRIVER_FAULT;
}

bool fault_is_undated(const Fd__Fault *fault) {
    return fault->during_job && !g_str_equal(fault->code, FACT_LINK_DOWN_CODE);
}

bool fault_hit_is_alarm(const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    FaultRole role = fault_hit_role(hit);
    return (role == ROLE_DEVICE || role == ROLE_PORT) && blame_is_hardware(catalog_blame(hit->entry)) && hit->device &&
           !hit->from_job && (!fault->during_job || fault_hit_is_polled(hit)) && !fault->incidental && !fault->cleared;
}

int fault_hit_rank(const FaultHit *hit) {
    const Fd__ConsoleLine *line = hit->event->fault->console;
    return hit->place.rank >= 0 || !line ? hit->place.rank : line->rank;
}

const char *fault_hit_attribute(const FaultHit *hit, const char *name) {
    const Fd__Fault *fault = hit->event->fault;
    for (size_t i = 0; i < fault->n_attributes; i++)
        if (g_str_equal(fault->attributes[i]->name, name))
            return fault->attributes[i]->value;
    return NULL;
}

static Span after_digits(Span text) {
    while (text.len && g_ascii_isdigit(*text.at))
        text = span_skip(text, 1);
    return text;
}

// Empty if it is no plog line. The thread is bare or in brackets.
static Span plog_words(const char *key_log) {
    Span text = span_trim(span_after(span_after(span_after(span_until(span_of(key_log), "\n"), "] "), "):"), " "));
    if (span_starts(text, "[") && span_has(span_until(text, "]"), ":"))
        text = span_trim(span_after(text, "]"));
    Span rest = after_digits(span_skip(text, span_starts(text, "[")));
    if (rest.len + 1 < text.len && span_starts(rest, span_starts(text, "[") ? "]" : " "))
        text = span_trim(span_skip(rest, 1));
    return text;
}

char *plog_message(const char *key_log) {
    enum { MESSAGE_BYTES = 200 };
    Span message = plog_words(key_log);
    return message.len ? text_clean(message, MESSAGE_BYTES) : NULL;
}

Span error_words(const Fd__Event *error) {
    Span words = plog_words(error->text);
    return words.len ? words : span_of(error->text);
}

char *fault_hit_file_key(const FaultHit *hit) {
    return g_strconcat(hit->event->node, "\n", hit->event->file, NULL);
}

int64_t fault_hit_last_us(const FaultHit *hit) {
    return hit->time_us + MAX(hit->event->last_us - hit->event->time_us, 0);
}

static bool is_generic(const FaultHit *hit) {
    return hit->entry && hit->entry->generic;
}

int fault_hit_compare(const FaultHit *a, const FaultHit *b) {
    return ORDER(a->time_us ?: INT64_MAX, b->time_us ?: INT64_MAX)
               ?: text_compare_natural(a->event->node, b->event->node)
               ?: g_strcmp0(a->event->file, b->event->file)
               ?: ORDER(a->event->offset, b->event->offset)
               ?: ORDER(is_generic(a), is_generic(b))
               ?: g_strcmp0(a->event->fault->code, b->event->fault->code)
               ?: g_strcmp0(a->place.name, b->place.name)
               ?: g_strcmp0(a->event->text, b->event->text);
}
