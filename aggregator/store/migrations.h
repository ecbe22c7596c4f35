// The schema, as database_open takes it. A release appends scripts and never changes one.
#pragma once

extern const char *const store_migrations[];
