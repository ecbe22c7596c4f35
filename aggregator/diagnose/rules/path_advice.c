#include "aggregator/diagnose/rules/path_advice.h"

#include <string.h>

#include "common/each.h"
#include "common/phrase.h"

// The address of the port that could not be reached, or "".
static const char *target_address(const PathFailure *failure) {
    const Fd__Event *line = failure->seen.event;
    if (line->fact_case == FD__EVENT__FACT_CQE && *line->cqe->remote->address)
        return line->cqe->remote->address;
    if (line->fact_case == FD__EVENT__FACT_KV_LINK)
        return line->kv_link->remote_address;
    EACH (const Fd__Event, event, failure->to->run ? failure->to->run->addresses : NULL)
        if (event->fact_case == FD__EVENT__FACT_IDENTITY && *event->identity->address)
            return event->identity->address;
    return "";
}

// NULL for an end that is not known as a device of some server.
static const char *host_of(const Device *end) {
    return !end || end->place.device < 0 ? NULL : end->server ? end->server->place.name : end->place.node;
}

const char *path_checks(Pool *pool, const PathFailure *failure) {
    const Device *from = failure->from, *to = failure->to;
    const char *address = target_address(failure);
    const char *at_target =
        host_of(to) ? phrase(pool, "run `hccn_tool -i %d -link_stat -g` on %s", to->place.device, host_of(to))
                    : phrase(pool, "check the port of %s", *address ? address : to->place.name);
    if (!host_of(from))
        return at_target;
    int device = from->place.device;
    // This form of the command takes neither an IPv6 address nor an endpoint id.
    if (g_hostname_is_ip_address(address) && !strchr(address, ':'))
        return phrase(pool,
                      "run `hccn_tool -i %d -link_stat -g` and `hccn_tool -i %d -ping -g address %s` on %s, and %s",
                      device, device, address, host_of(from), at_target);
    return phrase(pool, "run `hccn_tool -i %d -link_stat -g` on %s, and %s", device, host_of(from), at_target);
}
