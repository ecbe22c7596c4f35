#include "aggregator/act/breaker.h"

#include "aggregator/live/service.h"
#include "common/each.h"

enum { SMALL_FLEETS_MAX_OUT = 3 };

// A tenth. A small fleet may lose a few more, but never over half.
static unsigned usual_max_out(unsigned nodes) {
    return MAX(MAX(nodes / 10, MIN(nodes / 2, SMALL_FLEETS_MAX_OUT)), 1);
}

BreakerLoad breaker_load(const Breaker *breaker, const Fleet *fleet, const ActSettings *settings, int64_t now_us) {
    BreakerLoad load = {0};
    unsigned nodes = 0;
    int64_t window_us = MAX(now_us - BREAKER_WINDOW_S * US_PER_S, breaker->reset_us);
    EACH (const FleetNode, node, fleet->nodes) {
        ServiceState state = service_of_node(node);
        nodes += node->record.heard_us != 0;
        load.out += state.service == SERVICE_OUT;
        load.lately_out += state.service == SERVICE_OUT && state.since_us > window_us;
    }
    load.max_out = settings->max_out ? (unsigned)settings->max_out : usual_max_out(nodes);
    return load;
}

const char *breaker_objection(BreakerLoad load, const ActSettings *settings, Pool *pool) {
    if (load.out > load.max_out)
        return phrase(pool, "%u nodes are out of service, and --act-max-out allows %u.", load.out, load.max_out);
    if (load.lately_out > (unsigned)settings->max_rate)
        return phrase(pool, "%u nodes went out of service within %d minutes, and --act-max-rate allows %d.",
                      load.lately_out, BREAKER_WINDOW_S / 60, settings->max_rate);
    return NULL;
}
