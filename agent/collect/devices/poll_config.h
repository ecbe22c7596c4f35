// Where the driver's tools and library are, and how often they are asked.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum { INTERVAL_PUSHED_LINK, INTERVAL_LINK, INTERVAL_METRICS, INTERVAL_HEALTH, INTERVAL_SETTINGS } PollInterval;

typedef struct {
    char *hccn_tool, *npu_smi, *msnpureport, *hccn_conf;
    double pushed_link_interval_s; // for a port that is up, while the library would tell of its going down
    double link_interval_s, metrics_interval_s, health_interval_s, settings_interval_s;
    double deadline_s;
    char *dcmi; // "none" switches the library off, and becomes NULL with the defaults
} ToolPollConfig;

// The flags that fill `config`, from --dcmi to --tool-deadline. Free the array with g_free.
GOptionEntry *tool_poll_options(ToolPollConfig *config);
void tool_poll_config_clear(ToolPollConfig *config);

// Fills in the zeroed fields. Call it once, before any other use.
void tool_poll_config_apply_defaults(ToolPollConfig *config);
uint64_t tool_poll_interval_ms(const ToolPollConfig *config, PollInterval interval);
