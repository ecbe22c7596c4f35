// The fault catalogue: what each known fault looks like in a log, what it means, what it leads to and what to do.
// Immutable once loaded, so threads share it.
#pragma once

#include <glib.h>

#include "common/catalog/config.h"
#include "common/catalog/fault.h"
#include "common/pool.h"

typedef struct {
    const char *extra_file; // ascend-fd's kg-config.json, or NULL
    const char *home;       // the folder with custom entities, the blacklist and the config, or NULL for none
} CatalogPaths;

typedef struct Catalog Catalog;

// The code of a line that opens a run of CANN errors and matches no entry.
#define CATALOG_UNLISTED_ERROR "FD_CANN_UNLISTED_ERROR"
// The code of a console line that is logged as an error and matches no entry.
#define CATALOG_LOGGED_ERROR "FD_JOB_LOGGED_ERROR"
// The one wait that is no timeout: the other rank is known to have ended first.
#define CATALOG_PEER_DISCONNECTED "FD_PEER_DISCONNECTED"
// A launcher or the program got SIGTERM or SIGINT.
#define CATALOG_LAUNCHER_STOPPED "FD_LAUNCHER_STOPPED"
// A launcher says that a rank has failed.
#define CATALOG_LAUNCHER_FAILED "FD_LAUNCHER_CHILD_FAILED"
// The same from a launcher that does not say which.
#define CATALOG_TASK_FAILED "FD_LAUNCHER_TASK_FAILED"
// HCCL gives the super pod of one end of a failed link.
#define CATALOG_SUPER_POD_LINK "FD_HCCL_SUPER_POD_LINK"
// A kernel of HCCL's, and one that fuses compute with communication, stopped while it waited for other ranks.
#define CATALOG_KERNEL_WAIT "FD_HCCL_KERNEL_WAIT"
#define CATALOG_FUSED_KERNEL "FD_HCCL_FUSED_KERNEL"
// A server has had work and done none of it for a long time.
#define CATALOG_SERVER_STALLED "FD_SERVER_STALLED"
// The console goes on with another run of the job. The event is `cleared`, so that no later line is taken for a repeat.
#define CATALOG_NEW_RUN "FD_NEW_RUN"
// A server booted, or a device was reset. Its event is `cleared`: it ends the alarms that were logged before it.
#define CATALOG_RESET "FD_RESET"
// What the code of an exception that matches no entry starts with.
#define CATALOG_TRACEBACK "AISW_TRACEBACK_"

// The built-in faults, plus the files in `paths` (which may be NULL). A bad file is refused with its line or key.
Catalog *catalog_load(const CatalogPaths *paths, GError **error);
Catalog *catalog_ref(const Catalog *catalog);
void catalog_unref(const Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_unref)

// $ASCEND_FD_HOME_PATH, else ~/.ascend_faultdiag. The folder need not exist.
char *catalog_default_home(void);

// The settings of `fdctl config`, or their defaults.
const CatalogConfig *catalog_config(const Catalog *catalog);

// The entry for a code, or for the generic code that it extends; else NULL. Every AISW_CANN_ERRCODE_Custom_*,
// AISW_PyTorch_ERRCODE_Common_*, AISW_MindIE_ERRCODE_Common_*, AISW_TRACEBACK_*, AISW_SEG_* and 0x* code has one, so
// report the code that you asked for, not the entry's.
const CatalogFault *catalog_find(const Catalog *catalog, const char *code);

// The entry by which one occurrence of a fault is judged, given its attributes of npu_event.h. An event that no entry
// lists is hardware if the driver calls it major or critical. Of the events from before a job only hardware counts.
const CatalogFault *catalog_weigh(const Catalog *catalog, const CatalogFault *fault, const char *severity,
                                  bool predates_job);

// Every entry (CatalogFault) in the order read, in a new array.
GPtrArray *catalog_list(const Catalog *catalog);
// The codes that an entry's own links point to, in a new array.
GPtrArray *catalog_effects(const Catalog *catalog, const CatalogFault *fault);

// The fault that one line of a source (common/source.h) shows, or NULL. It may be ROLE_HARMLESS.
const CatalogFault *catalog_match_line(const Catalog *catalog, const char *source, Span line);

typedef struct {
    const CatalogFault *fault;
    char *code;             // with its suffix, if the entry is generic
    GHashTable *attributes; // captured name -> value, such as source_device, device_id, kernel_name; may be NULL
} CatalogMatch;

// Like catalog_match_line, for faults that span lines too. `following` holds the next lines, joined by newlines, and
// may be SPAN_NONE. Launcher prefixes may stay on the lines; colour codes should be gone.
CatalogMatch *catalog_match(const Catalog *catalog, const char *source, Span line, Span following);
// What the --catalog file calls the line, where that differs from catalog_match; else NULL. The file's keywords are
// loose, so this is a second name for the line and no ground for blame.
CatalogMatch *catalog_match_foreign(const Catalog *catalog, const char *source, Span line, Span following);
void catalog_match_free(CatalogMatch *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CatalogMatch, catalog_match_free)

// Scans a buffer of lines in one pass and yields, once each and in order, those at which a match may start.
void catalog_scan(const Catalog *catalog, const char *source, Span buffer, CatalogCandidateFn candidate, void *user);

// Whether every keyword list of `other` is also one of `source`, so that a scan for it would find nothing more.
bool catalog_scan_covers(const Catalog *catalog, const char *source, const char *other);

// Whether the catalogue says that `cause` leads directly to `effect`, and the link's expression, if any, holds.
bool catalog_leads_to(const Catalog *catalog, CatalogEvent cause, CatalogEvent effect);

// Knows the Chinese of the names, descriptions and advice of all entries; see common/phrase.h.
const Pool *catalog_phrases(const Catalog *catalog);

// Whether the blacklist, with its built-in rules, hides this CANN log line.
bool catalog_ignores(const Catalog *catalog, Span line);
