#include "tests/unit/alert/samples.h"

#include "aggregator/alert/sink_kinds.h"

cJSON *sample_json(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cJSON *json = json_parse(span_of(g_strdelimit(text, "'", '"')), NULL);
    g_assert(json);
    return json;
}

Sink *sample_sink(const char *kind, const char *url, GError **error) {
    const SinkKind *found = sink_kinds;
    while (!g_str_equal(found->name, kind))
        found++;
    return sink_new(found, 1, url, error);
}

const char *sample_chat_text(const Post *post) {
    return json_string(json_get(post->body, "content"), "text",
                       json_string(json_get(post->body, "text"), "content", json_string(post->body, "text", "")));
}
