#include "fdctl/comm/traffic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/order.h"

static const struct {
    const char *name;
    double large_above_mb; // 0 for what is not a wire
} links[] = {
    [LINK_RDMA] = {"RDMA", 0.5},     [LINK_HCCS] = {"HCCS", 32}, [LINK_PCIE] = {"PCIE", 32},
    [LINK_SDMA] = {"SDMA", 0},       [LINK_SIO] = {"SIO", 32},   [LINK_LOCAL] = {"LOCAL", 0},
    [LINK_UNKNOWN] = {"UNKNOWN", 0},
};

const char *link_name(LinkType link) {
    return links[link].name;
}

LinkType link_from_name(const char *name) {
    LinkType link = 0;
    while (link < LINK_UNKNOWN && g_ascii_strcasecmp(name, links[link].name) != 0)
        link++;
    return link;
}

bool link_is_wire(LinkType link) {
    return links[link].large_above_mb > 0;
}

bool link_packet_is_large(LinkType link, double size_mb) {
    return link_is_wire(link) && size_mb > links[link].large_above_mb;
}

double quotient(double a, double b) {
    return b != 0 ? a / b : 0;
}

double ratio(double a, double b) {
    return round(quotient(a, b) * 1e4) / 1e4;
}

Flow *traffic_flow(Traffic *traffic, LinkType link) {
    if (!traffic->flows[link])
        traffic->flows[link] = g_new0(Flow, 1);
    return traffic->flows[link];
}

void traffic_add_packets(Traffic *traffic, LinkType link, Packets packets) {
    Flow *flow = traffic_flow(traffic, link);
    size_t capacity = flow->size_count ? (size_t)1 << g_bit_storage(flow->size_count) : 1;
    traffic->flows[link] = flow = g_realloc(flow, sizeof(Flow) + capacity * sizeof(Packets));
    flow->sizes[flow->size_count++] = packets;
}

void traffic_add(Traffic *total, const Traffic *part) {
    total->elapse_ms += part->elapse_ms;
    total->transit_ms += part->transit_ms;
    total->wait_ms += part->wait_ms;
    total->sync_ms += part->sync_ms;
    total->idle_ms += part->idle_ms;
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        const Flow *flow = part->flows[link];
        if (!flow)
            continue;
        traffic_flow(total, link)->size_mb += flow->size_mb;
        traffic_flow(total, link)->time_ms += flow->time_ms;
        for (guint i = 0; i < flow->size_count; i++)
            traffic_add_packets(total, link, flow->sizes[i]);
    }
}

static int compare_sizes(const void *a, const void *b) {
    return ORDER(((const Packets *)a)->size_mb, ((const Packets *)b)->size_mb);
}

static void merge_packets(Flow *flow) {
    qsort(flow->sizes, flow->size_count, sizeof(Packets), compare_sizes);
    Packets *last = flow->sizes;
    for (const Packets *next = last + 1; next < flow->sizes + flow->size_count; next++) {
        if (next->size_mb == last->size_mb) {
            last->count += next->count;
            last->time_ms += next->time_ms;
        } else {
            *++last = *next;
        }
    }
    flow->size_count = last - flow->sizes + 1;
}

void traffic_merge_packets(Traffic *traffic) {
    for (LinkType link = 0; link < FLOW_LINKS; link++) {
        if (traffic->flows[link] && traffic->flows[link]->size_count > 1)
            merge_packets(traffic->flows[link]);
    }
}

void traffic_clear(Traffic *traffic) {
    for (LinkType link = 0; link < FLOW_LINKS; link++)
        g_free(traffic->flows[link]);
    *traffic = (Traffic){0};
}

double traffic_wait_ratio(const Traffic *traffic) {
    return ratio(traffic->wait_ms, traffic->wait_ms + traffic->transit_ms);
}

double traffic_sync_ratio(const Traffic *traffic) {
    return ratio(traffic->sync_ms, traffic->sync_ms + traffic->transit_ms);
}

double traffic_time_ms(const Traffic *traffic, LinkType link) {
    return traffic->flows[link] ? traffic->flows[link]->time_ms : 0;
}

double traffic_bandwidth(const Traffic *traffic, LinkType link) {
    const Flow *flow = traffic->flows[link];
    return flow ? ratio(flow->size_mb, flow->time_ms) : 0;
}

double traffic_large_ratio(const Traffic *traffic, LinkType link) {
    const Flow *flow = traffic->flows[link];
    double large = 0, all = 0;
    for (guint i = 0; flow && i < flow->size_count; i++) {
        all += flow->sizes[i].count;
        large += link_packet_is_large(link, flow->sizes[i].size_mb) ? flow->sizes[i].count : 0;
    }
    return ratio(large, all);
}

double plausible_number(double value) {
    return fabs(value) < 1e17 ? value : 0;
}

// PCIE and SIO traffic has not been tried on any profile, and RDMA only on generated ones.
static const Reference chips[] = {
    {{[LINK_RDMA] = 12.5, [LINK_HCCS] = 18, [LINK_PCIE] = 20}, "Ascend910A"},
    {{[LINK_RDMA] = 25, [LINK_HCCS] = 28}, "Ascend910B"},
};

// A model such as Ascend910B3 counts as its family.
static const Reference *find_chip(const char *chip) {
    for (size_t i = 0; i < G_N_ELEMENTS(chips); i++) {
        if (g_ascii_strncasecmp(chip, chips[i].chip, strlen(chips[i].chip)) == 0)
            return &chips[i];
    }
    return NULL;
}

Reference reference_for_chip(const char *chip) {
    return *(find_chip(chip) ?: &chips[0]);
}

bool reference_knows_chip(const char *chip) {
    return find_chip(chip);
}

bool reference_set(Reference *reference, const char *settings, GError **error) {
    g_auto(GStrv) items = g_strsplit(settings, ",", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) halves = g_strsplit(*item, "=", 2);
        bool is_pair = g_strv_length(halves) == 2;
        char *end = NULL;
        LinkType link = is_pair ? link_from_name(g_strstrip(halves[0])) : LINK_UNKNOWN;
        double value = is_pair ? plausible_number(g_ascii_strtod(g_strstrip(halves[1]), &end)) : 0;
        if (!is_pair || !link_is_wire(link) || value <= 0 || *end)
            return error_set(error, "'%s' is not HCCS, PCIE, RDMA or SIO with GB/s, such as HCCS=28", *item);
        reference->gb_per_s[link] = value;
    }
    return true;
}

double reference_utilization(const Reference *reference, LinkType link, double gb_per_s) {
    return link < FLOW_LINKS ? ratio(gb_per_s, reference->gb_per_s[link]) : 0;
}
