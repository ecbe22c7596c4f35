#include "common/event.h"

GBytes *event_pack(const Fd__Event *event) {
    uint8_t *bytes = g_malloc(fd__event__get_packed_size(event));
    return g_bytes_new_take(bytes, fd__event__pack(event, bytes));
}

Fd__Event *event_unpack(const void *bytes, size_t size) {
    return fd__event__unpack(NULL, size, bytes);
}

Fd__Event *event_copy(const Fd__Event *event) {
    g_autoptr(GBytes) packed = event_pack(event);
    return event_unpack(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
}

void event_free(Fd__Event *event) {
    if (event)
        fd__event__free_unpacked(event, NULL);
}

GPtrArray *event_array_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
}

static void append_copy(const Fd__Event *event, void *events) {
    g_ptr_array_add(events, event_copy(event));
}

EventSink event_array_sink(GPtrArray *events) {
    return (EventSink){append_copy, events};
}
