#include "aggregator/diagnose/advice.h"

#include <string.h>

#include "aggregator/diagnose/placeholders.h"
#include "common/each.h"
#include "common/settings.h"

static const char *filled_in(Report *report, const Attempt *attempt, const char *advice, AdviceSubject subject) {
    bool needs_card = subject.node && subject.device >= 0 && strstr(advice, "CARD");
    const Server *server = needs_card ? g_hash_table_lookup(attempt->servers_by_name, subject.node) : NULL;
    EACH (const Fd__Event, event, server ? server->events : NULL)
        if (event->fact_case == FD__EVENT__FACT_SETTING && event->device == subject.device &&
            g_str_equal(event->setting->name, SETTING_CARD_AND_CHIP))
            subject.card_and_chip = event->setting->value;
    return placeholders_fill(report->pool, advice, subject);
}

static AdviceSubject subject_of_fault(const RankedFault *fault) {
    const FaultOccurrence *first = &g_array_index(fault->occurrences, FaultOccurrence, 0);
    return (AdviceSubject){first->node, first->device, first->pid, .captured = first->attributes};
}

static AdviceSubject subject_of_finding(const Report *report, const Finding *finding) {
    AdviceSubject subject = {.device = -1, .pid = finding->pid};
    EACH (const RankedFault, fault, report->faults)
        if (g_strcmp0(fault->code, finding->code) == 0)
            subject = subject_of_fault(fault);
    if (!finding->places->len)
        return subject;
    Place place = finding->advised.name ? finding->advised : g_array_index(finding->places, Place, 0);
    return (AdviceSubject){place.node, place.device, finding->pid >= 0 ? finding->pid : place.pid,
                           .captured = subject.captured};
}

void advice_fill_in(Report *report, const Attempt *attempt) {
    EACH (Finding, finding, report->findings)
        finding->advice = filled_in(report, attempt, finding->advice, subject_of_finding(report, finding));
    EACH (RankedFault, fault, report->faults) {
        if (!fault->entry)
            continue;
        report_keep_phrase(report, fault->entry->name);
        report_keep_phrase(report, fault->entry->description);
        unsigned count = g_strv_length((char **)fault->entry->advice);
        fault->advice = (const char **)pool_alloc(report->pool, (count + 1) * sizeof *fault->advice);
        for (unsigned i = 0; i < count; i++)
            fault->advice[i] = filled_in(report, attempt, fault->entry->advice[i], subject_of_fault(fault));
    }
}
