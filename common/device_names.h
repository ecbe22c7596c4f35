// Lists of devices and nodes as people read them.
#pragma once

#include <glib.h>

// The names in natural order, each once. Three or more that differ only in their last number become one, such as
// "worker-0 device-[0-3,6]", and so do neighbouring nodes with the same devices: "worker-[0-3] device-[0-7]". If
// `counts` (unsigned) is not NULL, it gets the number of names that each stands for.
GPtrArray *device_name_groups(const GPtrArray *names, GArray *counts);
// Those groups, joined by ", ".
char *device_ranges(const GPtrArray *names);
