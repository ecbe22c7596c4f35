// The life cycle of devices and servers: in service, suspect, out of service, in maintenance. Device -1 is the server.
// All that changes something goes inside a transaction.
#pragma once

#include "aggregator/live/fleet.h"

void service_load(Store *store, FleetNode *node, int64_t now_us);
// Ends maintenance, and lets suspicions lapse.
void service_tick(Fleet *fleet, int64_t now_us);
// After a change to the failures that count against the device.
void service_review(Fleet *fleet, FleetNode *node, int device, int64_t now_us);

// Puts all of the node into service, and ends its maintenance. `who` is for the record.
void service_release(Fleet *fleet, FleetNode *node, const char *who, int64_t now_us);
// Begins maintenance, or moves its end.
void service_maintain(Fleet *fleet, FleetNode *node, int64_t until_us, const char *note, int64_t now_us);
// Retires the device's record, and begins another.
void service_replace(Fleet *fleet, FleetNode *node, int device, const char *who, int64_t now_us);
// Does so if the event gives a serial number other than the record's, and ignores any other event.
void service_note_serial(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us);

// An alarm that came during maintenance, or under the card before this one, has an excuse. If it still stands once the
// work is over, it counts from then: returns that time, or else 0.
int64_t service_outlasted_us(const FleetNode *node, int device, int64_t alarm_us, int64_t now_us);

// NULL if nothing is on record.
const DeviceRecord *service_record(const FleetNode *node, int device);

typedef struct {
    Service service;
    int64_t since_us;           // 0 if it has always been in service
    const DeviceRecord *record; // that says why it is suspect or out of service; else NULL
} ServiceState;

// A device is no better off than its server, nor a node than its worst device.
ServiceState service_of_device(const FleetNode *node, int device);
ServiceState service_of_node(const FleetNode *node);
