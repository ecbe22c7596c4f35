// Where each failure showed: one row for each device or server that a finding names.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/store/attempts.h"

// Strings are never NULL.
typedef struct {
    int64_t job;     // its key; 0 for a fault on an idle device
    int64_t attempt; // for an idle device, any number that stays with the fault
    const char *node;
    int device; // -1 for the server
    int64_t time_us, recorded_us;
    int64_t alarm_us;       // when the driver reported a hardware fault there; 0 if only logs and silence show it
    const char *log_writer; // as in a Report; empty if unknown
    bool is_replayed;
    bool has_failed;      // its job did, and of this
    bool is_kernel_crash; // on this card alone
    VerdictState state;
    Blame blame;
    const char *reason, *code, *summary, *summary_zh, *evidence;
    // Only when read.
    const char *excuse; // why it counts against no device: "marked-wrong", "maintenance" or "widespread"; else empty
    const char *job_id, *job_name, *user;
    const char *note; // of whoever marked it as wrong
} DeviceFailure;

// The visited failure is borrowed.
typedef void (*DeviceFailureFn)(const DeviceFailure *failure, void *user);

// What the driver has confirmed stays on record, whatever later verdicts say: a reset clears the alarm, not the card.
void store_save_failure(Store *store, const DeviceFailure *failure);
void store_withdraw_failures(Store *store, int64_t job, int attempt);
// Whether a job's verdict has put this alarm on record.
bool store_has_alarm(Store *store, const DeviceFailure *failure);

void store_list_failures_of_attempt(Store *store, int64_t job, int attempt, DeviceFailureFn visit, void *user);
// Of each attempt that blamed the node, its weightiest failure there, without its time; the latest `limit` attempts,
// newest first. With a `device` that is not -1, only blames of it or of the whole server count.
typedef struct {
    int64_t job;
    const char *node;
    int64_t device;
} BlameQuery;
void store_list_blaming_attempts(Store *store, BlameQuery query, int limit, DeviceFailureFn visit, void *user);
// Those of a device in a period, the newest first.
typedef struct {
    const char *node;
    int device;
    int64_t from_us, until_us;
} FailureQuery;
void store_list_failures(Store *store, const FailureQuery *query, int limit, DeviceFailureFn visit, void *user);
// Those without an excuse. Of a job's failures that are alike, only the latest.
void store_list_counted_failures(Store *store, const FailureQuery *query, DeviceFailureFn visit, void *user);
// Of every device, those without an excuse in a period, attempt by attempt.
void store_list_fleet_failures(Store *store, int64_t from_us, int64_t until_us, DeviceFailureFn visit, void *user);

// Marks every verdict on the idle device in the period, and returns how many were not marked before.
int64_t store_mark_idle_failures_wrong(Store *store, const FailureQuery *query, const WrongVerdict *mark);
