#include "aggregator/live/node_check_rules.h"

#include "aggregator/diagnose/placeholders.h"
#include "common/catalog/npu_event.h"
#include "common/each.h"
#include "common/facts.h"
#include "common/text.h"

#define NO_MODULE_CODE "Comp_Network_Custom_05"
#define NO_ADDRESS_CODE "Comp_Network_Custom_07"
#define LINK_DOWN_EVENT "0x81078603"
enum { LONGEST_TEXT_BYTES = 240, MOST_ITEMS = 1024 };

typedef struct {
    const CheckQuestion *question;
    const Fd__CheckedDevice *devices[MOST_NODE_DEVICES]; // by number; NULL where there is none
    uint64_t configured;
    uint64_t with_codes; // devices that show a health code
    unsigned read[TOPIC(PROCESSES) + 1];
    Pool *pool;
    GArray *remarks;
} Judgement;

static const Fd__CheckedDevice *device_at(const Judgement *judgement, int number) {
    return device_bit(number) ? judgement->devices[number] : NULL;
}

// An agent's text may end up in a scheduler's reason.
static const char *plain(const Judgement *judgement, const char *text) {
    g_autofree char *cut = text_clean(span_of(text), LONGEST_TEXT_BYTES), *line = text_one_line(cut);
    return pool_string(judgement->pool, line);
}

static void add_remark(Judgement *judgement, CheckRemark remark) {
    const Fd__CheckedDevice *device = device_at(judgement, remark.device);
    remark.pid = remark.pid ?: -1;
    AdviceSubject subject = {judgement->question->node, remark.device, remark.pid,
                             .card_and_chip = device && *device->card_and_chip ? device->card_and_chip : NULL};
    remark.advice = remark.advice ? placeholders_fill(judgement->pool, remark.advice, subject) : NULL;
    g_array_append_val(judgement->remarks, remark);
}

static const char *advice_for(const Judgement *judgement, const char *code) {
    return catalog_find(judgement->question->catalog, code)->advice[0];
}

// A port that was never given an address is not cabled on many servers.
static bool port_is_used(const Judgement *judgement, int number) {
    const Fd__CheckedDevice *device = device_at(judgement, number);
    return (judgement->configured & device_bit(number)) ||
           (device && device->address >= FD__CHECKED_DEVICE__ADDRESS__BAD_MASK);
}

static bool is_down_for_good(const Judgement *judgement, const Fd__CheckedDevice *device) {
    return device && device->link == FD__CHECKED_DEVICE__LINK__DOWN &&
           (device->down_us < 0 || device->down_us >= judgement->question->settle_us);
}

static CheckTopic topic_of(const char *code, const CatalogFault *entry) {
    static const struct {
        const char *code;
        CheckTopic topic;
    } topics[] = {
        {"Comp_NPU_HBM_Custom_01", TOPIC(ECC)},
        {"AISW_CANN_DRV_Custom_01", TOPIC(ECC)},
        {"Comp_Network_Custom_02", TOPIC(SETTINGS)},
        {NO_ADDRESS_CODE, TOPIC(SETTINGS)},
        {NO_MODULE_CODE, TOPIC(OPTICS)},
        {"Comp_Network_Custom_08", TOPIC(OPTICS)},
        {"Comp_Network_Custom_09", TOPIC(OPTICS)},
        {"Comp_Network_Custom_10", TOPIC(OPTICS)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
        if (g_str_equal(topics[i].code, code))
            return topics[i].topic;
    if (entry->action == ACTION_CHECK_NETWORK)
        return TOPIC(LINKS);
    return g_strcmp0(entry->module, "HBM") == 0 ? TOPIC(ECC) : TOPIC(HEALTH);
}

// The roles for which the verdict on an idle device blames it, and a driver that does not work.
static bool stops_jobs(const CatalogFault *entry) {
    return entry->role == ROLE_DEVICE || entry->role == ROLE_PORT ||
           (entry->role != ROLE_WARNING && entry->action == ACTION_DRAIN_NODE);
}

// The port's own readings know more of its link and address. One on a copper cable has no module, and works.
static bool is_beside_the_point(const Judgement *judgement, const Fd__CheckedFault *fault, const CatalogFault *entry) {
    const Fd__CheckedDevice *device = device_at(judgement, fault->device);
    Fd__CheckedDevice__Link link = device ? device->link : FD__CHECKED_DEVICE__LINK__LINK_UNREAD;
    return entry->role == ROLE_HARMLESS || g_str_equal(fault->code, NO_ADDRESS_CODE) ||
           (entry->action == ACTION_CHECK_NETWORK && !port_is_used(judgement, fault->device)) ||
           (g_str_equal(fault->code, LINK_DOWN_EVENT) && link != FD__CHECKED_DEVICE__LINK__LINK_UNREAD) ||
           (g_str_equal(fault->code, NO_MODULE_CODE) && link != FD__CHECKED_DEVICE__LINK__DOWN);
}

static void judge_fault(Judgement *judgement, const Fd__CheckedFault *fault) {
    const Catalog *catalog = judgement->question->catalog;
    const CatalogFault *listed = catalog_find(catalog, fault->code);
    const CatalogFault *entry = catalog_weigh(catalog, listed, fault->severity, false);
    const char *code = plain(judgement, fault->code);
    CheckRemark remark = {TOPIC(HEALTH), REMARK_WARNING, fault->device, .code = code, .text = code};
    bool is_event = g_str_has_prefix(code, NPU_EVENT_PREFIX);
    judgement->with_codes |= is_event ? device_bit(fault->device) : 0;
    if (entry && is_beside_the_point(judgement, fault, entry))
        return;
    if (entry) {
        bool has_own_words = g_str_equal(listed->code, NPU_EVENT_PREFIX) && *fault->message;
        const char *detail =
            has_own_words ? pool_printf(judgement->pool, "%s, %s", code, plain(judgement, fault->message)) : code;
        remark.topic = topic_of(code, entry);
        bool explains_link =
            remark.topic == TOPIC(OPTICS) && is_down_for_good(judgement, device_at(judgement, fault->device));
        remark.kind = stops_jobs(entry) || explains_link ? REMARK_FAULT : REMARK_WARNING;
        remark.text = is_event ? phrase(judgement->pool, "%s (%s)", entry->name, detail) : entry->name;
        remark.advice = entry->advice[0];
    }
    add_remark(judgement, remark);
}

static bool has_remark(const Judgement *judgement, CheckTopic topic, int device) {
    EACH_IN_ARRAY (const CheckRemark, remark, judgement->remarks)
        if (remark->topic == topic && remark->device == device)
            return true;
    return false;
}

static void judge_chip(Judgement *judgement, const Fd__CheckedDevice *device) {
    if (device->health >= SEVERITY_MAJOR && !(judgement->with_codes & device_bit(device->device)))
        add_remark(judgement, (CheckRemark){TOPIC(HEALTH), REMARK_FAULT, device->device,
                                            .text = N_("the chip reports an alarm, and gives no code for it"),
                                            .advice = advice_for(judgement, NPU_EVENT_PREFIX)});
    // The driver has isolated those pages, or else it would show a code.
    if (device->double_bit_errors > 0 && !has_remark(judgement, TOPIC(ECC), device->device))
        add_remark(judgement,
                   (CheckRemark){TOPIC(ECC), REMARK_WARNING, device->device,
                                 .text = phrase(judgement->pool, "double-bit HBM errors since its last reset: %lld",
                                                (long long)device->double_bit_errors),
                                 .advice = advice_for(judgement, "Comp_NPU_HBM_Custom_01")});
}

static void judge_port(Judgement *judgement, const Fd__CheckedDevice *device) {
    if (!port_is_used(judgement, device->device))
        return;
    bool is_for_good = is_down_for_good(judgement, device);
    if (device->link == FD__CHECKED_DEVICE__LINK__DOWN)
        add_remark(judgement, (CheckRemark){TOPIC(LINKS), is_for_good ? REMARK_FAULT : REMARK_WARNING, device->device,
                                            .code = FACT_LINK_DOWN_CODE,
                                            .text = is_for_good ? N_("its RoCE port is down")
                                                                : N_("its RoCE port has just gone down"),
                                            .advice = advice_for(judgement, FACT_LINK_DOWN_CODE)});
    if (device->address == FD__CHECKED_DEVICE__ADDRESS__NONE ||
        device->address == FD__CHECKED_DEVICE__ADDRESS__BAD_MASK)
        add_remark(judgement, (CheckRemark){TOPIC(SETTINGS), REMARK_FAULT, device->device, .code = NO_ADDRESS_CODE,
                                            .text = device->address == FD__CHECKED_DEVICE__ADDRESS__NONE
                                                        ? N_("its port lacks the address that /etc/hccn.conf gives it")
                                                        : N_("its port has no valid netmask"),
                                            .advice = advice_for(judgement, NO_ADDRESS_CODE)});
}

// Devices whose TLS switches differ cannot connect. A slower port only slows a job down.
static void compare_ports(Judgement *judgement, const Fd__CheckedDevice *device) {
    unsigned same_tls = 0, other_tls = 0;
    int64_t speed = span_int(span_of(device->link_speed), 0), best_speed = 0;
    for (int number = 0; number < MOST_NODE_DEVICES; number++) {
        const Fd__CheckedDevice *other = judgement->devices[number];
        if (!other || !port_is_used(judgement, number))
            continue;
        same_tls += g_str_equal(other->tls, device->tls);
        other_tls += *other->tls && !g_str_equal(other->tls, device->tls);
        best_speed = MAX(best_speed, span_int(span_of(other->link_speed), 0));
    }
    if (*device->tls && other_tls >= same_tls)
        add_remark(
            judgement,
            (CheckRemark){TOPIC(SETTINGS), REMARK_FAULT, device->device,
                          .text = phrase(judgement->pool, "its TLS switch is %s, unlike that of other devices",
                                         plain(judgement, device->tls)),
                          .advice =
                              N_("Compare `hccn_tool -i DEVICE -tls -g` with the other devices, and set all alike.")});
    if (speed > 0 && speed < best_speed && device->link == FD__CHECKED_DEVICE__LINK__UP)
        add_remark(judgement,
                   (CheckRemark){TOPIC(SETTINGS), REMARK_WARNING, device->device,
                                 .text = phrase(judgement->pool, "its port runs at %lld Mb/s, and others at %lld",
                                                (long long)speed, (long long)best_speed),
                                 .advice = N_("Compare `hccn_tool -i DEVICE -speed -g` with the switch port.")});
}

// Health is the least that a pass must rest on. Healthy modules and ports give all sorts of errors for answers, but a
// tool hangs when its device is sick.
static bool is_needed(CheckTopic topic, Fd__CheckReading__Outcome outcome) {
    return topic == TOPIC(HEALTH) || outcome == FD__CHECK_READING__OUTCOME__TIMED_OUT ||
           (outcome != FD__CHECK_READING__OUTCOME__NOT_OFFERED && (topic == TOPIC(ECC) || topic == TOPIC(LINKS)));
}

static void judge_reading(Judgement *judgement, const Fd__CheckedDevice *device, CheckTopic topic) {
    Fd__CheckReading reading = FD__CHECK_READING__INIT;
    for (size_t i = 0; i < device->n_readings; i++)
        reading = device->readings[i]->topic == topic ? *device->readings[i] : reading;
    if (reading.outcome == FD__CHECK_READING__OUTCOME__READ) {
        judgement->read[topic]++;
        return;
    }
    const char *reason = phrase_of_recorded(judgement->pool, plain(judgement, reading.reason));
    bool needed = is_needed(topic, reading.outcome);
    add_remark(judgement, (CheckRemark){topic, needed ? REMARK_UNREAD : REMARK_NOT_OFFERED, device->device,
                                        .text = *reason ? reason : N_("the agent gave no reading")});
}

// A card that does not come up after a reboot is in no list of the driver's. One that was taken out on purpose is no
// longer in /etc/hccn.conf.
static void judge_absence(Judgement *judgement, int number) {
    uint64_t bit = device_bit(number);
    if (!(judgement->question->once_listed & bit) || has_remark(judgement, TOPIC(HEALTH), number))
        return;
    add_remark(
        judgement,
        (CheckRemark){TOPIC(HEALTH), judgement->configured & bit ? REMARK_FAULT : REMARK_WARNING, number,
                      .text = N_("the driver no longer lists it"),
                      .advice = N_("Run `npu-smi info -l` and `lspci -d 19e5:`. If the card was removed on purpose, "
                                   "take its lines out of /etc/hccn.conf.")});
}

static void judge_holder(Judgement *judgement, const Fd__DeviceHolder *holder) {
    const CheckQuestion *question = judgement->question;
    Pool *pool = judgement->pool;
    const char *name = plain(judgement, holder->name);
    int pid = holder->host_pid;
    int64_t ended_us = *holder->job ? question->job_ended_ago_us(holder->job, question->user) : -1;
    int64_t lasted_us = holder->state_us;
    CheckRemark remark = {TOPIC(PROCESSES), .device = holder->device, .pid = pid,
                          .advice = N_("See what it is with `ps -fp PID`, and end it with `kill -9 PID`.")};
    if (holder->state == FD__DEVICE_HOLDER__STATE__GONE) {
        remark.text = phrase(pool, "process %d is gone, and the driver has not released what it held", pid);
        remark.advice = N_("Reset the card when it is idle: `npu-smi set -t reset -i CARD -c CHIP`.");
    } else if (holder->state == FD__DEVICE_HOLDER__STATE__EXITING) {
        remark.text = phrase(pool, "process %d (%s) is exiting, and still holds the device", pid, name);
        remark.advice = N_("See where it is stuck with `cat /proc/PID/task/*/stack`. If it stays, reset the card or "
                           "reboot the server.");
    } else if (ended_us >= 0 && holder->age_us > ended_us) {
        // A younger process is of a later run under the same id.
        remark.text = phrase(pool, "process %d (%s) holds the device, though job %s has ended", pid, name,
                             plain(judgement, holder->job));
        lasted_us = MAX(lasted_us, ended_us);
    } else if (holder->state == FD__DEVICE_HOLDER__STATE__ORPHANED) {
        remark.text = phrase(pool, "process %d (%s) holds the device, though its launcher has exited", pid, name);
    }
    remark.kind = lasted_us >= question->settle_us ? REMARK_FAULT : REMARK_WARNING;
    if (remark.text && pid > 1)
        add_remark(judgement, remark);
}

static void judge_device(Judgement *judgement, const Fd__CheckedDevice *device) {
    judge_chip(judgement, device);
    judge_port(judgement, device);
    if (port_is_used(judgement, device->device))
        compare_ports(judgement, device);
    for (CheckTopic topic = TOPIC(HEALTH); topic <= TOPIC(PROCESSES); topic++)
        judge_reading(judgement, device, topic);
}

static void judge_no_devices(Judgement *judgement) {
    const char *obstacle = plain(judgement, judgement->question->answer->obstacle);
    for (CheckTopic topic = TOPIC(HEALTH); topic <= TOPIC(PROCESSES); topic++)
        add_remark(judgement, (CheckRemark){topic, topic == TOPIC(HEALTH) ? REMARK_UNREAD : REMARK_NOT_OFFERED, -1,
                                            .text = *obstacle && topic == TOPIC(HEALTH)
                                                        ? phrase_of_recorded(judgement->pool, obstacle)
                                                        : N_("no device was found")});
}

cJSON *node_check_judge(const CheckQuestion *question) {
    const Fd__NodeCheck *answer = question->answer;
    g_autoptr(Pool) pool = phrases_beside(catalog_phrases(question->catalog));
    Judgement judgement = {question, .pool = pool, .remarks = pool_array(pool, sizeof(CheckRemark))};
    bool has_devices = false;
    for (size_t i = 0; i < answer->n_devices; i++) {
        if (device_bit(answer->devices[i]->device)) {
            judgement.devices[answer->devices[i]->device] = answer->devices[i];
            has_devices = true;
        }
    }
    for (size_t i = 0; i < answer->n_configured; i++)
        judgement.configured |= device_bit(answer->configured[i]);
    for (size_t i = 0; i < MIN(answer->n_faults, MOST_ITEMS); i++)
        judge_fault(&judgement, answer->faults[i]);
    for (int number = 0; number < MOST_NODE_DEVICES; number++)
        if (judgement.devices[number])
            judge_device(&judgement, judgement.devices[number]);
    // Without the driver's list, a device may only have failed to answer.
    for (int number = 0; judgement.read[TOPIC(HEALTH)] && number < MOST_NODE_DEVICES; number++)
        if (!judgement.devices[number])
            judge_absence(&judgement, number);
    for (size_t i = 0; i < MIN(answer->n_holders, MOST_ITEMS); i++)
        judge_holder(&judgement, answer->holders[i]);
    if (!has_devices)
        judge_no_devices(&judgement);
    return check_result_new(question->node, pool, judgement.remarks, judgement.read);
}
