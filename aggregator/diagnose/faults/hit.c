#include "aggregator/diagnose/faults/hit.h"

#include "common/order.h"
#include "common/text.h"

FaultRole fault_hit_role(const FaultHit *hit) {
    return hit->entry ? hit->entry->role : ROLE_OTHER;
}

bool fault_hit_is_unlisted(const FaultHit *hit) {
    return g_str_equal(hit->event->fault->code, CATALOG_UNLISTED_ERROR);
}

const char *fault_hit_attribute(const FaultHit *hit, const char *name) {
    const Fd__Fault *fault = hit->event->fault;
    for (size_t i = 0; i < fault->n_attributes; i++)
        if (g_str_equal(fault->attributes[i]->name, name))
            return fault->attributes[i]->value;
    return NULL;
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
