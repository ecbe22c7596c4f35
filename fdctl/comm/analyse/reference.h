// The bandwidths that healthy links reach, against which utilisation is measured.
#pragma once

#include "fdctl/comm/traffic.h"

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
