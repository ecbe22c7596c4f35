// The schema, as database_open takes it: the scripts of data/, in order. A release adds scripts and never changes one.
#pragma once

// Free the list, but not its scripts, with g_free.
const char **store_migrations(void);
