// Chat messages. They are plain text, in which whatever came from a log can neither mention anybody nor become a link
// with other words on it.
#include "aggregator/alert/formats.h"
#include "common/text.h"
#include "common/walltime.h"

// WeCom takes 2,048 bytes, the least of the four. The link comes on top of the fields.
enum { FIELD_BYTES = 400, WECOM_BYTES = 2048, SHA256_BYTES = 32 };

char *alert_devices(const cJSON *alert) {
    GString *text = g_string_new(NULL);
    const cJSON *devices = json_get(alert, "devices"), *device;
    cJSON_ArrayForEach (device, devices)
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", cJSON_GetStringValue(device));
    return g_string_free(text, FALSE);
}

char *alert_headline(const cJSON *alert) {
    const char *id = json_string(alert, "id", ""), *resolution = json_string(alert, "resolution", NULL);
    if (resolution)
        return g_strdup_printf("faultd RESOLVED %s: %s", id, resolution);
    const char *label = json_string(alert, "acknowledged", NULL)                     ? "ACKNOWLEDGED"
                        : json_int(alert, "revision", 1) > 1                         ? "UPDATED"
                        : g_str_equal(json_string(alert, "severity", ""), "warning") ? "WARNING"
                                                                                     : "FIRING";
    return g_strdup_printf("faultd %s %s: %s, %s%s", label, id, json_string(alert, "verdict", ""),
                           json_string(alert, "action", ""),
                           json_string(alert, "job_ended", NULL) ? "; the report is final" : "");
}

static void add_field(GString *text, const char *label, const char *value) {
    // Full-width forms read the same and mean nothing to any of the four.
    static const char *const defused[][2] = {{"<", "＜"},   {">", "＞"},    {"@", "＠"},
                                             {"](", "]（"}, {"**", "＊＊"}, {"~~", "～～"}};
    if (!*value)
        return;
    g_autofree char *line = text_one_line(value);
    g_autoptr(GString) safe = g_string_new(line);
    for (size_t i = 0; i < G_N_ELEMENTS(defused); i++)
        g_string_replace(safe, defused[i][0], defused[i][1], 0);
    g_autofree char *cut = text_clean(span_of(safe->str), FIELD_BYTES);
    g_string_append_printf(text, "\n%s%s%s", label, cut, safe->len > FIELD_BYTES ? "…" : "");
}

// The log line is last, since it is what WeCom's limit may cut.
static GString *chat_text(const cJSON *alert) {
    g_autofree char *headline = alert_headline(alert), *devices = alert_devices(alert);
    GString *text = g_string_new(headline);
    add_field(text, "", json_string(alert, "summary", ""));
    add_field(text, "Job: ", json_string(alert, "job", ""));
    add_field(text, "Devices: ", devices);
    add_field(text, "Acknowledged by: ", json_string(alert, "acknowledged_by", ""));
    g_string_append_printf(text, "\n%s", json_string(alert, "url", ""));
    if (!json_string(alert, "resolution", NULL)) {
        add_field(text, "Next: ", json_string(alert, "advice", ""));
        add_field(text, "Evidence: ", json_string(alert, "evidence", ""));
    }
    return text;
}

static char *sign(const char *key, const char *message) {
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key));
    g_hmac_update(hmac, (const guchar *)message, -1);
    guint8 digest[SHA256_BYTES];
    gsize size = sizeof digest;
    g_hmac_get_digest(hmac, digest, &size);
    return g_base64_encode(digest, size);
}

Post compose_feishu(const Sink *sink, const cJSON *alert, int64_t now_us) {
    g_autoptr(GString) text = chat_text(alert);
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
static cJSON *robot_body(const cJSON *alert) {
    g_autoptr(GString) text = chat_text(alert);
    // A character that is cut in two is replaced by one of three bytes.
    g_autofree char *cut = text_clean(span_of(text->str), WECOM_BYTES - 3 * 3);
    cJSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "msgtype", "text");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(body, "text"), "content", cut);
    return body;
}

Post compose_dingtalk(const Sink *sink, const cJSON *alert, int64_t now_us) {
    GString *url = g_string_new(sink->url);
    if (sink->secret) {
        int64_t now_ms = now_us / 1000;
        g_autofree char *message = g_strdup_printf("%" G_GINT64_FORMAT "\n%s", now_ms, sink->secret);
        g_autofree char *signature = sign(sink->secret, message);
        g_string_append_printf(url, "%ctimestamp=%" G_GINT64_FORMAT "&sign=", strchr(sink->url, '?') ? '&' : '?',
                               now_ms);
        g_string_append_uri_escaped(url, signature, NULL, FALSE);
    }
    return (Post){g_string_free(url, FALSE), robot_body(alert)};
}

Post compose_wecom(const Sink *sink, const cJSON *alert, G_GNUC_UNUSED int64_t now_us) {
    return (Post){g_strdup(sink->url), robot_body(alert)};
}

Post compose_slack(const Sink *sink, const cJSON *alert, G_GNUC_UNUSED int64_t now_us) {
    g_autoptr(GString) text = chat_text(alert);
    g_string_replace(text, "&", "&amp;", 0);
    cJSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "text", text->str);
    cJSON_AddFalseToObject(body, "mrkdwn");
    cJSON_AddFalseToObject(body, "unfurl_links");
    cJSON_AddFalseToObject(body, "unfurl_media");
    return (Post){g_strdup(sink->url), body};
}
