// Dating times that were printed without a year.
#pragma once

#include <stdint.h>

// The same day and time of day as `wall_us`, in the year that brings it closest to `near_wall_us`.
int64_t year_nearest(int64_t wall_us, int64_t near_wall_us);
