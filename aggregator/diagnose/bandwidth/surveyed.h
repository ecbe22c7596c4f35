// What a survey knows, as its rules see it.
#pragma once

#include "aggregator/diagnose/bandwidth/check.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "common/event.h"

enum { SURVEYED_DEVICES = 16, WHOLE_NODE = -1 };

typedef struct {
    bool exists;
    // Sums over the samples with enough traffic to judge.
    double rx_frames, rx_pfc_frames;
    double tx_packets, tx_seconds;
} SurveyedPort;

typedef struct {
    bool started, exited;
    GHashTable *values; // its environment and its settings, by name
} SurveyedProcess;

typedef struct {
    char *name;
    GHashTable *settings;
    GHashTable *processes; // key -> SurveyedProcess
    SurveyedPort ports[SURVEYED_DEVICES];
} SurveyedNode;

SurveyedNode *surveyed_node_new(const char *name);
void surveyed_node_free(SurveyedNode *node);
// See survey_add.
void surveyed_node_add(SurveyedNode *node, const Fd__Event *event);

// NULL if it was never read, or could not be.
const char *surveyed_setting(const SurveyedNode *node, int device, const char *name);
// The processes that run on the node, or all that did if none does any more.
GPtrArray *surveyed_ranks(const SurveyedNode *node);

typedef struct {
    const GPtrArray *nodes; // SurveyedNode, in order of name
    const SlowThresholds *thresholds;
} Surveyed;

typedef void SurveyRule(const Surveyed *surveyed, Check *check);

// The environment and the arguments of ranks.
SurveyRule rule_buffer_size, rule_test_size, rule_profiling, rule_host_log_level;
// The settings of devices and servers.
SurveyRule rule_device_log_level, rule_addresses, rule_link_speed, rule_tls, rule_driver_version, rule_udp_port;
SurveyRule rule_hccn_conf;
// The counters of ports.
SurveyRule rule_pfc, rule_traffic_balance;

// Values that should be the same everywhere.
typedef struct {
    const SurveyedNode *node;
    int device;
    const char *value;
} SettingValue;

// Fails those of `items` (SettingValue) that differ from the commonest value, or all of them if there is a tie.
void fail_odd_values(const GArray *items, const char *subject, Check *check);
// The keys and values of the node's hccn.conf; NULL if that was not read.
GHashTable *surveyed_hccn_conf(const SurveyedNode *node);
