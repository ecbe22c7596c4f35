// RoCE ports that went down.
#include "aggregator/diagnose/rules/rules.h"

typedef struct {
    Device *device;
    const PlacedEvent *down; // the Port event, if the port is polled
    int64_t down_us, up_us;
    const FaultHit *hit;
    const PathFailure *failure; // a failed contact with this device at one end
} Outage;

typedef struct {
    GHashTable *by_device;
    GPtrArray *in_order;
} Outages;

static Outage *outage_of(Attempt *attempt, const Outages *outages, Device *device) {
    Outage *outage = g_hash_table_lookup(outages->by_device, device);
    if (!outage) {
        outage = POOL_NEW(attempt->pool, Outage);
        outage->device = device;
        g_hash_table_insert(outages->by_device, device, outage);
        g_ptr_array_add(outages->in_order, outage);
    }
    return outage;
}

static bool is_history(Attempt *attempt, const Outage *outage) {
    return outage->up_us &&
           (outage->up_us < attempt->start_us || attempt_outlived(attempt, outage->down_us, &attempt->recheck_us));
}

// Keeps each port's latest outage, unless an earlier one was long enough to have stopped the job.
static void read_port_changes(Attempt *attempt, const Outages *outages) {
    EACH_IN_ARRAY (const PlacedEvent, change, attempt->ports) {
        Outage *outage = outage_of(attempt, outages, change->device);
        bool settled = outage->down && (!outage->up_us || (outage->up_us - outage->down_us > FATAL_OUTAGE_US &&
                                                           attempt->rank_count && !is_history(attempt, outage)));
        if (change->event->port->up)
            outage->up_us = outage->up_us ? outage->up_us : change->time_us;
        else if (!settled)
            *outage = (Outage){.device = change->device, .down = change, .down_us = change->time_us};
    }
}

static void read_faults_and_contacts(Attempt *attempt, const Outages *outages) {
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        bool is_of_port = hit->entry && hit->entry->role == ROLE_PORT && !hit->stale && !hit->event->fault->second_name;
        Device *device = is_of_port ? hit->device : NULL;
        Outage *outage = device && !hit->from_job ? outage_of(attempt, outages, device) : NULL;
        if (!outage || outage->hit || (outage->down && hit->time_us && hit->time_us < outage->down_us - FLAP_US))
            continue;
        outage->hit = hit;
        outage->down_us = outage->down ? outage->down_us : hit->time_us;
        outage->up_us = outage->up_us >= outage->down_us && outage->down_us ? outage->up_us : 0;
    }
    // Teardown takes no port down, so a contact bears an outage out whenever it failed.
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures) {
        const Device *ends[] = {failure->from, failure->to};
        for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
            Outage *outage = g_hash_table_lookup(outages->by_device, ends[i]);
            bool in_outage = outage && (!outage->up_us || failure->seen.time_us < outage->up_us + FATAL_OUTAGE_US);
            if (in_outage && !outage->failure && (failure->stands || (failure->is_cqe && i == 0)))
                outage->failure = failure;
        }
    }
}

// With no failed contact to bear it out, an outage counts only if the job needs the port and can have suffered.
static bool counts_alone(Attempt *attempt, const Outage *outage) {
    if (!attempt->rank_count)
        return !outage->up_us;
    bool long_enough = !outage->up_us || (outage->up_us - outage->down_us > FATAL_OUTAGE_US && attempt->gave_up_us);
    int64_t hit_job_us = MAX(outage->down_us, attempt->start_us);
    bool too_late = attempt->teardown_us && outage->down_us > attempt->teardown_us;
    bool has_failed = attempt->running || attempt->gave_up_us || attempt->fatal_us || attempt->cancelled_us;
    bool is_dated = outage->down_us >= attempt->start_us || !attempt->report->findings->len;
    return outage->device->run && spans_servers(attempt) && long_enough && !too_late && has_failed && is_dated &&
           !attempt_outlived(attempt, hit_job_us, &attempt->recheck_us);
}

static bool is_short(Attempt *attempt, const Outage *outage, int64_t limit_us) {
    return !outage->failure && !outage->hit &&
           (attempt_too_early(attempt, outage->down_us, limit_us, &attempt->recheck_us) ||
            (!attempt->running && !attempt->gave_up_us));
}

static void blame_ports(Attempt *attempt, const GPtrArray *outages) {
    const Outage *first = outages->pdata[0];
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (const Outage, outage, outages)
        g_ptr_array_add(devices, outage->device);
    bool by_cqe = first->failure && first->failure->is_cqe;
    Charge charge = {"port-down",
                     is_short(attempt, first, FATAL_OUTAGE_US) ? VERDICT_SUSPECTED : VERDICT_CONFIRMED,
                     ACTION_CHECK_NETWORK,
                     by_cqe ? SYMPTOM_CQE : 0,
                     first->down_us,
                     attempt->running && is_short(attempt, first, FLAP_US),
                     "Check the optical module, the cable and the switch port: `hccn_tool -i <id> -link_stat -g` and "
                     "`-optical -g` on that node.",
                     .by_server = true};
    Finding *finding = finding_add(attempt, charge, devices);
    const char *effect = first->failure ? ", and its peers could not reach it" : "";
    if (first->down || !first->hit)
        finding_says(attempt, finding, "lost its network link%s.", effect);
    else
        finding_says(attempt, finding, "has a port fault (%s)%s.", first->hit->entry->name, effect);
    finding->code = first->hit ? report_keep(attempt->report, first->hit->event->fault->code) : NULL;
    EACH (const Outage, outage, outages) {
        PlacedEvent seen = outage->hit ? hit_placed(outage->hit) : *outage->down;
        finding_cite(attempt, finding, &seen, *seen.event->text ? NULL : "link down");
        if (outage->failure)
            finding_cite(attempt, finding, &outage->failure->seen, NULL);
    }
}

// The ports of one server make one finding. Those that failed contacts bear out come first.
void rule_port_down(Attempt *attempt) {
    Outages outages = {pool_table(attempt->pool), pool_list(attempt->pool)};
    read_port_changes(attempt, &outages);
    read_faults_and_contacts(attempt, &outages);
    for (int borne_out = 1; borne_out >= 0; borne_out--) {
        GHashTable *by_server = pool_table(attempt->pool);
        GPtrArray *groups = pool_list(attempt->pool);
        EACH (Outage, outage, outages.in_order) {
            if ((!outage->down && !outage->hit) || outage->device->blamed || is_history(attempt, outage) ||
                !(borne_out ? outage->failure != NULL : counts_alone(attempt, outage)))
                continue;
            GPtrArray *group = g_hash_table_lookup(by_server, outage->device->server);
            if (!group) {
                g_ptr_array_add(groups, group = pool_list(attempt->pool));
                g_hash_table_insert(by_server, outage->device->server, group);
            }
            g_ptr_array_add(group, outage);
        }
        EACH (const GPtrArray, group, groups)
            blame_ports(attempt, group);
    }
}
