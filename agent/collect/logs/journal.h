// Kernel messages from systemd's journal, parsed as lines of a messages file. Those before the first run are skipped.
#pragma once

#include "agent/uplink/spool.h"
#include "common/catalog/catalog.h"

typedef struct Journal Journal;

// `folder` is NULL for the system's journal. Fails if that holds no kernel message, as in a container.
Journal *journal_open(const char *folder, GError **error);
void journal_close(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_close)

void journal_follow(Journal *journal, uv_loop_t *loop, Spool *spool, Catalog *catalog);
void journal_set_catalog(Journal *journal, Catalog *catalog);
// To be called before each commit of the spool.
void journal_flush(Journal *journal);
