// The pace of chat messages, and digests.
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "aggregator/store/alerts.h"
#include "common/each.h"
#include "common/event_json.h"
#include "tests/unit/alert/receiver.h"
#include "tests/unit/alert/samples.h"

static void queue(int id, const char *severity, const char *resolution) {
    cJSON *alert = sample_json("{'id': 'id%d.', 'status': '%s', 'severity': '%s', 'verdict': 'confirmed', "
                               "'action': 'drain-node', 'summary': 'Fault %d.', 'places': [{'name': 'n%d device-0'}]}",
                               id, resolution ? "resolved" : "firing", severity, id, id);
    json_add_text(alert, "resolution", resolution);
    json_add_utc(alert, "opened", 1800000000 * US_PER_S + id);
    receiver_queue(alert);
}

static void count_outcome(G_GNUC_UNUSED Outcome outcome, void *count) {
    ++*(int *)count;
}

static void keep_failure(Outcome outcome, void *failure) {
    *(char **)failure = g_strdup(outcome.failure);
}

static unsigned most_within(int64_t window_us) {
    const Received *all = (const Received *)(void *)receiver.received->data;
    unsigned most = 0;
    for (unsigned first = 0, last = 0; last < receiver.received->len; last++) {
        while (all[last].at_us - all[first].at_us > window_us)
            first++;
        most = MAX(most, last - first + 1);
    }
    return most;
}

static bool was_told(const char *words) {
    EACH_IN_ARRAY (const Received, received, receiver.received)
        if (received->taken && strstr(sample_chat_text(&received->post), words))
            return true;
    return false;
}

Test(chat, a_storm_with_failures_tests_and_restarts_stays_under_each_limit_and_loses_nothing,
     .init = cr_redirect_stderr) {
    static const struct {
        const char *kind;
        unsigned in_a_minute, in_a_second;
    } limits[] = {{"feishu", 100, 5}, {"dingtalk", 20, 20}, {"wecom", 20, 20}, {"slack", 60, 1}};
    const Answer unavailable = {.status = 503};
    g_autoptr(cJSON) test = sample_json("{'id': 'test', 'severity': 'info'}");
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        receiver_start(limits[i].kind);
        int tests = 0, answered = 0, alerts = 0;
        for (int step = 0; step < 1200; step++) {
            receiver.answer = step % 100 >= 90 ? &unavailable : NULL;
            if (step % 3 == 0)
                queue(alerts++, "critical", NULL);
            if (step % 7 == 0 && ++tests)
                outbox_test(receiver.outbox, test, count_outcome, &answered);
            if (step > 600 && step % 83 == 0) {
                outbox_stop(receiver.outbox);
                receiver_restart_outbox();
            }
            receiver_pass(0.2);
        }
        receiver.answer = NULL;
        receiver_pass(40);
        cr_expect_leq(most_within(60 * US_PER_S), limits[i].in_a_minute, "%s", limits[i].kind);
        cr_expect_leq(most_within(US_PER_S), limits[i].in_a_second, "%s", limits[i].kind);
        cr_expect_eq(answered, tests);
        for (int id = 0; id < alerts; id++) {
            g_autofree char *name = g_strdup_printf("id%d.", id);
            cr_expect(was_told(name), "%s was not told of %s", limits[i].kind, name);
        }
        receiver_stop();
    }
}

Test(chat, an_alert_after_a_quiet_time_goes_at_once_and_alone, .fini = receiver_stop) {
    receiver_start("dingtalk");
    receiver_pass(10);
    queue(1, "critical", NULL);
    receiver_pass(0.01);
    cr_expect(g_str_has_prefix(sample_chat_text(&receiver_latest()->post), "faultd FIRING id1."));
}

Test(chat, a_backlog_is_one_digest_with_the_newest_critical_alert_first, .fini = receiver_stop) {
    receiver_start("dingtalk");
    receiver.down = true;
    queue(2, "critical", NULL);
    queue(1, "critical", NULL);
    queue(3, "critical", NULL);
    queue(4, "warning", NULL);
    receiver_pass(100);
    queue(3, "critical", "cleared");
    receiver.down = false;
    receiver_pass(100);
    cr_assert_eq(receiver.received->len, 1);
    cr_expect_str_eq(sample_chat_text(&receiver_latest()->post),
                     "faultd DIGEST of 4 alerts: 3 firing, 1 resolved\n"
                     "FIRING id2.: confirmed, drain-node\nFault 2.\nDevices: n2 device-0\n\n"
                     "FIRING id1.: confirmed, drain-node; n1 device-0. Fault 1.\n"
                     "WARNING id4.: confirmed, drain-node; n4 device-0. Fault 4.\n"
                     "RESOLVED id3.: cleared; n3 device-0. Fault 3.");
    cr_expect_eq(store_count_messages(rig_live->fleet.store, receiver.sink->key), 0);
    cr_expect_eq(receiver.outbox->sent, 5);
}

Test(chat, a_digest_counts_what_it_has_no_room_for, .fini = receiver_stop) {
    receiver_start("wecom");
    for (int id = 1; id <= 1000; id++)
        queue(id, "critical", id <= 10 ? "cleared" : NULL);
    receiver_pass(100);
    cr_assert_eq(receiver.received->len, 1);
    const char *text = sample_chat_text(&receiver_latest()->post);
    int named = 0;
    for (const char *at = text; (at = strstr(at, "\nFIRING ")); at++)
        named++;
    g_autofree char *rest =
        g_strdup_printf("No room for %d alerts: %d firing, 10 resolved.", 1000 - named, 990 - named);
    cr_expect(strlen(text) <= 2048 && named > 40 && strstr(text, rest) && strstr(text, "Fault 1000."), "%s", text);
}

Test(chat, a_pause_that_the_service_asks_for_holds_for_news_tests_and_a_restart, .fini = receiver_stop) {
    receiver_start("dingtalk");
    receiver.answer = &(Answer){200, span_of("{\"errcode\":410100}"), 0};
    queue(1, "critical", NULL);
    receiver_pass(10);
    int64_t refused_us = receiver_latest()->at_us;
    receiver.answer = NULL;
    queue(2, "critical", NULL);
    receiver_pass(100);
    receiver_restart_outbox();
    g_autoptr(cJSON) test = cJSON_CreateObject();
    g_autofree char *failure = NULL;
    outbox_test(receiver.outbox, test, keep_failure, &failure);
    live_rig_settle();
    cr_expect_str_eq(failure, "it asked for a pause, of which 493 s are left");
    receiver_pass(600);
    cr_assert_eq(receiver.received->len, 2);
    cr_expect_eq((receiver_latest()->at_us - refused_us) / US_PER_S, 600);
    cr_expect(was_told("Fault 1.") && was_told("Fault 2."));
}

Test(chat, text_that_the_service_objects_to_holds_up_no_alert, .fini = receiver_stop) {
    receiver_start("dingtalk");
    receiver.banned = "Fault 1.";
    queue(1, "critical", NULL);
    queue(2, "critical", NULL);
    receiver_pass(15);
    cr_expect(was_told("id1.: confirmed, drain-node; n1 device-0") && was_told("id2.") && was_told("refused"));
    queue(3, "critical", NULL);
    receiver_pass(5);
    cr_expect(was_told("Fault 3."));
}
