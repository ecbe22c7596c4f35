#include "fdctl/comm/read/json_stream.h"

#include <errno.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "fdctl/comm/traffic.h"

typedef struct {
    const JsonHandlers *handlers;
    void *context;
    JsonPlace place;
    GString *keys[LIMIT_JSON_DEPTH], *text;
    guint indexes[LIMIT_JSON_DEPTH];
} JsonStream;

static void assign(GString *string, const void *text, size_t length) {
    string->len = 0;
    g_string_append_len(string, text, length);
}

static int count_value(void *data) {
    JsonStream *stream = data;
    if (stream->place.depth)
        stream->indexes[stream->place.depth - 1]++;
    return true;
}

static int on_boolean(void *data, G_GNUC_UNUSED int value) {
    return count_value(data);
}

static int on_number(void *data, const char *text, size_t length) {
    JsonStream *stream = data;
    assign(stream->text, text, length);
    if (stream->handlers->value)
        stream->handlers->value(&stream->place, stream->text->str, stream->context);
    return count_value(stream);
}

static int on_string(void *data, const unsigned char *text, size_t length) {
    return on_number(data, (const char *)text, length);
}

static int on_key(void *data, const unsigned char *text, size_t length) {
    JsonStream *stream = data;
    assign(stream->keys[stream->place.depth - 1], text, length);
    return true;
}

static int on_enter(void *data) {
    JsonStream *stream = data;
    if (stream->place.depth == LIMIT_JSON_DEPTH)
        return false;
    if (stream->handlers->enter)
        stream->handlers->enter(&stream->place, stream->context);
    g_string_truncate(stream->keys[stream->place.depth], 0);
    stream->indexes[stream->place.depth++] = 0;
    return true;
}

static int on_leave(void *data) {
    JsonStream *stream = data;
    stream->place.depth--;
    if (stream->handlers->leave)
        stream->handlers->leave(&stream->place, stream->context);
    return count_value(stream);
}

static bool feed(yajl_handle parser, FILE *file, GError **error) {
    char chunk[64 * 1024];
    yajl_status status = yajl_status_ok;
    size_t offset = 0;
    for (size_t length; status == yajl_status_ok && (length = fread(chunk, 1, sizeof chunk, file));) {
        g_autoptr(GString) first = offset ? NULL : text_decode((Span){chunk, length});
        Span text = first ? (Span){first->str, first->len} : (Span){chunk, length};
        status = yajl_parse(parser, (const unsigned char *)text.at, text.len);
        offset += length - text.len + yajl_get_bytes_consumed(parser);
    }
    if (ferror(file))
        return error_set(error, "%s", g_strerror(errno));
    if (status == yajl_status_client_canceled)
        return error_set(error, "JSON is nested more than %d deep", LIMIT_JSON_DEPTH);
    if (status != yajl_status_ok)
        return error_set(error, "byte %zu: not valid JSON in UTF-8", offset);
    return yajl_complete_parse(parser) == yajl_status_ok || error_set(error, "the JSON is cut short");
}

bool json_stream_file(const char *path, const JsonHandlers *handlers, void *context, GError **error) {
    static const yajl_callbacks callbacks = {
        .yajl_null = count_value,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_enter,
        .yajl_map_key = on_key,
        .yajl_end_map = on_leave,
        .yajl_start_array = on_enter,
        .yajl_end_array = on_leave,
    };
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "%s", g_strerror(errno));
    JsonStream stream = {.handlers = handlers, .context = context, .text = g_string_new(NULL)};
    stream.place = (JsonPlace){0, stream.keys, stream.indexes};
    for (int depth = 0; depth < LIMIT_JSON_DEPTH; depth++)
        stream.keys[depth] = g_string_new(NULL);
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &stream);
    yajl_config(parser, yajl_dont_validate_strings, 1); // names are cleaned when they are kept

    bool read = feed(parser, file, error);

    yajl_free(parser);
    for (int depth = 0; depth < LIMIT_JSON_DEPTH; depth++)
        g_string_free(stream.keys[depth], TRUE);
    g_string_free(stream.text, TRUE);
    fclose(file);
    return read;
}

const char *json_place_key(const JsonPlace *place, int up) {
    return up < place->depth ? place->keys[place->depth - 1 - up]->str : "";
}

double json_number(const char *text) {
    return plausible_number(g_ascii_strtod(text, NULL));
}
