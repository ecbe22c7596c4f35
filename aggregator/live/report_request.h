// The JSON of a report that somebody asks for. A worker reads, renders or makes it.
#pragma once

#include "aggregator/live/live.h"

typedef struct {
    // With none of these, the job's latest report.
    int64_t revision;     // a stored one; goes with none of the next three
    int attempt;          // from 1
    const char *instance; // must last until `done`
    bool slow;
    bool brief; // as by report_to_brief_json
} ReportChoice;

typedef struct {
    int64_t job;    // its key
    const char *id; // one of its ids, in case it is merged into another meanwhile; must last until `done`
    ReportChoice choice;
    // On the worker. `json` is NULL if the job has no such revision, attempt or instance.
    void (*deliver)(const char *json, void *user);
    // On the loop, and never before report_request returns. After an error, what was delivered is incomplete.
    void (*done)(const GError *error, void *user);
    void *user;
} ReportRequest;

void report_request(Live *live, ReportRequest request);
