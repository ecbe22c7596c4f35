// RoCE ports that went down.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

typedef struct {
    Device *device;
    const PlacedEvent *down; // the Port event, if the port is polled
    int64_t down_us, up_us;
    const FaultHit *hit;
    const PathFailure *failure; // with this device at one end
} Outage;

typedef struct {
    GHashTable *by_device;
    GPtrArray *in_order;
} Outages;

static Outage *outage_of(const Outages *outages, Device *device, Pool *pool) {
    Outage *outage = g_hash_table_lookup(outages->by_device, device);
    if (!outage) {
        outage = POOL_NEW(pool, Outage);
        outage->device = device;
        g_hash_table_insert(outages->by_device, device, outage);
        g_ptr_array_add(outages->in_order, outage);
    }
    return outage;
}

static bool is_past(const Attempt *attempt, const Outage *outage, Candidates *out) {
    return outage->up_us &&
           (outage->up_us < attempt->start_us || attempt_outlived(attempt, outage->down_us, &out->recheck_us));
}

// Keeps each port's latest outage, unless an earlier one was long enough to have stopped the job.
static void read_port_changes(const Attempt *attempt, const Outages *outages, Candidates *out) {
    EACH_IN_ARRAY (const PlacedEvent, change, attempt->ports) {
        Outage *outage = outage_of(outages, change->device, out->pool);
        bool settled = outage->down && (!outage->up_us || (outage->up_us - outage->down_us > FATAL_OUTAGE_US &&
                                                           attempt->rank_count && !is_past(attempt, outage, out)));
        if (change->event->port->up)
            outage->up_us = outage->up_us ?: change->time_us;
        else if (!settled)
            *outage = (Outage){.device = change->device, .down = change, .down_us = change->time_us};
    }
}

static void read_faults(const Attempt *attempt, const Outages *outages, Pool *pool) {
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        if (fault_hit_role(hit) != ROLE_PORT || hit->stale || hit->event->fault->second_name || !hit->device ||
            hit->from_job)
            continue;
        Outage *outage = outage_of(outages, hit->device, pool);
        if (outage->hit || (outage->down && hit->time_us && hit->time_us < outage->down_us - FLAP_US))
            continue;
        outage->hit = hit;
        outage->down_us = outage->down ? outage->down_us : hit->time_us;
        outage->up_us = outage->up_us >= outage->down_us && outage->down_us ? outage->up_us : 0;
    }
}

// Teardown takes no port down, so a device's own CQE bears its outage out whenever it came.
static void read_path_failures(const Attempt *attempt, const Outages *outages) {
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

// With no failed traffic to bear it out, an outage counts only if the job needs the port and can have suffered.
static bool counts_alone(const Attempt *attempt, const Outage *outage, Candidates *out) {
    if (!attempt->rank_count)
        return !outage->up_us;
    bool long_enough = !outage->up_us || (outage->up_us - outage->down_us > FATAL_OUTAGE_US && attempt->gave_up_us);
    bool too_late = attempt->teardown_us && outage->down_us > attempt->teardown_us;
    return outage->device->run && spans_servers(attempt) && long_enough && !too_late &&
           !attempt_outlived(attempt, MAX(outage->down_us, attempt->start_us), &out->recheck_us);
}

static void blame_ports_of_server(const Attempt *attempt, const GPtrArray *outages, Candidates *out) {
    const Outage *first = outages->pdata[0];
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH (const Outage, outage, outages)
        g_ptr_array_add(devices, outage->device);
    bool is_only_polled = !first->failure && !first->hit;
    bool may_be_short =
        is_only_polled && (attempt_too_early(attempt, first->down_us, FATAL_OUTAGE_US, &out->recheck_us) ||
                           (!attempt->running && !attempt->gave_up_us && !attempt->ended_cleanly));
    const Fd__Event *traffic = first->failure ? first->failure->seen.event : NULL;
    bool may_be_cured = first->up_us && traffic && traffic->fact_case == FD__EVENT__FACT_CQE && traffic->cqe->retrying;
    Candidate candidate = {
        first->failure ? BASIS_PORT_AND_TRAFFIC : BASIS_PORT_ALONE,
        "port-down",
        may_be_short ? VERDICT_SUSPECTED : VERDICT_CONFIRMED,
        ACTION_CHECK_NETWORK,
        .since_us = first->down_us,
        .advice = N_("Check the optical module, the cable and the switch port with `hccn_tool -i DEVICE -link_stat -g` "
                     "and `hccn_tool -i DEVICE -optical -g`."),
        .code = first->hit ? first->hit->event->fault->code : NULL,
        .blame = BLAME_NETWORK,
        .by_server = true,
        .held_until_us = is_only_polled ? first->down_us + FLAP_US
                         : may_be_cured ? path_in_doubt_until(attempt, first->failure)
                                        : 0,
    };
    Candidate *found = candidate_add(out, candidate, devices);
    bool several = candidate_names_several(found);
    const char *effect = !first->failure ? ""
                         : several       ? N_(", and their peers could not reach them")
                                         : N_(", and its peers could not reach it");
    if (first->down || !first->hit)
        candidate_says(out, found, several ? N_("lost their network links%s.") : N_("lost its network link%s."),
                       effect);
    else
        candidate_says(out, found, several ? N_("have a port fault (%s)%s.") : N_("has a port fault (%s)%s."),
                       first->hit->entry->name, effect);
    EACH (const Outage, outage, outages) {
        PlacedEvent seen = outage->hit ? hit_placed(outage->hit) : *outage->down;
        candidate_cite(found, &seen, *seen.event->text ? NULL : N_("link down"));
        if (outage->failure)
            candidate_cite(found, &outage->failure->seen, NULL);
    }
}

static void blame_ports(const Attempt *attempt, const GPtrArray *outages, Candidates *out) {
    KeyedLists by_server = keyed_lists(out->pool);
    EACH (const Outage, outage, outages)
        keyed_lists_add(&by_server, outage->device->server, outage);
    EACH (const GPtrArray, group, by_server.lists)
        blame_ports_of_server(attempt, group, out);
}

// A port that went down under the job and stayed down is broken, though the job got by without it.
static void blame_ports_left_down(const Attempt *attempt, const Outages *outages, Candidates *out) {
    EACH (const Outage, outage, outages->in_order) {
        if (outage->down && !outage->up_us && outage->device->run && spans_servers(attempt) &&
            outage->down_us > attempt->start_us && attempt->end_us - outage->down_us > FATAL_OUTAGE_US)
            clue_add(out, BASIS_PORT_ALONE, blame_ports, (Clue){outage, {.to_blame_of = {outage->device}}});
    }
}

void rule_port(const Attempt *attempt, Candidates *out) {
    Outages outages = {pool_table(out->pool), pool_list(out->pool)};
    read_port_changes(attempt, &outages, out);
    read_faults(attempt, &outages, out->pool);
    if (attempt->ended_cleanly) {
        blame_ports_left_down(attempt, &outages, out);
        return;
    }
    read_path_failures(attempt, &outages);
    bool may_have_suffered = attempt->running || attempt->gave_up_us || attempt->cancelled_us;
    EACH (const Outage, outage, outages.in_order) {
        if ((!outage->down && !outage->hit) || is_past(attempt, outage, out))
            continue;
        Clue clue = {outage, {.to_blame_of = {outage->device}}};
        if (outage->failure) {
            clue_add(out, BASIS_PORT_AND_TRAFFIC, blame_ports, clue);
        } else if (counts_alone(attempt, outage, out)) {
            // A port that was down before the job began may not be one that it uses.
            clue.gives_way.to_any = attempt->rank_count && outage->down_us < attempt->start_us;
            clue.gives_way.unless_death = attempt->rank_count && !may_have_suffered;
            clue_add(out, BASIS_PORT_ALONE, blame_ports, clue);
        }
    }
}
