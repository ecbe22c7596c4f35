// Evidence that the aggregator itself lost or refused, as gaps in the job's report.
#include "aggregator/live/internal.h"

#define PAST_THE_LIMIT "past the limit on events or on ranks; only the earliest were kept"

// Without a time, so that the engine takes a later count for the same gap.
static void file_gap(Fleet *fleet, const Presence *presence, const char *reason, uint64_t lost, int64_t now_us) {
    Fd__Gap gap = FD__GAP__INIT;
    gap.reason = EVENT_STRING(reason);
    gap.lost = lost;
    Fd__Event event = FD__EVENT__INIT;
    event.node = presence->node->record.name;
    event.fact_case = FD__EVENT__FACT_GAP;
    event.gap = &gap;
    life_file(fleet, presence->job, fleet_number(fleet, &event), now_us);
}

void losses_state_damage(Fleet *fleet, const Presence *presence, int64_t now_us) {
    file_gap(fleet, presence, "earlier events were lost with the aggregator's damaged database", 0, now_us);
}

void losses_state_refusals(Fleet *fleet, Presence *presence, int64_t now_us) {
    if (presence->refused > presence->refused_stated)
        file_gap(fleet, presence, PAST_THE_LIMIT, presence->refused, now_us);
    presence->refused_stated = presence->refused;
}

void losses_refuse(Fleet *fleet, Presence *presence, int64_t now_us) {
    if (++presence->refused >= 2 * presence->refused_stated)
        losses_state_refusals(fleet, presence, now_us);
}

void losses_recall(Presence *presence, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_GAP && g_str_equal(event->gap->reason, PAST_THE_LIMIT))
        presence->refused = presence->refused_stated = MAX(presence->refused, event->gap->lost);
}
