#include "agent/parse/tools/metric_rows.h"

#include <string.h>

#include "common/each.h"
#include "common/order.h"
#include "common/walltime.h"

static int by_id_and_time(const void *a, const void *b) {
    const MetricSample *first = a, *second = b;
    if (first->id != second->id)
        return first->id < second->id ? -1 : 1;
    return ORDER(first->wall_us, second->wall_us);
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
    event.fact_case = FD__EVENT__FACT_METRICS;
    event.metrics = &metrics;
    event_emit(sink, &event);
}

void metric_samples_emit(GArray *samples, const LogOrigin *origin, EventSink sink) {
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

const char *metric_sample_time(MetricSample *sample, const char *text, const LogOrigin *origin) {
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
