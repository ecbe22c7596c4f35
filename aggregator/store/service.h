// The life cycle on record: one record for each card that has been in a slot, and the periods in which a device or a
// node was not in service. Device -1 is the server itself.
#pragma once

#include "aggregator/store/store.h"
#include "common/blame.h"

// In rising order of precedence. The numbers are stored.
typedef enum { SERVICE_IN = 0, SERVICE_SUSPECT = 1, SERVICE_OUT = 2, SERVICE_MAINTENANCE = 3, SERVICE_STATES } Service;

// "in-service", "suspect", "out-of-service" or "maintenance".
const char *service_name(Service service);

// Strings are never NULL.
typedef struct {
    int device;
    int64_t since_us;    // 0 for the first card of a slot
    int64_t retired_us;  // 0 for the card that is in it now
    char *serial;        // empty if unknown
    int64_t released_us; // failures before this no longer keep it out
    Service service;     // never maintenance, which is the node's
    int64_t service_since_us;
    int64_t recheck_us;  // when time alone may change it; 0 for never
    int64_t fault_us;    // of the failure that it is not in service for
    int64_t evidence_us; // nothing that this rests on arrived earlier
    Blame blame;
    char *reason, *reason_zh;
    bool is_repeat_offender;
} DeviceRecord;

void device_record_free(DeviceRecord *record);

void store_save_device_record(Store *store, const char *node, const DeviceRecord *record);
// DeviceRecord, by device, and the newest first.
GPtrArray *store_load_device_records(Store *store, const char *node, bool with_retired);

typedef struct {
    const char *node;
    int device;
    Service service;
    int64_t from_us, until_us; // maintenance has its end from the start; any other period has none while it lasts
    const char *reason, *reason_zh, *ended_by;
} ServicePeriod;

typedef void (*ServicePeriodFn)(const ServicePeriod *period, void *user);

void store_begin_period(Store *store, const ServicePeriod *period);
// Ends the device's period in that state at `until_us`, if it has one then.
void store_end_period(Store *store, const ServicePeriod *period);
// Gives the maintenance that began at `from_us` another end and reason.
void store_move_maintenance(Store *store, const ServicePeriod *period);
// The newest first.
void store_list_periods_of_node(Store *store, const char *node, int limit, ServicePeriodFn visit, void *user);
// Visits nothing if the node has had none.
void store_last_maintenance(Store *store, const char *node, ServicePeriodFn visit, void *user);
// Those in a state that overlap a time, by node and then by their start.
void store_list_periods(Store *store, Service service, int64_t from_us, int64_t until_us, ServicePeriodFn visit,
                        void *user);
