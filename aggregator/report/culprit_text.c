#include "aggregator/report/culprit_text.h"

char *culprit_text(const char *name, const cJSON *place) {
    int64_t rank = json_int(place, "rank", -1), pid = json_int(place, "pid", -1);
    if (rank >= 0 && pid >= 0)
        return g_strdup_printf("%s (rank %" G_GINT64_FORMAT ", pid %" G_GINT64_FORMAT ")", name, rank, pid);
    if (rank >= 0 || pid >= 0)
        return g_strdup_printf("%s (%s %" G_GINT64_FORMAT ")", name, rank >= 0 ? "rank" : "pid", MAX(rank, pid));
    return g_strdup(name);
}
