// Where the node tools are, and how often they are asked.
#pragma once

#include <glib.h>

// Zeroed fields take their defaults.
typedef struct {
    char *hccn_tool, *npu_smi, *msnpureport, *hccn_conf;
    double link_interval_s, metrics_interval_s, health_interval_s, settings_interval_s;
    double deadline_s;
} ToolPollConfig;

// The flags that fill `config`, from --hccn-tool to --tool-deadline. Free the array with g_free.
GOptionEntry *tool_poll_options(ToolPollConfig *config);
void tool_poll_config_clear(ToolPollConfig *config);

// A copy with the defaults filled in.
ToolPollConfig tool_poll_config_complete(const ToolPollConfig *given);
double metrics_interval_or_default_s(double given_s);
