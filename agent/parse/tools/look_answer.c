#include "agent/parse/tools/look_answer.h"

#include "common/settings.h"
#include "common/walltime.h"

// Of the codes on one node. The rest would not change the result.
enum { MOST_FAULTS = 256 };

static Fd__CheckReading *reading_of(const ToolTracker *tracker, int device, LookTopic topic, Pool *pool) {
    LookNote note = *look_notes_get(&tracker->look, device, topic);
    const LookNote *link = look_notes_get(&tracker->look, device, LOOK_LINKS);
    bool needs_port = topic == LOOK_OPTICS || topic == LOOK_SETTINGS;
    if (topic == LOOK_OPTICS && tracker->pod_board)
        note = (LookNote){LOOK_NOT_OFFERED, EVENT_STRING("a pod board has no optical modules of its own")};
    else if (note.outcome == LOOK_UNASKED && needs_port && link->reason)
        note = *link;
    else if (note.outcome == LOOK_UNASKED)
        note = (LookNote){LOOK_FAILED, EVENT_STRING("the driver gave no answer about it")};
    Fd__CheckReading *reading = POOL_NEW(pool, Fd__CheckReading);
    fd__check_reading__init(reading);
    reading->has_topic = reading->has_outcome = true;
    reading->topic = (Fd__CheckReading__Topic)topic;
    reading->outcome = (Fd__CheckReading__Outcome)note.outcome;
    reading->reason = note.reason ?: reading->reason;
    return reading;
}

static bool is_read(const ToolTracker *tracker, int device, LookTopic topic) {
    return look_notes_get(&tracker->look, device, topic)->outcome == LOOK_READ;
}

static void describe_link(const TrackedLink *link, Fd__CheckedDevice *checked) {
    const LinkRecord *latest = link->history.count ? &link->history.records[0] : NULL;
    bool is_down = latest ? !latest->up : link->said_down;
    checked->has_link = true;
    checked->link = is_down ? FD__CHECKED_DEVICE__LINK__DOWN : FD__CHECKED_DEVICE__LINK__UP;
    // A record from the future was made before the device's clock was set, at its start.
    checked->has_down_us = is_down && latest && latest->printed_us <= link->history.now_us;
    checked->down_us = checked->has_down_us ? link->history.now_us - latest->printed_us : -1;
}

static Fd__CheckedDevice__Address address_of(const TrackedDevice *device) {
    if (device->ip[FAMILY_IPV4] == IP_BAD_MASK)
        return FD__CHECKED_DEVICE__ADDRESS__BAD_MASK;
    bool is_set = device->ip[FAMILY_IPV4] == IP_SET || device->ip[FAMILY_IPV6] == IP_SET;
    return is_set ? FD__CHECKED_DEVICE__ADDRESS__SET : FD__CHECKED_DEVICE__ADDRESS__NONE;
}

static Fd__CheckedDevice *describe_device(const ToolTracker *tracker, int number, Pool *pool) {
    const TrackedDevice *device = &tracker->devices[number];
    Fd__CheckedDevice *checked = POOL_NEW(pool, Fd__CheckedDevice);
    fd__checked_device__init(checked);
    checked->has_device = checked->has_health = checked->has_double_bit_errors = checked->has_address = true;
    checked->device = number;
    checked->readings = (Fd__CheckReading **)pool_alloc(pool, LOOK_TOPICS * sizeof(void *));
    for (LookTopic topic = LOOK_HEALTH; topic <= LOOK_PROCESSES; topic++)
        checked->readings[checked->n_readings++] = reading_of(tracker, number, topic, pool);
    checked->card_and_chip = EVENT_STRING(tool_tracker_setting(tracker, number, SETTING_CARD_AND_CHIP) ?: "");
    if (is_read(tracker, number, LOOK_HEALTH))
        checked->health = device->health;
    if (is_read(tracker, number, LOOK_ECC))
        checked->double_bit_errors = device->double_bit_errors;
    if (is_read(tracker, number, LOOK_LINKS))
        describe_link(&device->link, checked);
    if (is_read(tracker, number, LOOK_SETTINGS)) {
        checked->address = address_of(device);
        checked->tls = EVENT_STRING(tool_tracker_setting(tracker, number, SETTING_TLS) ?: "");
        checked->link_speed = EVENT_STRING(tool_tracker_setting(tracker, number, SETTING_LINK_SPEED) ?: "");
    }
    return checked;
}

typedef struct {
    Fd__NodeCheck *answer;
    Pool *pool;
} FaultListing;

static void add_fault(int device, const char *code, const char *severity, const char *message, void *user) {
    const FaultListing *listing = user;
    if (listing->answer->n_faults == MOST_FAULTS)
        return;
    Fd__CheckedFault *fault = POOL_NEW(listing->pool, Fd__CheckedFault);
    fd__checked_fault__init(fault);
    fault->has_device = true;
    fault->device = device;
    fault->code = EVENT_STRING(code);
    fault->severity = EVENT_STRING(severity ?: "");
    fault->message = EVENT_STRING(message ?: "");
    listing->answer->faults[listing->answer->n_faults++] = fault;
}

static bool is_configured(const ToolTracker *tracker, int device, Pool *pool) {
    Span conf = span_of(tool_tracker_setting(tracker, -1, SETTING_HCCN_CONF));
    return output_field(conf, pool_printf(pool, "address_%d", device)).len ||
           output_field(conf, pool_printf(pool, "IPv6address_%d", device)).len;
}

Fd__NodeCheck *look_answer_new(const ToolTracker *tracker, Pool *pool) {
    Fd__NodeCheck *answer = POOL_NEW(pool, Fd__NodeCheck);
    fd__node_check__init(answer);
    answer->devices = (Fd__CheckedDevice **)pool_alloc(pool, NODE_DEVICES * sizeof(void *));
    answer->configured = pool_alloc(pool, NODE_DEVICES * sizeof *answer->configured);
    answer->faults = (Fd__CheckedFault **)pool_alloc(pool, MOST_FAULTS * sizeof(void *));
    for (int device = 0; device < NODE_DEVICES; device++) {
        DeviceAddress address = tracker->devices[device].address;
        if (address.has_port || address.card >= 0)
            answer->devices[answer->n_devices++] = describe_device(tracker, device, pool);
        if (is_configured(tracker, device, pool))
            answer->configured[answer->n_configured++] = (uint32_t)device;
    }
    tool_tracker_each_fault(tracker, add_fault, &(FaultListing){answer, pool});
    if (!answer->n_devices)
        answer->obstacle = look_notes_get(&tracker->look, -1, LOOK_HEALTH)->reason ?: answer->obstacle;
    return answer;
}
