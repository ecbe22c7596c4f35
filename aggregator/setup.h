// fd-aggregator's flags and configuration keys.
#pragma once

#include "aggregator/act/settings.h"
#include "aggregator/alert/settings.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "aggregator/live/progress_watch.h"
#include "aggregator/serve/access_settings.h"
#include "aggregator/serve/endpoint.h"
#include "aggregator/store/jobs.h"
#include "common/catalog/catalog.h"

typedef struct {
    Endpoint agents, http;
    char *state_dir;
    char *catalog_file; // may be NULL
    Retention retention;
    SlowThresholds slow;
    WatchSettings watch;
    AccessSettings access;
    AlertSettings alerts;
    ActSettings act;
    gboolean insecure, check;
} Setup;

// An error is wrong usage. That includes listening beyond loopback without TLS and tokens, unless --insecure.
bool setup_parse(Setup *setup, char **argv, GError **error);
void setup_clear(Setup *setup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Setup, setup_clear)

Catalog *setup_load_catalog(const Setup *setup, GError **error);
// False if an address needs its clients' users to be known, and the kernel does not tell them.
bool setup_can_tell_users(const Setup *setup, GError **error);
// Creates the state folder if missing, and keeps any other aggregator out of it for as long as this process lives.
bool setup_lock_state_dir(const Setup *setup, GError **error);
