// The flags and configuration keys of alerting.
#pragma once

#include "aggregator/alert/sink_kinds.h"
#include "common/language.h"

typedef struct {
    char *public_url;             // with no slash at the end
    char **urls[MOST_SINK_KINDS]; // as given
    GPtrArray *sinks;             // Sink: the journal, then one for each URL
    char *language_name;          // as given; may be NULL
    Language language;            // of all that the sinks receive
} AlertSettings;

// A new table of options that fill in `settings`.
GOptionEntry *alert_options(AlertSettings *settings);
// After the options are read: checks them and makes the sinks. `own_url` is the default for links.
bool alert_settings_finish(AlertSettings *settings, const char *own_url, GError **error);
void alert_settings_clear(AlertSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AlertSettings, alert_settings_clear)
