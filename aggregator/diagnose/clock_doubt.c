#include "aggregator/diagnose/clock_doubt.h"

#include <stdlib.h>

#include "common/each.h"
#include "common/walltime.h"

static GHashTable *blamed_names(const Report *report) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Finding, finding, report->findings)
        EACH_IN_ARRAY (const Place, place, finding->places)
            g_hash_table_add(names, (void *)place->name);
    return names;
}

// That its server is blamed bears out the first finding on a device, but not each further one.
static bool is_borne_out(const Finding *finding, GHashTable *blamed, bool is_first) {
    EACH_IN_ARRAY (const Place, place, finding->places)
        if (!g_hash_table_contains(blamed, place->name) &&
            !(is_first && place->node && g_hash_table_contains(blamed, place->node)))
            return false;
    return true;
}

static void add_suspects(Report *report, Finding *finding, const Report *other) {
    g_autoptr(GHashTable) listed = blamed_names(report);
    EACH_IN_ARRAY (const Place, place, finding->suspects)
        g_hash_table_add(listed, (void *)place->name);
    EACH (const Finding, alternative, other->findings) {
        EACH_IN_ARRAY (const Place, place, alternative->places) {
            Place kept = *place;
            kept.name = report_keep(report, place->name);
            kept.node = report_keep(report, place->node);
            if (g_hash_table_add(listed, (void *)kept.name))
                g_array_append_val(finding->suspects, kept);
        }
    }
}

static void withdraw_blame(Report *report, Finding *finding, ClockDoubt doubt) {
    g_array_append_vals(finding->suspects, finding->places->data, finding->places->len);
    g_array_set_size(finding->places, 0);
    finding->state = VERDICT_UNDETERMINED;
    finding->action = ACTION_INVESTIGATE;
    finding->blame = BLAME_UNKNOWN;
    finding->rank = -1;
    const char *offset = phrase(report->pool,
                                doubt.ahead_us > 0 ? N_("The logs of %s begin %lld s after the others'.")
                                                   : N_("The logs of %s begin %lld s before the others'."),
                                doubt.node->name, llabs(doubt.ahead_us) / US_PER_S);
    finding->summary = phrase(
        report->pool,
        "%s That may be a late start, or another clock or time zone, and the culprit depends on which. One reading: %s",
        offset, finding->summary);
    finding->advice = phrase(report->pool,
                             "Compare `date` in the job's containers on %s and on another server. If they agree, "
                             "find what delayed the later start.",
                             doubt.node->name);
}

// Brings all else that names a culprit into line with the findings.
static void restate(Report *report) {
    g_autoptr(GHashTable) blamed = blamed_names(report);
    g_ptr_array_set_size(report->root_cause_devices, 0);
    report->state = VERDICT_UNDETERMINED;
    EACH (const Finding, finding, report->findings) {
        report->state = MAX(report->state, finding->state);
        EACH_IN_ARRAY (const Place, place, finding->places)
            g_ptr_array_add(report->root_cause_devices, (void *)place->name);
    }
    if (!report->root_cause_devices->len)
        g_ptr_array_add(report->root_cause_devices, (void *)UNKNOWN_DEVICE);
    report->summary = ((const Finding *)report->findings->pdata[0])->summary;
    EACH_IN_ARRAY (WaitVertex, vertex, report->vertices)
        vertex->is_culprit &= g_hash_table_contains(blamed, vertex->place.name);
    EACH_IN_ARRAY (AttemptSummary, attempt, report->attempts) {
        if (attempt->number != report->attempt)
            continue;
        attempt->state = report->state;
        attempt->summary = report->summary;
        g_ptr_array_set_size(attempt->devices, 0);
        EACH (const Finding, finding, report->findings)
            EACH_IN_ARRAY (const Place, place, finding->places)
                g_ptr_array_add(attempt->devices, (void *)place->name);
    }
}

Report *report_despite_clocks(Report *likelier, Report *other, ClockDoubt doubt) {
    if (!likelier || !other) {
        report_unref(other);
        return likelier;
    }
    bool only_other_fails = !likelier->findings->len && other->findings->len;
    Report *report = only_other_fails ? other : likelier;
    g_autoptr(Report) dropped = only_other_fails ? likelier : other;
    g_autoptr(GHashTable) blamed = blamed_names(dropped);
    bool has_changed = false;
    EACH (Finding, finding, report->findings) {
        if (!is_borne_out(finding, blamed, finding == report->findings->pdata[0])) {
            withdraw_blame(report, finding, doubt);
            has_changed = true;
        }
        if (finding->state == VERDICT_UNDETERMINED)
            add_suspects(report, finding, dropped);
    }
    if (has_changed)
        restate(report);
    return report;
}
