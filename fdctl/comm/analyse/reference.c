#include "fdctl/comm/analyse/reference.h"

#include <string.h>

#include "common/error.h"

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
