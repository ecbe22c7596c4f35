#include "aggregator/alert/sink_kinds.h"

#include "aggregator/alert/alertmanager.h"
#include "aggregator/alert/chat_text.h"
#include "common/walltime.h"

enum { SHA256_BYTES = 32 };

static Post compose_webhook(const Sink *sink, const Message *message, G_GNUC_UNUSED int64_t now_us) {
    return (Post){g_strdup(sink->url), cJSON_Duplicate(message_alert(message), true)};
}

static char *sign(const char *key, const char *message) {
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key));
    g_hmac_update(hmac, (const guchar *)message, -1);
    guint8 digest[SHA256_BYTES];
    gsize size = sizeof digest;
    g_hmac_get_digest(hmac, digest, &size);
    return g_base64_encode(digest, size);
}

static Post compose_feishu(const Sink *sink, const Message *message, int64_t now_us) {
    g_autoptr(GString) text = chat_text(message, sink->kind->chat.text_bytes);
    cJSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "msg_type", "text");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(body, "content"), "text", text->str);
    if (sink->secret) {
        g_autofree char *seconds = g_strdup_printf("%" G_GINT64_FORMAT, now_us / US_PER_S);
        g_autofree char *key = g_strconcat(seconds, "\n", sink->secret, NULL);
        g_autofree char *signature = sign(key, "");
        cJSON_AddStringToObject(body, "timestamp", seconds);
        cJSON_AddStringToObject(body, "sign", signature);
    }
    return (Post){g_strdup(sink->url), body};
}

// DingTalk and WeCom take the same body.
static cJSON *robot_body(const Sink *sink, const Message *message) {
    g_autoptr(GString) text = chat_text(message, sink->kind->chat.text_bytes);
    cJSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "msgtype", "text");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(body, "text"), "content", text->str);
    return body;
}

static Post compose_dingtalk(const Sink *sink, const Message *message, int64_t now_us) {
    GString *url = g_string_new(sink->url);
    if (sink->secret) {
        int64_t now_ms = now_us / 1000;
        g_autofree char *stamp = g_strdup_printf("%" G_GINT64_FORMAT "\n%s", now_ms, sink->secret);
        g_autofree char *signature = sign(sink->secret, stamp);
        g_string_append_printf(url, "%ctimestamp=%" G_GINT64_FORMAT "&sign=", strchr(sink->url, '?') ? '&' : '?',
                               now_ms);
        g_string_append_uri_escaped(url, signature, NULL, FALSE);
    }
    return (Post){g_string_free(url, FALSE), robot_body(sink, message)};
}

static Post compose_wecom(const Sink *sink, const Message *message, G_GNUC_UNUSED int64_t now_us) {
    return (Post){g_strdup(sink->url), robot_body(sink, message)};
}

static Post compose_slack(const Sink *sink, const Message *message, G_GNUC_UNUSED int64_t now_us) {
    g_autoptr(GString) text = chat_text(message, sink->kind->chat.text_bytes);
    g_string_replace(text, "&", "&amp;", 0);
    cJSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "text", text->str);
    cJSON_AddFalseToObject(body, "mrkdwn");
    cJSON_AddFalseToObject(body, "unfurl_links");
    cJSON_AddFalseToObject(body, "unfurl_media");
    return (Post){g_strdup(sink->url), body};
}

// Feishu takes 100 messages a minute and 5 a second, DingTalk and WeCom 20 a minute, and Slack 1 a second.
// Feishu and DingTalk take a body of 20,000 bytes, in which JSON's escapes can double the text.
// None of this was tried against the services. Slack's rate is from its manual; the other limits and the error numbers
// are from copies of the manuals and from public bug reports.
const SinkKind sink_kinds[MOST_SINK_KINDS + 1] = {
    {"webhook", "POST each alert as one JSON object; may repeat", .compose = compose_webhook},
    {"alertmanager", "Send alerts to the Prometheus Alertmanager with this base URL; may repeat", compose_alertmanager,
     .holds_alerts = true},
    {"feishu", "Send alerts to a Feishu bot. End the URL in #secret=KEY to sign them; may repeat", compose_feishu,
     "code", .signs = true, .chat = {700, 9000, {{9499, CHAT_PAUSE_S}, {11232, 10}}}},
    {"dingtalk", "Send alerts to a DingTalk robot. End the URL in #secret=KEY to sign them; may repeat",
     compose_dingtalk, "errcode", .signs = true,
     .chat = {3200, 9000, {{130101, 600}, {410100, 600}, {660026, CHAT_PAUSE_S}}}},
    {"wecom", "Send alerts to a WeCom group robot; may repeat", compose_wecom, "errcode",
     .chat = {3200, 2048, {{45009, CHAT_PAUSE_S}}}},
    {"slack", "Send alerts to a Slack incoming webhook; may repeat", compose_slack,
     .chat = {.gap_ms = 1100, .text_bytes = 4000}},
};
