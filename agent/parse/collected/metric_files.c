#include "agent/parse/collected/metric_files.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "agent/parse/tools/output.h"
#include "common/csv_table.h"
#include "common/each.h"
#include "common/error.h"
#include "common/json.h"
#include "common/language.h"
#include "common/order.h"
#include "common/walltime.h"

typedef enum { SAMPLE_NPU, SAMPLE_COUNTERS, SAMPLE_RUN_PFC_SHARE, SAMPLE_CPU } SampleKind;

typedef struct {
    SampleKind kind;
    int id; // the device, or the pid for SAMPLE_CPU
    int64_t wall_us;
    bool lacks_seconds; // a spreadsheet cut them off, so samples share a time without being duplicates
    union {
        Fd__NpuReading npu;
        PortCounters counters;
        double value;
    };
} MetricSample;

static int by_id_and_time(const void *a, const void *b) {
    const MetricSample *first = a, *second = b;
    return ORDER(first->id, second->id) ?: ORDER(first->wall_us, second->wall_us);
}

static void emit_sample(MetricSample *sample, const MetricSample *earlier, const LogOrigin *origin, EventSink sink) {
    Fd__Metrics metrics = FD__METRICS__INIT;
    Fd__PortTraffic traffic = FD__PORT_TRAFFIC__INIT;
    Fd__CpuUse cpu = FD__CPU_USE__INIT;
    Fd__Event event = log_origin_event(origin, sample->wall_us);
    *(sample->kind == SAMPLE_CPU ? &event.pid : &event.device) = sample->id;
    switch (sample->kind) {
    case SAMPLE_NPU:
        metrics.npu = &sample->npu;
        break;
    case SAMPLE_COUNTERS:
        if (!earlier || !port_counters_rise(&earlier->counters, &sample->counters, &traffic))
            return;
        metrics.interval_us = sample->wall_us - earlier->wall_us;
        metrics.traffic = &traffic;
        break;
    case SAMPLE_RUN_PFC_SHARE:
        traffic.has_run_pfc_share = true;
        traffic.run_pfc_share = sample->value;
        metrics.traffic = &traffic;
        break;
    case SAMPLE_CPU:
        cpu.used_percent = sample->value;
        metrics.cpu = &cpu;
        break;
    }
    emit_fact(sink, event, &metrics.base);
}

// Emits `samples` (MetricSample) in order of time, whatever the order of the rows.
static void emit_samples(GArray *samples, const LogOrigin *origin, EventSink sink) {
    g_array_sort(samples, by_id_and_time);
    const MetricSample *earlier = NULL;
    EACH_IN_ARRAY (MetricSample, sample, samples) {
        if (earlier && earlier->id != sample->id)
            earlier = NULL;
        if (earlier && sample->wall_us <= earlier->wall_us) {
            if (!sample->lacks_seconds)
                continue;
            sample->wall_us = earlier->wall_us + 1;
        }
        emit_sample(sample, earlier, origin, sink);
        earlier = sample;
    }
}

static const char *read_unix_time(MetricSample *sample, const char *text, const LogOrigin *origin) {
    const int64_t first_s = 1000000000, last_s = 4000000000;
    if (strpbrk(text, "eE"))
        return "a spreadsheet has rounded the time; format the column as whole numbers";
    g_autofree char *digits = g_strdup(text);
    size_t len = 0;
    for (const char *at = text; *at && len < sizeof "1234567890" - 1; at++)
        if (g_ascii_isdigit(*at))
            digits[len++] = *at;
    int64_t seconds = span_int((Span){digits, len}, 0);
    if (seconds < first_s || seconds > last_s)
        return "the time is neither a date nor Unix seconds; format the column as YYYY-MM-DD hh:mm:ss";
    sample->wall_us = seconds * US_PER_S + origin->zone_offset_us;
    return NULL;
}

enum { DATE_PARTS = 3, TIME_PARTS = 6 };

// Splits a date and time into numbers. A month's name goes to `month` instead. Returns how many numbers there were.
static int split_time(const char *text, int parts[TIME_PARTS], int *month) {
    int count = 0;
    while (*text && count + (*month > 0) < TIME_PARTS) {
        size_t digits = strspn(text, "0123456789");
        if (digits)
            parts[count++] = (int)MIN(span_int(span_of(text), 0), 99999);
        else if (!*month && count < DATE_PARTS)
            *month = walltime_month(span_of(text));
        text += digits ?: 1;
    }
    return count;
}

// Reads Unix seconds or milliseconds, or a date and time as spreadsheets spell them, into a sample. Returns NULL, or
// why the text is no time.
static const char *read_time(MetricSample *sample, const char *text, const LogOrigin *origin) {
    if (!strchr(text, ':'))
        return read_unix_time(sample, text, origin);
    int parts[TIME_PARTS] = {0}, month = 0, count = split_time(text, parts, &month);
    const int *clock = parts + DATE_PARTS - (month > 0);
    bool year_first = parts[0] > 31;
    int year = year_first ? parts[0] : clock[-1], day = year_first ? clock[-1] : parts[0];
    bool dotted = span_has(span_until(span_of(text), ":"), "."); // 3.12.2022 always has the day first
    if (!month && (year_first || dotted || parts[0] > 12 || parts[0] == parts[1])) {
        month = parts[1];
    } else if (!month && parts[1] > 12) {
        month = parts[0];
        day = parts[1];
    } else if (!month) {
        return "the day cannot be told from the month; format the column as YYYY-MM-DD hh:mm:ss";
    }
    bool afternoon = strcasestr(text, "pm");
    int hour = afternoon || strcasestr(text, "am") ? clock[0] % 12 + 12 * afternoon : clock[0];
    sample->lacks_seconds = parts + count - clock < 3;
    sample->wall_us = walltime_from_fields(year < 100 ? year + 2000 : year, month, day, hour, clock[1], clock[2]);
    return sample->wall_us && parts + count - clock >= 2 ? NULL : "the time cannot be read";
}

typedef struct MetricFormat MetricFormat;

typedef struct {
    const MetricFormat *format;
    const LogOrigin *origin;
    int64_t number_in_name; // -1 if there is none
    GArray *samples;        // MetricSample
    unsigned bad_rows;
    char *first_problem;
} MetricFile;

struct MetricFormat {
    const char *pattern;
    const CsvColumn *columns; // NULL for JSON
    size_t column_count;
    // Returns NULL, or what is wrong with the row.
    const char *(*read_row)(const MetricFile *file, const CsvRow *row, MetricSample *sample);
};

// -1 where there is none. These columns hold whole numbers, so 1.000 is a thousand where commas may mark fractions.
static int64_t count_in(const CsvRow *row, size_t column) {
    double value;
    if (!csv_number(row, column, &value) || value < 0 || value >= (double)INT64_MAX)
        return -1;
    const char *cell = row->cells[column];
    bool grouped = row->separator != ',' && value < 1000 && fnmatch("*.???", cell, 0) == 0;
    return llround(grouped ? value * 1000 : value);
}

static int small_count_in(const CsvRow *row, size_t column) {
    return (int)MIN(count_in(row, column), G_MAXINT);
}

enum { NPU_TIME, NPU_DEVICE, NPU_CLOCK, NPU_RATED, NPU_LOAD, NPU_TEMPERATURE };
static const CsvColumn npu_columns[] = {{"time", true},        {"dev_id", true},       {"freq", true},
                                        {"rated_freq", false}, {"aicore_rate", false}, {"temp", false}};

static const char *read_npu_row(const MetricFile *file, const CsvRow *row, MetricSample *sample) {
    *sample = (MetricSample){SAMPLE_NPU, small_count_in(row, NPU_DEVICE), .npu = FD__NPU_READING__INIT};
    sample->npu.clock_mhz = small_count_in(row, NPU_CLOCK);
    sample->npu.rated_mhz = small_count_in(row, NPU_RATED);
    sample->npu.load_percent = small_count_in(row, NPU_LOAD);
    sample->npu.temperature_c = small_count_in(row, NPU_TEMPERATURE);
    if (sample->id < 0 || sample->npu.clock_mhz < 0)
        return "dev_id or freq is not a number";
    return read_time(sample, row->cells[NPU_TIME], file->origin);
}

enum { PORT_TIME, PORT_RX, PORT_RX_PFC, PORT_TX, PORT_ROCE_TX, PORT_DEVICE };
static const CsvColumn port_columns[] = {
    {"timestamp", true},
    {"mac_rx_total_pkt_num", true},
    {"mac_rx_pfc_pkt_num", true},
    {"mac_tx_total_pkt_num", false},
    {"roce_tx_all_pkt_num", false},
    {"npu_index", false},
};

static const char *read_port_row(const MetricFile *file, const CsvRow *row, MetricSample *sample) {
    int device = small_count_in(row, PORT_DEVICE);
    *sample = (MetricSample){SAMPLE_COUNTERS, file->number_in_name >= 0 ? (int)file->number_in_name : device,
                             .counters = {count_in(row, PORT_RX), count_in(row, PORT_RX_PFC), count_in(row, PORT_TX),
                                          count_in(row, PORT_ROCE_TX)}};
    if (sample->id < 0 || sample->counters.rx_frames < 0 || sample->counters.rx_pfc_frames < 0)
        return "npu_index, mac_rx_total_pkt_num or mac_rx_pfc_pkt_num is not a number";
    return read_time(sample, row->cells[PORT_TIME], file->origin);
}

enum { RUN_DEVICE, RUN_PFC_SHARE };
static const CsvColumn run_columns[] = {{"device_id", true}, {"mac_rx_pfc_pkt_num", true}};

static int64_t first_number(const char *text) {
    return MIN(span_int(span_of(strpbrk(text, "0123456789")), -1), G_MAXINT);
}

static const char *read_run_row(G_GNUC_UNUSED const MetricFile *file, const CsvRow *row, MetricSample *sample) {
    const char *device = strcasestr(row->cells[RUN_DEVICE], "device") ?: row->cells[RUN_DEVICE];
    *sample = (MetricSample){SAMPLE_RUN_PFC_SHARE, (int)first_number(device), .value = -1};
    if (csv_number(row, RUN_PFC_SHARE, &sample->value) && strchr(row->cells[RUN_PFC_SHARE], '%'))
        sample->value /= 100;
    bool good = sample->id >= 0 && sample->id < NODE_DEVICES && sample->value >= 0 && sample->value <= 1;
    return good ? NULL : "device_id names no device, or mac_rx_pfc_pkt_num is not a share between 0 and 1";
}

enum { CPU_TIME, CPU_PID, CPU_PERCENT };
static const CsvColumn cpu_columns[] = {{"time", true}, {"pid", true}, {"cpu", true}};

static const char *read_cpu_row(const MetricFile *file, const CsvRow *row, MetricSample *sample) {
    *sample = (MetricSample){.kind = SAMPLE_CPU, .id = small_count_in(row, CPU_PID)};
    if (sample->id < 0 || !csv_number(row, CPU_PERCENT, &sample->value))
        return "pid or cpu is not a number";
    return read_time(sample, row->cells[CPU_TIME], file->origin);
}

#define COLUMNS(columns) columns, G_N_ELEMENTS(columns)
static const MetricFormat formats[] = {
    {"npu_smi_*details.csv", COLUMNS(npu_columns), read_npu_row},
    {"nad_clean.csv", COLUMNS(npu_columns), read_npu_row},
    {"npu_*_details.csv", COLUMNS(port_columns), read_port_row},
    {"nic_clean.csv", COLUMNS(run_columns), read_run_row},
    {"process_*.csv", COLUMNS(cpu_columns), read_cpu_row},
    {"process.csv", COLUMNS(cpu_columns), read_cpu_row},
    {.pattern = "host_metrics*.json"},
};

static const MetricFormat *format_of(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (fnmatch(formats[i].pattern, lower, 0) == 0)
            return &formats[i];
    return NULL;
}

static void take_row(const CsvRow *row, void *user) {
    MetricFile *file = user;
    MetricSample sample;
    const char *problem = file->format->read_row(file, row, &sample);
    if (!problem)
        g_array_append_val(file->samples, sample);
    else if (!file->bad_rows++)
        file->first_problem = g_strdup_printf("in row %u %s", row->number, problem);
}

// ModelArts quotes every number, and ascend-fd's collector only some.
static char *number_text(const cJSON *item) {
    return cJSON_IsString(item) ? g_strdup(item->valuestring) : cJSON_PrintUnformatted(item);
}

static void take_cpu_point(MetricFile *file, int pid, const cJSON *point) {
    g_autofree char *time = number_text(cJSON_GetArrayItem(point, 0));
    g_autofree char *percent = number_text(cJSON_GetArrayItem(point, 1));
    MetricSample sample = {.kind = SAMPLE_CPU, .id = pid};
    char *end = percent;
    if (time && percent && !read_time(&sample, time, file->origin))
        sample.value = g_ascii_strtod(percent, &end);
    if (end != percent)
        g_array_append_val(file->samples, sample);
    else if (!file->bad_rows++)
        file->first_problem = g_strdup_printf("one of pid %d is not [Unix seconds, percent]", pid);
}

static bool read_host_metrics(MetricFile *file, Span text, GError **error) {
    g_autoptr(cJSON) metrics = json_parse(text, error);
    if (!metrics)
        return false;
    if (!cJSON_IsObject(metrics))
        return error_set(error, "it is not a JSON object");
    const cJSON *series, *point;
    cJSON_ArrayForEach (series, metrics) {
        int64_t pid = span_int(span_after(span_of(series->string), "node_cpu_"), -1);
        if (pid < 0 || pid > G_MAXINT)
            continue;
        cJSON_ArrayForEach (point, series)
            take_cpu_point(file, (int)pid, point);
    }
    return true;
}

void metric_file_read(Span text, const LogOrigin *origin, EventSink sink) {
    g_autofree char *name = g_path_get_basename(origin->file);
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(MetricSample));
    MetricFile file = {format_of(name), origin, first_number(name), samples, 0, NULL};
    g_autoptr(GError) error = NULL;
    bool read = file.format->columns
                    ? csv_table_read(text, file.format->columns, file.format->column_count, take_row, &file, &error)
                    : read_host_metrics(&file, text, &error);
    emit_samples(samples, origin, sink);
    g_autofree char *first_problem = file.first_problem;
    g_autofree char *reason = NULL;
    if (!read)
        reason = g_strdup_printf("%s: %s", N_("cannot be used"), error->message);
    else if (first_problem)
        reason = g_strdup_printf("has samples that cannot be used (%u); %s", file.bad_rows, first_problem);
    if (reason)
        log_origin_emit_gap(origin, reason, sink);
}
