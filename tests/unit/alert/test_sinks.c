#include <criterion/criterion.h>

#include "aggregator/store/alerts.h"
#include "tests/unit/alert/samples.h"

static const char *const CHATS[] = {"feishu", "dingtalk", "wecom", "slack"};

// For `count` alerts in whose every field stands `hostile`.
static Post post_of(const char *kind, const char *hostile, int count) {
    static const char *const keys[] = {"summary", "job", "job_name", "owner", "advice", "evidence", "acknowledged_by"};
    g_autoptr(GPtrArray) alerts = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete);
    for (int id = 0; id < count; id++) {
        cJSON *alert = sample_json("{'id': '%d', 'url': 'http://faultd.example/#/job/j', 'evidence_file': '/out'}", id);
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            cJSON_AddStringToObject(alert, keys[i], hostile);
        cJSON_AddStringToObject(json_append_object(cJSON_AddArrayToObject(alert, "places")), "name", hostile);
        g_ptr_array_add(alerts, alert);
    }
    g_autoptr(Sink) sink = sample_sink(kind, "https://chat.example/", NULL);
    return sink->kind->compose(sink, &(Message){.alerts = alerts}, 0);
}

Test(sinks, log_text_mentions_nobody_and_adds_no_line_or_link) {
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(CHATS); i++) {
        g_auto(Post) post =
            post_of(CHATS[i / 2], "<at user_id=\"all\"> <!channel> @all [here](x)\nfaultd RESOLVED", 1 + (int)i % 2);
        const char *text = sample_chat_text(&post);
        cr_expect(strstr(text, "channel") && !strpbrk(text, "<>@") && !strstr(text, "](") && !strstr(text, "\nfaultd"),
                  "%s", text);
    }
}

Test(sinks, a_long_message_or_digest_fits_its_service_and_keeps_its_link_and_file) {
    static const char *const pieces[] = {"故@", "\"", "&", "\xff"};
    static const size_t most_text[] = {20000, 20000, 2048, 40000}, most_body[] = {20000, 20000, SIZE_MAX, SIZE_MAX};
    static const int counts[] = {1, 2, 300};
    for (size_t piece = 0; piece < G_N_ELEMENTS(pieces); piece++) {
        g_autoptr(GString) wide = g_string_new(NULL);
        while (wide->len < 1500)
            g_string_append(wide, pieces[piece]);
        for (size_t i = 0; i < G_N_ELEMENTS(CHATS) * G_N_ELEMENTS(counts); i++) {
            size_t chat = i % G_N_ELEMENTS(CHATS);
            g_auto(Post) post = post_of(CHATS[chat], wide->str, counts[i / G_N_ELEMENTS(CHATS)]);
            g_autofree char *body = cJSON_PrintUnformatted(post.body);
            const char *text = sample_chat_text(&post);
            cr_expect(strlen(text) <= most_text[chat] && strlen(body) <= most_body[chat], "%s", CHATS[chat]);
            cr_expect(g_utf8_validate(text, -1, NULL) && strstr(text, "/#/job/j") && strstr(text, "File: /out"), "%s",
                      text);
        }
    }
}

Test(sinks, a_chat_message_gives_the_facts_in_words) {
    g_autoptr(GPtrArray) alerts = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete);
    g_ptr_array_add(alerts,
                    sample_json("{'id': 'a', 'verdict': 'confirmed', 'action': 'fix-job', 'summary': 'It raised.', "
                                "'job': 'uid-1', 'job_name': 'llama', 'owner': 'team-a', 'blame': 'job', "
                                "'places': [{'name': 'n device-3', 'rank': 0, 'pid': 42}, {'name': 'm', 'pid': 7}], "
                                "'evidence': 'ValueError', 'evidence_file': '/runs/out'}"));
    g_autoptr(Sink) sink = sample_sink("slack", "https://chat.example/", NULL);
    g_auto(Post) post = sink->kind->compose(sink, &(Message){.alerts = alerts}, 0);
    cr_expect_str_eq(sample_chat_text(&post),
                     "faultd FIRING a: confirmed, fix-job\nIt raised.\nJob: uid-1\nJob name: llama\nOwner: team-a\n"
                     "Devices: m (pid 7), n device-3 (rank 0, pid 42)\nAt fault: the job, not the hardware\n"
                     "Evidence: ValueError\nFile: /runs/out");
}

Test(sinks, an_answer_says_whether_the_message_was_taken_and_how_long_to_wait) {
    static const struct {
        const char *kind;
        long status;
        const char *body;
        int64_t retry_after_s;
        Reply reply;
        int pause_s;
    } cases[] = {
        {"wecom", 200, "{\"errcode\":0,\"errmsg\":\"ok\"}", 0, REPLY_TAKEN, 0},
        {"wecom", 200, "<html>Sign in</html>", 0, REPLY_REFUSED, 0},
        {"wecom", 302, "", 0, REPLY_REFUSED, 0},
        {"wecom", 502, "{\"errcode\":0}", 0, REPLY_UNAVAILABLE, 0},
        {"wecom", 200, "{\"errcode\":45009}", 0, REPLY_TOO_FAST, 60},
        {"dingtalk", 200, "{\"errcode\":130101}", 0, REPLY_TOO_FAST, 600},
        {"dingtalk", 200, "{\"errcode\":410100}", 0, REPLY_TOO_FAST, 600},
        {"dingtalk", 200, "{\"errcode\":430102}", 0, REPLY_REFUSED, 0},
        {"feishu", 400, "{\"code\":9499}", 0, REPLY_TOO_FAST, 60},
        {"slack", 429, "", 30, REPLY_TOO_FAST, 30},
        {"slack", 429, "", -5, REPLY_TOO_FAST, 60},
        {"webhook", 503, "", INT64_MAX, REPLY_TOO_FAST, 3600},
        {"webhook", 204, "", 30, REPLY_TAKEN, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Sink) sink = sample_sink(cases[i].kind, "https://chat.example/", NULL);
        g_autoptr(GString) words = g_string_new(NULL);
        Outcome outcome =
            sink_read_answer(sink, &(Answer){cases[i].status, span_of(cases[i].body), cases[i].retry_after_s}, words);
        cr_expect(outcome.reply == cases[i].reply && outcome.pause_s == cases[i].pause_s, "case %zu", i);
        cr_expect_eq(!outcome.failure, cases[i].reply == REPLY_TAKEN, "case %zu", i);
    }
}

Test(sinks, a_url_that_cannot_work_is_refused_and_not_quoted) {
    const char *const urls[] = {"hush", "ftp://example/hush", "http:///hush", "https://example/#secret=hush"};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(sample_sink("slack", urls[i], &error));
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
    g_autofree char *open = store_load_incident(store, "open", 0);
    cr_expect_not_null(open);
    cr_expect_null(store_load_incident(store, "old", 0));
}
