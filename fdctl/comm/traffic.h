// Times and traffic of communication, their sums, and the bandwidths that healthy links reach.
// Sizes are in MB of 10^6 bytes, so MB / ms is GB/s.
#pragma once

#include <glib.h>
#include <stdbool.h>

// SDMA is the sum of HCCS, PCIE and SIO. LOCAL is a copy within one chip, and occurs only in matrices.
typedef enum { LINK_RDMA, LINK_HCCS, LINK_PCIE, LINK_SDMA, LINK_SIO, LINK_LOCAL, LINK_UNKNOWN } LinkType;
#define FLOW_LINKS LINK_LOCAL // how many types a Traffic has flows for

const char *link_name(LinkType link);
LinkType link_from_name(const char *name);
// Whether the type stands for wires between cards, which SDMA and LOCAL do not.
bool link_is_wire(LinkType link);
// Whether a packet is big enough for the link to reach its reference bandwidth.
bool link_packet_is_large(LinkType link, double size_mb);

// A number from a file; 0 if it is too large to be any time or size.
double plausible_number(double value);
// a / b, or 0 if b is 0.
double quotient(double a, double b);
// The same to four decimals, as the profiler gives ratios and bandwidths.
double ratio(double a, double b);

typedef struct {
    double size_mb, count, time_ms; // one packet's size; how many there were; their time together
} Packets;

// What went over one type of link.
typedef struct {
    double size_mb, time_ms;
    guint size_count;
    Packets sizes[];
} Flow;

typedef struct {
    double elapse_ms, transit_ms, wait_ms, idle_ms;
    double sync_ms;          // the part of wait_ms before the first transfer
    Flow *flows[FLOW_LINKS]; // NULL for a link that was not used
} Traffic;

// The link's flow, which is created if need be. Valid until packets are added to it.
Flow *traffic_flow(Traffic *traffic, LinkType link);
void traffic_add_packets(Traffic *traffic, LinkType link, Packets packets);
void traffic_add(Traffic *total, const Traffic *part);
// After adding: leaves one entry for each packet size, smallest first.
void traffic_merge_packets(Traffic *traffic);
void traffic_clear(Traffic *traffic);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Traffic, traffic_clear)

double traffic_wait_ratio(const Traffic *traffic);
double traffic_sync_ratio(const Traffic *traffic);
// These three are 0 for a link that was not used.
double traffic_time_ms(const Traffic *traffic, LinkType link);
double traffic_bandwidth(const Traffic *traffic, LinkType link);
double traffic_large_ratio(const Traffic *traffic, LinkType link);

typedef struct {
    double gb_per_s[FLOW_LINKS]; // 0 where none is known
    const char *chip;            // whose values these are
} Reference;

// The values for a chip. An unknown one gets those of Ascend910A, which are the lowest.
Reference reference_for_chip(const char *chip);
bool reference_knows_chip(const char *chip);
// Sets values from text such as "HCCS=28,RDMA=25".
bool reference_set(Reference *reference, const char *settings, GError **error);
// Bandwidth over the reference; 0 if there is none.
double reference_utilization(const Reference *reference, LinkType link, double gb_per_s);
