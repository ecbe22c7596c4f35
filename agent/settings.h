// fd-agent's flags and configuration file.
#pragma once

#include "agent/collect/devices/poll_config.h"
#include "agent/uplink/endpoint.h"
#include "common/catalog/catalog.h"

typedef struct {
    UplinkEndpoint endpoint;
    char *state_dir;
    GStrv plog_dirs; // NULL for every root
    char *catalog_file, *catalog_home;

    bool reads_journal;
    char *journal_dir; // NULL for the system's journal
    // Without --messages that file only stands in for a journal that cannot be read.
    bool messages_is_fallback;
    char *messages_file, *host_log_dir, *device_log_dir; // NULL where switched off

    ToolPollConfig tools;
    char *py_spy; // a path or a name in PATH; NULL if switched off

    char *replay_dir, *replay_job;
    gboolean check;
} Settings;

// Applies the defaults too. An error is wrong usage.
bool settings_parse(Settings *settings, char **argv, GError **error);
void settings_clear(Settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

Catalog *settings_load_catalog(const Settings *settings, GError **error);
