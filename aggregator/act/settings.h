// The flags and configuration keys of acting.
#pragma once

#include "aggregator/act/scheduler.h"

typedef struct {
    char **names;          // as given; may be NULL
    GPtrArray *schedulers; // Scheduler; empty without --act
    SchedulerSettings access;
    int max_out;  // nodes; 0 to go by the size of the fleet
    int max_rate; // nodes in BREAKER_WINDOW_S
    bool agents_are_authenticated;
} ActSettings;

// A new table of options that fill in `settings`.
GOptionEntry *act_options(ActSettings *settings);
// After the options are read: checks them and applies the defaults.
bool act_settings_finish(ActSettings *settings, bool agents_are_authenticated, GError **error);
void act_settings_clear(ActSettings *settings);
