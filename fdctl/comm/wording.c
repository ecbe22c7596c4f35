#include "fdctl/comm/wording.h"

enum { MOST_RANGES = 8 };

char *ranks_phrase(const GArray *ranks) {
    GString *text = g_string_new(ranks->len == 1 ? "rank " : "ranks ");
    const int *ids = (const int *)(void *)ranks->data;
    guint first = 0;
    for (int ranges = 0; first < ranks->len && ranges < MOST_RANGES; ranges++) {
        guint last = first;
        while (last + 1 < ranks->len && ids[last + 1] - 1 == ids[last])
            last++;
        g_string_append_printf(text, "%s%d", first ? ", " : "", ids[first]);
        if (last > first)
            g_string_append_printf(text, "%s%d", last > first + 1 ? "-" : ", ", ids[last]);
        first = last + 1;
    }
    if (first < ranks->len)
        g_string_append_printf(text, " and %u more", ranks->len - first);
    return g_string_free(text, FALSE);
}

char *rank_phrase(const Rank *rank) {
    if (!*rank->host || rank->device == NO_RANK)
        return g_strdup_printf("rank %d", rank->id);
    return g_strdup_printf("rank %d (%s device %d)", rank->id, rank->host, rank->device);
}

ShortText duration_text(double ms) {
    ShortText duration;
    if (ms >= 1000)
        g_snprintf(duration.text, sizeof duration.text, "%.2f s", ms / 1000);
    else
        g_snprintf(duration.text, sizeof duration.text, "%.*f ms", ms < 10 ? 2 : 1, ms);
    return duration;
}
