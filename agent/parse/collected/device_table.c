#include "agent/parse/collected/device_table.h"

#include "common/each.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"

// The other states are "os running", that of a device that is starting, and "unknown".
static const struct {
    const char *state, *code;
} faults[] = {
    {"heartbeat lost", "0x40F84E00"},
    {"boot failed", "FD_NPU_BOOT_FAILED"},
};

typedef struct {
    char *folder; // with a slash at its end
    int physical, logical;
    const char *code; // NULL for a device without a fault
    char *line;
} DeviceTableRow;

struct DeviceTable {
    GArray *rows; // DeviceTableRow
    bool lacks_logical_id;
};

static void clear_row(void *data) {
    DeviceTableRow *row = data;
    g_free(row->folder);
    g_free(row->line);
}

// "device-3   5   3   os running": folder, physical id, logical id or -1, state.
static void add_row(DeviceTable *table, Span line) {
    Span rest = line, folder = span_word(&rest);
    DeviceTableRow row = {.physical = span_id(span_word(&rest))};
    row.logical = span_id(span_word(&rest));
    if (!span_starts(folder, "device-") || row.physical < 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        row.code = span_is(span_trim(rest), faults[i].state) ? faults[i].code : row.code;
    row.folder = g_strdup_printf("%.*s/", (int)folder.len, folder.at);
    row.line = text_clean(span_trim(line), LIMIT_KEY_LOG_BYTES);
    table->lacks_logical_id |= row.logical < 0;
    g_array_append_val(table->rows, row);
}

DeviceTable *device_table_new(Span text, GError **error) {
    g_autoptr(DeviceTable) table = g_new0(DeviceTable, 1);
    table->rows = g_array_new(FALSE, FALSE, sizeof(DeviceTableRow));
    g_array_set_clear_func(table->rows, clear_row);
    for (Span line; span_split(&text, '\n', &line);)
        add_row(table, line);
    if (table->rows->len)
        return g_steal_pointer(&table);
    error_set(error, "lists no device");
    return NULL;
}

void device_table_free(DeviceTable *table) {
    if (!table)
        return;
    g_array_unref(table->rows);
    g_free(table);
}

int device_table_folder_device(const DeviceTable *table, const char *path) {
    EACH_IN_ARRAY (const DeviceTableRow, row, table->rows)
        if (g_str_has_prefix(path, row->folder))
            return row->physical;
    return -1;
}

int device_table_physical_id(const DeviceTable *table, int logical) {
    EACH_IN_ARRAY (const DeviceTableRow, row, table->rows)
        if (row->logical == logical && !table->lacks_logical_id)
            return row->physical;
    return -1;
}

void device_table_emit_faults(const DeviceTable *table, const LogOrigin *origin, EventSink sink) {
    EACH_IN_ARRAY (const DeviceTableRow, row, table->rows) {
        if (!row->code)
            continue;
        Fd__Fault fault = FD__FAULT__INIT;
        fault.code = EVENT_STRING(row->code);
        Fd__Event event = log_origin_event(origin, 0);
        event.device = row->physical;
        event.text = row->line;
        emit_fact(sink, event, &fault.base);
    }
}
