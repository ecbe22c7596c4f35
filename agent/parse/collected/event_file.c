#include "agent/parse/collected/event_file.h"

#include <string.h>

#include "common/each.h"
#include "common/error.h"

#define MAGIC "faultd-events "

enum { FORMAT_VERSION = 1 };

static void append_length(GString *content, size_t length) {
    uint32_t little_endian = GUINT32_TO_LE((uint32_t)length);
    g_string_append_len(content, (const char *)&little_endian, sizeof little_endian);
}

GString *event_file_write(const GPtrArray *events) {
    GString *content = g_string_new(NULL);
    g_string_printf(content, MAGIC "%d\n", FORMAT_VERSION);
    EACH (const Fd__Event, event, events) {
        g_autoptr(GBytes) packed = event_pack(event);
        append_length(content, g_bytes_get_size(packed));
        g_string_append_len(content, g_bytes_get_data(packed, NULL), (gssize)g_bytes_get_size(packed));
    }
    append_length(content, 0);
    return content;
}

// Cuts the next record off `rest`; SPAN_NONE if it is not all there.
static Span next_record(Span *rest) {
    uint32_t length;
    if (rest->len < sizeof length)
        return SPAN_NONE;
    memcpy(&length, rest->at, sizeof length);
    Span record = {rest->at + sizeof length, GUINT32_FROM_LE(length)};
    if (record.len > rest->len - sizeof length)
        return SPAN_NONE;
    *rest = span_skip(*rest, sizeof length + record.len);
    return record;
}

bool event_file_read(Span content, const char *job, EventSink sink, GError **error) {
    int64_t version = span_starts(content, MAGIC) ? span_int(span_after(content, MAGIC), 0) : 0;
    if (version < 1)
        return error_set(error, "is not a file that 'fdctl parse' wrote");
    if (version > FORMAT_VERSION)
        return error_set(error, "has format %lld, which needs a newer fdctl", (long long)version);
    Span rest = span_after(content, "\n"), record;
    while ((record = next_record(&rest)).len) {
        g_autoptr(Fd__Event) stored = event_unpack(record.at, record.len);
        if (!stored)
            break;
        Fd__Event event = *stored;
        event.job = EVENT_STRING(job ? job : "");
        if (event.fact_case != FD__EVENT__FACT__NOT_SET)
            event_emit(sink, &event);
    }
    return (record.at && !record.len) || error_set(error, "is damaged or half-written; run 'fdctl parse' again");
}
