// An alert (from incident_to_json) in each receiver's format. All but the journal's are SinkKind.compose functions.
#pragma once

#include "aggregator/alert/sink.h"

Post compose_alertmanager(const Sink *sink, const cJSON *alert, int64_t now_us);
Post compose_feishu(const Sink *sink, const cJSON *alert, int64_t now_us);
Post compose_dingtalk(const Sink *sink, const cJSON *alert, int64_t now_us);
Post compose_wecom(const Sink *sink, const cJSON *alert, int64_t now_us);
Post compose_slack(const Sink *sink, const cJSON *alert, int64_t now_us);

// With the alert's keys as fields if standard error is the journal, else as a line of the log.
void journal_write(const cJSON *alert);

// "worker-0 device-2, worker-1".
char *alert_devices(const cJSON *alert);
// "faultd FIRING 3fa9c1d204: confirmed, drain-node".
char *alert_headline(const cJSON *alert);
