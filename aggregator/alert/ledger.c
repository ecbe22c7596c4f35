#include "aggregator/alert/ledger.h"

#include "common/each.h"

Ledger *ledger_new(LedgerHooks hooks) {
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){g_ptr_array_new_with_free_func((GDestroyNotify)incident_free), silences_new(), hooks};
    return ledger;
}

void ledger_free(Ledger *ledger) {
    g_ptr_array_unref(ledger->incidents);
    g_array_unref(ledger->silences);
    g_free(ledger);
}

Incident *ledger_find(const Ledger *ledger, const char *id) {
    EACH (Incident, incident, ledger->incidents)
        if (g_str_equal(incident->id, id))
            return incident;
    return NULL;
}

void ledger_revise(Incident *incident, int64_t now_us) {
    incident->revision++;
    incident->updated_us = now_us;
    incident->unsaved = true;
}

void ledger_resolve(Incident *incident, const char *resolution, int64_t now_us) {
    incident->resolved_us = now_us;
    incident->resolution = g_strdup(resolution);
    ledger_revise(incident, now_us);
}

bool ledger_persists(const Ledger *ledger, const Incident *incident) {
    return ledger->hooks.persists && ledger->hooks.persists(incident->claim, ledger->hooks.user);
}

void ledger_acknowledge(Incident *incident, const char *by, int64_t now_us) {
    if (incident->acknowledged_us)
        return;
    incident->acknowledged_us = now_us;
    incident->acknowledged_by = g_strdup(by);
    ledger_revise(incident, now_us);
}

// ABS keeps a clock that was stepped back from putting things off for as long as the step.
static const char *resolution_due(const Incident *incident, int64_t now_us) {
    if (incident->missing_us)
        return ABS(now_us - incident->missing_us) >= LEDGER_CLEAR_AFTER_US ? "cleared" : NULL;
    if (!incident->ended_us || incident->standing)
        return NULL;
    if (incident->recovered_us && !claim_blames_hardware(incident->claim))
        return ABS(now_us - incident->recovered_us) >= LEDGER_CLEAR_AFTER_US ? "recovered" : NULL;
    return incident->acknowledged_us || ABS(now_us - incident->ended_us) >= LEDGER_HOLD_US ? "job-ended" : NULL;
}

static void resolve_if_due(const Ledger *ledger, Incident *incident, int64_t now_us) {
    if (!ledger_persists(ledger, incident)) {
        const char *resolution = resolution_due(incident, now_us);
        if (resolution)
            ledger_resolve(incident, resolution, now_us);
    } else if (!incident->missing_us && !incident->standing) {
        // Only the node keeps it open from here on, so it ends as soon as the node is well.
        incident->missing_us = now_us;
        incident->unsaved = true;
    }
}

// Whoever heard that it fires hears that it is resolved, silence or not.
static bool is_worth_telling(const Ledger *ledger, const Incident *incident, int64_t now_us) {
    if (incident->told_revision == incident->revision)
        return false;
    return incident->resolved_us ? incident->told_firing : !silences_cover(ledger->silences, incident, now_us);
}

static void announce(const Ledger *ledger, Incident *incident, int64_t now_us) {
    bool tell = is_worth_telling(ledger, incident, now_us);
    if (tell) {
        incident->told_revision = incident->revision;
        incident->told_firing = !incident->resolved_us;
    }
    if (tell || incident->unsaved)
        ledger->hooks.changed(incident, tell, ledger->hooks.user);
    incident->unsaved = false;
}

void ledger_settle(Ledger *ledger, int64_t now_us) {
    for (unsigned i = 0; i < ledger->incidents->len;) {
        Incident *incident = ledger->incidents->pdata[i];
        // First, so that one which is over as soon as it is known is still told.
        announce(ledger, incident, now_us);
        if (!incident->resolved_us && (incident->missing_us || incident->ended_us)) {
            resolve_if_due(ledger, incident, now_us);
            announce(ledger, incident, now_us);
        }
        if (incident->resolved_us && now_us - incident->resolved_us > LEDGER_HOLD_US)
            g_ptr_array_remove_index(ledger->incidents, i);
        else
            i++;
    }
}
