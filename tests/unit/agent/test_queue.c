#include <criterion/criterion.h>

#include "agent/uplink/queue.h"
#include "common/each.h"
#include "common/limits.h"

enum { SMALL_BYTES = 20000 };

static void emit_many(EventSink sink, Fd__Event__FactCase fact, unsigned count, size_t text_bytes) {
    g_autofree char *text = g_strnfill(text_bytes, 'x');
    Fd__Metrics metrics = FD__METRICS__INIT;
    Fd__ErrorLine error = FD__ERROR_LINE__INIT;
    Fd__Identity identity = FD__IDENTITY__INIT;
    Fd__Mark recovery = FD__MARK__INIT;
    recovery.kind = FD__MARK__KIND__RETRY_SUCCEEDED;
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    Fd__Event event = FD__EVENT__INIT;
    event.job = "job-a";
    event.text = text;
    event.fact_case = fact;
    if (fact == FD__EVENT__FACT_METRICS)
        event.metrics = &metrics;
    else if (fact == FD__EVENT__FACT_ERROR)
        event.error = &error;
    else if (fact == FD__EVENT__FACT_MARK)
        event.mark = &recovery;
    else if (fact == FD__EVENT__FACT_EXIT)
        event.exit = &exit;
    else
        event.identity = &identity;
    for (; event.offset < count; event.offset++)
        event_emit(sink, &event);
}

static void store(Queue *queue, Fd__Event__FactCase fact, unsigned count, size_t text_bytes) {
    g_autoptr(GPtrArray) items = queue_items_new();
    emit_many(queue_items_sink(items), fact, count, text_bytes);
    cr_assert(queue_store(queue, items, NULL, NULL));
}

static GPtrArray *drain(Queue *queue) {
    GPtrArray *events = event_array_new();
    for (uint64_t last = 0; !queue_is_empty(queue); queue_acknowledge(queue, last)) {
        g_autoptr(GArray) entries = queue_peek(queue, NULL);
        size_t bytes = 0;
        EACH_IN_ARRAY (QueueEntry, entry, entries) {
            cr_assert_gt(entry->sequence, last);
            last = entry->sequence;
            bytes += g_bytes_get_size(entry->event);
            g_ptr_array_add(events, event_unpack(g_bytes_get_data(entry->event, NULL), g_bytes_get_size(entry->event)));
        }
        cr_assert_lt(bytes, LIMIT_BATCH_BYTES);
    }
    return events;
}

static unsigned count_of(const GPtrArray *events, Fd__Event__FactCase fact) {
    unsigned count = 0;
    EACH (Fd__Event, event, events) {
        count += event->fact_case == fact;
    }
    return count;
}

static uint64_t lost_of(const GPtrArray *events, const char *job) {
    uint64_t lost = 0;
    EACH (Fd__Event, event, events) {
        lost += event->fact_case == FD__EVENT__FACT_GAP && g_str_equal(event->job, job) ? event->gap->lost : 0;
    }
    return lost;
}

Test(queue, cuts_a_backlog_into_batches_and_counts_an_event_that_fits_none) {
    g_autoptr(Queue) queue = queue_open(QUEUE_IN_MEMORY, LIMIT_SPOOL_BYTES, NULL);
    store(queue, FD__EVENT__FACT_ERROR, 1, LIMIT_BATCH_BYTES);
    store(queue, FD__EVENT__FACT_ERROR, 1500, 2000);
    g_autoptr(GPtrArray) events = drain(queue);
    cr_assert_eq(count_of(events, FD__EVENT__FACT_ERROR), 1500);
    cr_assert_eq(lost_of(events, "job-a"), 1);
}

Test(queue, drops_metrics_first) {
    g_autoptr(Queue) queue = queue_open(QUEUE_IN_MEMORY, SMALL_BYTES, NULL);
    store(queue, FD__EVENT__FACT_METRICS, 50, 100);
    store(queue, FD__EVENT__FACT_ERROR, 50, 100);
    g_autoptr(GPtrArray) events = drain(queue);
    cr_assert_eq(count_of(events, FD__EVENT__FACT_ERROR), 50);
    cr_assert_gt(lost_of(events, ""), 0);
    cr_assert_eq(count_of(events, FD__EVENT__FACT_METRICS) + lost_of(events, ""), 50);
}

Test(queue, when_full_keeps_the_earliest_events_and_identities) {
    g_autoptr(Queue) queue = queue_open(QUEUE_IN_MEMORY, SMALL_BYTES, NULL);
    store(queue, FD__EVENT__FACT_ERROR, 500, 100);
    store(queue, FD__EVENT__FACT_IDENTITY, 3, 100);
    g_autoptr(GPtrArray) events = drain(queue);
    cr_assert_eq(((Fd__Event *)events->pdata[0])->offset, 0);
    cr_assert_eq(count_of(events, FD__EVENT__FACT_IDENTITY), 3);
    cr_assert_gt(lost_of(events, "job-a"), 0);
    cr_assert_eq(count_of(events, FD__EVENT__FACT_ERROR) + lost_of(events, "job-a"), 500);
}

Test(queue, errors_leave_room_for_recoveries_and_those_for_exits) {
    g_autoptr(Queue) queue = queue_open(QUEUE_IN_MEMORY, SMALL_BYTES, NULL);
    store(queue, FD__EVENT__FACT_ERROR, 500, 100);
    store(queue, FD__EVENT__FACT_MARK, 500, 100);
    store(queue, FD__EVENT__FACT_EXIT, 3, 100);
    g_autoptr(GPtrArray) events = drain(queue);
    cr_assert_gt(count_of(events, FD__EVENT__FACT_MARK), 0);
    cr_assert_eq(count_of(events, FD__EVENT__FACT_EXIT), 3);
}

Test(queue, measurements_are_not_urgent_until_they_fill_a_batch) {
    g_autoptr(Queue) queue = queue_open(QUEUE_IN_MEMORY, LIMIT_SPOOL_BYTES, NULL);
    store(queue, FD__EVENT__FACT_METRICS, 8, 10);
    cr_assert_not(queue_is_urgent(queue));
    store(queue, FD__EVENT__FACT_ERROR, 1, 10);
    store(queue, FD__EVENT__FACT_METRICS, 8, 10);
    cr_assert(queue_is_urgent(queue));
    queue_acknowledge(queue, 9);
    cr_assert_not(queue_is_urgent(queue));
    store(queue, FD__EVENT__FACT_METRICS, 1000, 1000);
    cr_assert(queue_is_urgent(queue));
}
