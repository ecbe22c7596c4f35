// Alerts in the formats of the chat services and of the journal.
#pragma once

#include "aggregator/alert/sink.h"

// SinkKind.compose functions.
Post compose_feishu(const Sink *sink, const Message *message, int64_t now_us);
Post compose_dingtalk(const Sink *sink, const Message *message, int64_t now_us);
Post compose_wecom(const Sink *sink, const Message *message, int64_t now_us);
Post compose_slack(const Sink *sink, const Message *message, int64_t now_us);

// With the alert's keys as fields if standard error is the journal, else as a line of the log.
void journal_write(const cJSON *alert);
