#include <criterion/criterion.h>

#include "aggregator/alert/sink.h"
#include "aggregator/store/alerts.h"

static Sink *sink_of(const char *kind, const char *url, GError **error) {
    const SinkKind *found = sink_kinds;
    while (!g_str_equal(found->name, kind))
        found++;
    return sink_new(found, 1, url, error);
}

// The text that a chat would show for an alert in whose every field stands `hostile`.
static char *shown(const char *kind, const char *hostile) {
    g_autoptr(cJSON) alert = cJSON_CreateObject();
    const char *const keys[] = {"summary", "job", "advice", "evidence", "acknowledged_by"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        cJSON_AddStringToObject(alert, keys[i], hostile);
    cJSON_AddStringToObject(alert, "url", "http://faultd.example/#/job/j");
    g_autoptr(Sink) sink = sink_of(kind, "https://chat.example/", NULL);
    g_auto(Post) post = sink->kind->compose(sink, alert, 0);
    return g_strdup(
        json_string(json_get(post.body, "content"), "text",
                    json_string(json_get(post.body, "text"), "content", json_string(post.body, "text", ""))));
}

static const char *const CHATS[] = {"feishu", "dingtalk", "wecom", "slack"};

Test(sinks, log_text_mentions_nobody_and_adds_no_line_or_link) {
    for (size_t i = 0; i < G_N_ELEMENTS(CHATS); i++) {
        g_autofree char *text = shown(CHATS[i], "<at user_id=\"all\"> <!channel> @all [here](x)\nfaultd RESOLVED");
        cr_expect(strstr(text, "channel") && !strpbrk(text, "<>@") && !strstr(text, "](") && !strstr(text, "\nfaultd"),
                  "%s", text);
    }
}

Test(sinks, a_long_message_fits_wecom_and_keeps_its_link) {
    g_autoptr(GString) wide = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append(wide, "故@");
    g_autofree char *text = shown("wecom", wide->str);
    cr_expect(strlen(text) <= 2048 && g_utf8_validate(text, -1, NULL) && strstr(text, "/#/job/j"), "%s", text);
}

Test(sinks, a_chat_must_say_that_it_took_the_message) {
    g_autoptr(Sink) sink = sink_of("wecom", "https://chat.example/", NULL);
    cr_expect_null(sink_refusal(sink, 200, span_of("{\"errcode\":0,\"errmsg\":\"ok\"}")));
    g_autofree char *portal = sink_refusal(sink, 200, span_of("<html>Sign in</html>"));
    cr_expect_not_null(portal);
    g_autofree char *redirect = sink_refusal(sink, 302, span_of(""));
    cr_expect_str_eq(redirect, "HTTP status 302");
}

Test(sinks, a_url_that_cannot_work_is_refused_and_not_quoted) {
    const char *const urls[] = {"hush", "ftp://example/hush", "http:///hush", "https://example/#secret=hush"};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(sink_of("slack", urls[i], &error));
        cr_expect_null(strstr(error->message, "hush"));
    }
}

static char *drain(Store *store, const char *sink) {
    GString *all = g_string_new(NULL);
    int64_t serial;
    for (char *json; (json = store_next_message(store, sink, &serial)); g_free(json)) {
        g_string_append(all, json);
        store_delete_message(store, serial);
    }
    return g_string_free(all, FALSE);
}

Test(queue, an_update_replaces_a_waiting_one_and_a_refused_message_keeps_its_incident_in_order) {
    g_autoptr(Store) store = store_open(":memory:", NULL);
    store_queue_message(store, "s", "a", "firing", "1", 1);
    store_queue_message(store, "s", "a", "firing", "2", 1);
    store_queue_message(store, "s", "a", "resolved", "3", 1);
    store_queue_message(store, "s", "b", "firing", "4", 1);
    int64_t serial;
    g_free(store_next_message(store, "s", &serial));
    store_put_off_message(store, serial);
    g_autofree char *order = drain(store, "s");
    cr_expect_str_eq(order, "423");
}

Test(queue, is_bounded_in_length_and_age_for_each_sink) {
    g_autoptr(Store) store = store_open(":memory:", NULL);
    for (char name[] = "1"; name[0] <= '5'; name[0]++)
        store_queue_message(store, "s", name, "firing", name, name[0] - '0');
    store_queue_message(store, "other", "1", "firing", "x", 1);
    cr_expect_eq(store_trim_messages(store, "s", 3, 0), 2);
    cr_expect_eq(store_trim_messages(store, "s", 3, 4), 1);
    g_autofree char *left = drain(store, "s");
    cr_expect_str_eq(left, "45");
    cr_expect_eq(store_count_messages(store, "other"), 1);
}

Test(retention, takes_resolved_incidents_and_spares_open_ones) {
    g_autoptr(Store) store = store_open(":memory:", NULL);
    store_save_incident(store, "open", 0, "{}");
    store_save_incident(store, "old", 5, "{}");
    store_prune_alerts(store, 10);
    g_autofree char *open = store_load_incident(store, "open");
    cr_expect_not_null(open);
    cr_expect_null(store_load_incident(store, "old"));
}
