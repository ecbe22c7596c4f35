// What Alertmanager is left holding as verdicts change and deliveries fail.
#include <criterion/criterion.h>

#include "aggregator/alert/alertmanager.h"
#include "common/event_json.h"
#include "tests/unit/alert/receiver.h"
#include "tests/unit/alert/samples.h"

static void set_up(void) {
    receiver_start("alertmanager");
}

TestSuite(alertmanager, .init = set_up, .fini = receiver_stop);

// Blames a device of each node that a letter of `nodes` names.
static cJSON *verdict(const char *nodes) {
    cJSON *alert = sample_json("{'id': 'a', 'status': 'firing', 'severity': 'critical', 'job': 'j', 'blame': 'job', "
                               "'verdict': 'confirmed', 'action': 'fix-job', 'reason': 'exited', 'code': 'E1', "
                               "'summary': 'It broke.', 'rank': 0, 'opened': '2027-01-15T07:00:00Z'}");
    cJSON *places = cJSON_AddArrayToObject(alert, "places"), *devices = cJSON_AddArrayToObject(alert, "devices");
    for (const char *letter = nodes; *letter; letter++) {
        cJSON_AddItemToArray(places, sample_json("{'node': '%c'}", *letter));
        cJSON_AddItemToArray(devices, sample_json("'%c device-%d'", *letter, (int)(letter - nodes)));
    }
    return alert;
}

static cJSON *with(cJSON *alert, const char *key, const char *value) {
    cJSON_DeleteItemFromObject(alert, key);
    cJSON_AddStringToObject(alert, key, value);
    return alert;
}

static cJSON *cleared(cJSON *alert) {
    json_add_utc(alert, "resolved", rig_now_us);
    return with(with(alert, "status", "resolved"), "resolution", "cleared");
}

static void deliver(cJSON *alert) {
    receiver_queue(alert);
    receiver_pass(1);
}

// "+n" fires for node n, and "-n:cleared" ends that. "*" stands for no node.
static void expect_latest(const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);
    const cJSON *body = receiver_latest()->post.body, *item;
    cJSON_ArrayForEach (item, body) {
        bool fires = json_utc(item, "endsAt") > receiver_latest()->at_us - US_PER_S;
        g_string_append_printf(text, "%s%c%s%s%s", text->len ? " " : "", fires ? '+' : '-',
                               json_string(json_get(item, "labels"), "node", "*"), fires ? "" : ":",
                               json_string(json_get(item, "annotations"), "resolution", ""));
    }
    cr_expect_str_eq(text->str, expected, "sent '%s', not '%s'", text->str, expected);
}

static const cJSON *latest_part(int index, const char *key) {
    return json_get(cJSON_GetArrayItem(receiver_latest()->post.body, index), key);
}

Test(alertmanager, each_change_of_the_verdict_replaces_the_alert_and_a_change_of_words_does_not) {
    static const char *const changes[][2] = {{"rank", "1"},        {"verdict", "suspected"}, {"action", "drain-node"},
                                             {"reason", "raised"}, {"code", "E2"},           {"blame", "device"},
                                             {"owner", "team-a"}};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        deliver(verdict("n"));
        g_autoptr(cJSON) before = cJSON_Duplicate(latest_part(0, "labels"), true);
        deliver(with(verdict("n"), "summary", "It broke again."));
        expect_latest("+n");
        deliver(with(verdict("n"), changes[i][0], changes[i][1]));
        expect_latest("+n -n:superseded");
        cr_expect(cJSON_Compare(before, latest_part(1, "labels"), true), "%s", changes[i][0]);
        cr_expect_not(cJSON_Compare(before, latest_part(0, "labels"), true), "%s", changes[i][0]);
    }
    cr_expect(g_str_has_prefix(json_string(latest_part(1, "annotations"), "summary", ""), "Not over"));
    cr_expect_str_eq(json_string(latest_part(0, "annotations"), "rank", ""), "0");
}

Test(alertmanager, a_finding_is_one_alert_for_each_of_its_nodes) {
    deliver(verdict(""));
    expect_latest("+*");
    deliver(verdict("nmn"));
    expect_latest("+n +m -*:superseded");
    deliver(cleared(verdict("nmn")));
    expect_latest("-n:cleared -m:cleared");
    deliver(verdict("k"));
    expect_latest("+k");
}

Test(alertmanager, what_may_have_arrived_is_ended_after_an_outage_and_a_restart_and_nothing_else) {
    deliver(verdict("n"));
    receiver.answer = &(Answer){0};
    deliver(verdict("m"));
    receiver.down = true;
    deliver(verdict("k"));
    receiver_restart_outbox();
    receiver.down = false;
    receiver.answer = NULL;
    deliver(verdict("p"));
    expect_latest("+p -n:superseded -m:superseded");
    deliver(verdict("p"));
    expect_latest("+p");
}

Test(alertmanager, a_silenced_change_is_neither_announced_by_a_reminder_nor_in_the_way_of_the_resolution) {
    deliver(verdict("n"));
    cJSON *reminder = verdict("m");
    cJSON_AddTrueToObject(reminder, ALERT_HELD_BACK);
    deliver(reminder);
    expect_latest("+n");
    deliver(cleared(verdict("m")));
    expect_latest("-n:cleared");
}

static void adopt(void *alert) {
    outbox_adopt(receiver.outbox, alert);
}

Test(alertmanager, an_alert_that_the_first_release_sent_or_queued_is_ended_under_its_three_labels) {
    g_autoptr(cJSON) old = sample_json(SAMPLE_OF_FIRST_RELEASE);
    g_autoptr(cJSON) labels = sample_json("{'alertname': 'FaultdFault', 'severity': 'critical', 'incident': 'a'}");
    transactions_submit(rig_live->transactions, (Change){adopt, .user = old});
    deliver(verdict("n"));
    expect_latest("+n -*:superseded");
    cr_expect(cJSON_Compare(labels, latest_part(1, "labels"), true));
    transactions_submit(rig_live->transactions, (Change){adopt, .user = old});
    deliver(cleared(verdict("n")));
    expect_latest("-n:cleared");

    deliver(cJSON_Duplicate(old, true));
    cr_expect(cJSON_Compare(labels, latest_part(0, "labels"), true));
    deliver(cleared(verdict("n")));
    expect_latest("-*:cleared");
}
