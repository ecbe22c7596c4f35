#include "common/year.h"

#include <stdlib.h>
#include <time.h>

#include "common/walltime.h"

static struct tm fields_of(int64_t wall_us) {
    time_t seconds = wall_us / US_PER_S;
    struct tm fields = {0};
    gmtime_r(&seconds, &fields);
    return fields;
}

int64_t year_nearest(int64_t wall_us, int64_t near_wall_us) {
    struct tm day = fields_of(wall_us);
    int near_year = fields_of(near_wall_us).tm_year + 1900;
    int64_t best_us = wall_us;
    for (int year = near_year - 1; year <= near_year + 1; year++) {
        int64_t whole_us = walltime_from_fields(year, day.tm_mon + 1, day.tm_mday, day.tm_hour, day.tm_min, day.tm_sec);
        int64_t moved_us = whole_us + wall_us % US_PER_S;
        if (whole_us && llabs(moved_us - near_wall_us) < llabs(best_us - near_wall_us))
            best_us = moved_us;
    }
    return best_us;
}
