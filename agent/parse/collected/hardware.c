#include "agent/parse/collected/hardware.h"

#include "agent/parse/tools/output.h"
#include "common/text.h"

enum { MAX_VALUE_BYTES = 128 };

const HardwareKey hardware_keys[] = {
    {"Serial Number", SETTING_SERIAL},
    {"Board Serial Number", SETTING_BOARD_SERIAL},
    {"ServerIndex", SETTING_SERVER_INDEX},
    {"SuperPodId", "super_pod_id"},
    {"SuperPodSize", "super_pod_size"},
    {"switchId", SETTING_SWITCH_ID},
    {"level", "switch_level"},
    {"configName", "switch_config"},
    {NULL, NULL},
};

static Span first_value(Span text, const char *label) {
    for (Span line, name, value; span_split(&text, '\n', &line);) {
        output_split_field(line, &name, &value);
        // A FRU dump calls the server a product.
        name = span_starts(name, "Product ") ? span_after(name, "Product ") : name;
        if (span_is(name, label) && value.len && !span_is(value, "Not Specified"))
            return value;
    }
    return SPAN_NONE;
}

void hardware_read(Span text, const LogOrigin *origin, EventSink sink) {
    for (const HardwareKey *key = hardware_keys; key->label; key++) {
        g_autofree char *value = text_clean(first_value(text, key->label), MAX_VALUE_BYTES);
        log_origin_emit_setting(origin, key->setting, value, sink);
    }
}
