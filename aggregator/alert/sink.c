#include "aggregator/alert/sink.h"

#include "aggregator/alert/formats.h"
#include "common/error.h"

#define SECRET_PREFIX "secret="

static Post compose_webhook(const Sink *sink, const cJSON *alert, G_GNUC_UNUSED int64_t now_us) {
    return (Post){g_strdup(sink->url), cJSON_Duplicate(alert, true)};
}

const SinkKind sink_kinds[SINK_KINDS] = {
    {"webhook", "POST each alert as JSON; this and the five below may repeat", .compose = compose_webhook},
    {"alertmanager", "Send alerts to a Prometheus Alertmanager", compose_alertmanager, .forgets = true},
    {"feishu", "Send alerts to a Feishu bot; add #secret=KEY to sign them", compose_feishu, "code", .signs = true},
    {"dingtalk", "Send alerts to a DingTalk robot; add #secret=KEY to sign them", compose_dingtalk, "errcode",
     .signs = true},
    {"wecom", "Send alerts to a WeCom group robot", compose_wecom, .error_key = "errcode"},
    {"slack", "Send alerts to a Slack incoming webhook", .compose = compose_slack},
};

void post_clear(Post *post) {
    g_free(post->url);
    cJSON_Delete(post->body);
}

Sink *sink_new(const SinkKind *kind, unsigned number, const char *url, GError **error) {
    if (!url_is_http(url)) {
        error_set(error, "--%s: URL number %u is not a valid http:// or https:// URL", kind->name, number);
        return NULL;
    }
    const char *fragment = strchr(url, '#');
    if (fragment && (!kind->signs || !g_str_has_prefix(fragment + 1, SECRET_PREFIX))) {
        error_set(error, "--%s: URL number %u holds a '#'; only --feishu and --dingtalk take one, as #secret=KEY",
                  kind->name, number);
        return NULL;
    }
    char *bare = fragment ? g_strndup(url, (size_t)(fragment - url)) : g_strdup(url);
    Sink *sink = g_new(Sink, 1);
    *sink = (Sink){
        .kind = kind,
        .name = g_strdup_printf("%s-%u", kind->name, number),
        .key = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)kind->name, strlen(kind->name), bare, -1),
        .url = bare,
        .secret = fragment ? g_strdup(fragment + 1 + strlen(SECRET_PREFIX)) : NULL,
    };
    return sink;
}

Sink *sink_new_journal(void) {
    static const SinkKind journal = {.name = "journal"};
    Sink *sink = g_new(Sink, 1);
    *sink = (Sink){&journal, .name = g_strdup(journal.name), .key = g_strdup(journal.name)};
    return sink;
}

void sink_free(Sink *sink) {
    g_free(sink->name);
    g_free(sink->key);
    g_free(sink->url);
    g_free(sink->secret);
    g_free(sink);
}

bool url_is_http(const char *url) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    return uri && (g_str_equal(g_uri_get_scheme(uri), "http") || g_str_equal(g_uri_get_scheme(uri), "https")) &&
           g_uri_get_host(uri) && *g_uri_get_host(uri) && !strpbrk(url, " \t");
}

char *sink_refusal(const Sink *sink, long status, Span body) {
    if (status / 100 != 2)
        return g_strdup_printf("HTTP status %ld", status);
    if (!sink->kind->error_key)
        return NULL;
    g_autoptr(cJSON) answer = json_parse(body, NULL);
    int64_t code = json_int(answer, sink->kind->error_key, INT64_MIN);
    if (code == INT64_MIN)
        return g_strdup_printf("the answer is not %s's; check the URL", sink->kind->name);
    return code ? g_strdup_printf("%s error %" G_GINT64_FORMAT, sink->kind->name, code) : NULL;
}
