#include "aggregator/alert/sink.h"

#include "common/error.h"

#define SECRET_PREFIX "secret="

enum { HTTP_TOO_MANY_REQUESTS = 429 };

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

bool sink_is_chat(const Sink *sink) {
    return sink->kind->chat.gap_ms;
}

// 0 unless the error number means "too fast".
static int pause_for_code(const Sink *sink, int64_t code) {
    const ChatLimits *limits = &sink->kind->chat;
    for (size_t i = 0; i < G_N_ELEMENTS(limits->throttles); i++)
        if (limits->throttles[i].code == code)
            return limits->throttles[i].pause_s;
    return 0;
}

Outcome sink_read_answer(const Sink *sink, const Answer *answer, GString *words) {
    const SinkKind *kind = sink->kind;
    g_autoptr(cJSON) json = kind->error_key ? json_parse(answer->body, NULL) : NULL;
    int64_t code = kind->error_key ? json_int(json, kind->error_key, INT64_MIN) : 0;
    if (code && code != INT64_MIN)
        g_string_printf(words, "%s error %" G_GINT64_FORMAT, kind->name, code);
    else if (answer->status / 100 != 2)
        g_string_printf(words, "HTTP status %ld", answer->status);
    else if (code)
        g_string_printf(words, "the answer is not %s's; check the URL", kind->name);
    else
        return (Outcome){.reply = REPLY_TAKEN};

    int pause_s = (int)CLAMP(answer->retry_after_s, 0, SINK_LONGEST_PAUSE_S);
    if (!pause_s)
        pause_s = pause_for_code(sink, code);
    if (!pause_s && answer->status == HTTP_TOO_MANY_REQUESTS)
        pause_s = sink_is_chat(sink) ? CHAT_PAUSE_S : 1;
    Reply reply = pause_s ? REPLY_TOO_FAST : answer->status / 100 == 5 ? REPLY_UNAVAILABLE : REPLY_REFUSED;
    return (Outcome){reply, words->str, pause_s};
}
