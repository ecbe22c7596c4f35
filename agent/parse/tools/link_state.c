// Turns successive link histories of a port into Port events, and a long outage into the link-down fault.
#include "agent/parse/tools/node_state.h"

#include "common/walltime.h"

#define FAULT_LINK_DOWN "Comp_Network_Custom_01"
// Retransmission bridges an outage up to this long.
#define LONGEST_FLAP_US (30 * US_PER_S)
// On the first poll, changes this recent are reported too: they may have happened while the agent restarted.
#define FIRST_POLL_LOOKBACK_US (300 * US_PER_S)
// Smaller differences between the clocks come from the delay in asking: a call's, or a collection script's.
#define POLLED_SKEW_US (3 * US_PER_S)
#define SNAPSHOT_SKEW_US (600 * US_PER_S)

// What to add to a printed time to get the host's wall clock.
static int64_t clock_correction_us(const ToolAnswer *answer, const LinkHistory *history) {
    bool polled = answer->kind == ANSWER_POLLED;
    int64_t zone_us = polled ? answer->origin->zone_offset_us : 0;
    int64_t skew_us = answer->wall_us / US_PER_S * US_PER_S - zone_us - history->now_us;
    bool skewed = answer->wall_us && ABS(skew_us) > (polled ? POLLED_SKEW_US : SNAPSHOT_SKEW_US);
    return zone_us + (skewed ? skew_us : 0);
}

static bool continues_with(const LinkHistory *history, int from, const LinkHistory *earlier) {
    for (int i = 0; from + i < history->count; i++) {
        const LinkRecord *record = &history->records[from + i];
        if (i >= earlier->count)
            return i > 0;
        if (record->printed_us != earlier->records[i].printed_us || record->up != earlier->records[i].up)
            return false;
    }
    return true;
}

// Goes by the order of the records and not by their times, which can tie or step back.
static int count_new_records(const Reading *reading, const LinkState *link, const LinkHistory *history) {
    int count = 0;
    if (link->known) {
        while (!continues_with(history, count, &link->history))
            count++;
        return count;
    }
    if (reading->answer->kind != ANSWER_POLLED)
        return history->count;
    while (count < history->count &&
           (count == 0 || history->now_us - history->records[count].printed_us <= FIRST_POLL_LOOKBACK_US))
        count++;
    return count;
}

static void report_outage(const Reading *reading, LinkState *link) {
    if (!link->down || link->down_reported)
        return;
    link->down_reported = true;
    bool during_job = reading->answer->kind == ANSWER_AFTER && link->known;
    reading_fault_happened(reading, reading->command.id, FAULT_LINK_DOWN, link->down_wall_us, during_job);
}

static void apply_record(const Reading *reading, LinkState *link, const LinkRecord *record, int64_t correction_us) {
    if (record->printed_us - link->down_printed_us > LONGEST_FLAP_US)
        report_outage(reading, link);
    link->down = !record->up;
    link->down_reported = false;
    link->down_printed_us = record->printed_us;
    link->down_wall_us = record->printed_us + correction_us;

    g_autofree char *text =
        g_strdup_printf("%s LINK %s", walltime_format_seconds(link->down_wall_us).text, record->up ? "UP" : "DOWN");
    Fd__Port port = FD__PORT__INIT;
    port.up = record->up;
    Fd__Event event = reading_event(reading, reading->command.id);
    event.wall_us = link->down_wall_us;
    event.time_us = event.wall_us - reading->answer->origin->zone_offset_us;
    event.offset = link->changes++;
    event.text = text;
    event.fact_case = FD__EVENT__FACT_PORT;
    event.port = &port;
    event_emit(reading->tracker->sink, &event);
}

void link_state_read(const Reading *reading) {
    LinkHistory history;
    if (!output_link_history(reading->answer->output, &history))
        return;
    DeviceState *device = &reading->tracker->devices[reading->command.id];
    LinkState *link = &device->link;
    device->address.has_port = true;
    if (reading->answer->kind != ANSWER_BEFORE) {
        int64_t correction_us = clock_correction_us(reading->answer, &history);
        for (int i = count_new_records(reading, link, &history); i-- > 0;)
            apply_record(reading, link, &history.records[i], correction_us);
        // A port that a job left down gets no later chance to be reported.
        if (reading->answer->kind == ANSWER_AFTER || history.now_us - link->down_printed_us > LONGEST_FLAP_US)
            report_outage(reading, link);
    }
    link->history = history;
    link->known = true;
}
