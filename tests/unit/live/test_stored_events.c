#include "aggregator/store/events.h"
#include "tests/unit/live/agents.h"

TestSuite(stored_events, .init = rig_open, .fini = live_rig_close);

static void note_serial(StoredEvent stored, void *serials) {
    g_array_append_val((GArray *)serials, stored.serial);
}

static GArray *listed(const char *id, EventLane lane, EventRange range) {
    GArray *serials = g_array_new(FALSE, FALSE, sizeof(int64_t));
    store_list_events(STORE, job_named(id)->record.key, lane, range, note_serial, serials);
    return serials;
}

static int64_t serial_at(const GArray *serials, unsigned index) {
    return g_array_index(serials, int64_t, index);
}

// Two rounds, in rows of their own.
static void measure_ten_times(void) {
    for (int i = 0; i < 10; i++) {
        if (i % 5 == 0)
            send_error("a", "j", "p");
        send_metrics("a", "j", "p");
    }
}

Test(stored_events, pages_of_any_size_give_each_event_once) {
    send_start("a", "j", "p", 1);
    for (int i = 1; i < 10000; i++)
        if (i % 900)
            send_error("a", "j", "p");
        else
            send_port("a", 0, true);
    g_autoptr(GArray) all = listed("j", LANE_EVIDENCE, ALL_EVENTS);
    cr_assert_eq(all->len, 10000);
    for (unsigned at = 0, size = 1; at < all->len; at += size++) {
        g_autoptr(GArray) page =
            listed("j", LANE_EVIDENCE, (EventRange){.after = at ? serial_at(all, at - 1) : 0, .limit = size});
        cr_assert_eq(page->len, MIN(size, all->len - at));
        cr_assert_arr_eq(page->data, &g_array_index(all, int64_t, at), page->len * sizeof(int64_t));
    }
}

Test(stored_events, two_jobs_that_become_one_keep_their_order_and_share_the_facts_of_their_node) {
    send_start("a", "", "p", 1);
    send_start("a", "", "q", 1);
    for (int i = 0; i < 10; i++) {
        send_error("a", "", i % 4 < 2 ? "p" : "q");
        send_metrics("a", "", "");
    }
    send_port("a", 0, true);
    send_identity("a", "p", 0, "world");
    send_identity("a", "q", 1, "world");
    cr_assert_eq(stored("world", FD__EVENT__FACT_ERROR), 10);
    cr_assert_eq(stored("world", FD__EVENT__FACT_METRICS), 10);
    cr_assert_eq(stored("world", FD__EVENT__FACT_PORT), 1);
}

Test(stored_events, the_latest_measurements_may_begin_inside_a_row) {
    measure_ten_times();
    g_autoptr(GArray) all = listed("j", LANE_METRICS, ALL_EVENTS);
    for (unsigned count = 1; count <= 12; count++) {
        g_autoptr(GArray) latest = g_array_new(FALSE, FALSE, sizeof(int64_t));
        store_list_latest_metrics(STORE, job_named("j")->record.key, count, note_serial, latest);
        cr_assert_eq(latest->len, MIN(count, 10));
        cr_assert_eq(serial_at(latest, 0), serial_at(all, 10 - latest->len));
    }
}

Test(stored_events, only_rows_with_the_latest_measurements_stay) {
    measure_ten_times();
    store_trim_metrics(STORE, job_named("j")->record.key, 6);
    cr_assert_eq(stored("j", FD__EVENT__FACT_METRICS), 10);
    store_trim_metrics(STORE, job_named("j")->record.key, 5);
    cr_assert_eq(stored("j", FD__EVENT__FACT_METRICS), 5);
    cr_assert_eq(stored("j", FD__EVENT__FACT_ERROR), 2);
}

static void pack_into(StoredEvent stored, void *bytes) {
    *(GBytes **)bytes = event_pack(stored.event);
}

Test(stored_events, a_fact_of_a_later_release_comes_back_whole) {
    static const uint8_t field_999[] = {0xba, 0x3e, 0x02, 0x08, 0x01};
    g_autoptr(GByteArray) sent = g_bytes_unref_to_array(event_pack(&(Fd__Event)FD__EVENT__INIT));
    g_byte_array_append(sent, field_999, sizeof field_999);
    g_autoptr(Fd__Event) event = event_unpack(sent->data, sent->len);
    g_autoptr(GBytes) packed = event_pack(event);
    store_add_event(STORE, 1, (StoredEvent){2, event}, packed);
    g_autoptr(GBytes) kept = NULL;
    store_each_event(STORE, 1, pack_into, (void *)&kept);
    cr_assert_eq(g_bytes_get_size(kept), sent->len);
    cr_assert_arr_eq(g_bytes_get_data(kept, NULL), sent->data, sent->len);
}

static void ignore(G_GNUC_UNUSED StoredEvent stored, G_GNUC_UNUSED void *user) {
}

Test(stored_events, no_block_is_missed_after_a_merge_or_a_change_of_state) {
    send_port("a", 0, true);
    send_start("a", "", "p", 1);
    send_start("a", "", "q", 1);
    send_port("a", 0, false);
    send_identity("a", "p", 0, "one");
    send_identity("a", "q", 1, "one");
    cr_expect(store_list_evidence(STORE, job_named("one")->record.key, ignore, NULL));
    cr_expect(store_list_evidence(STORE, fleet_find_node(FLEET, "a")->record.key, ignore, NULL));
    store_run(STORE, "DELETE FROM parcels WHERE rowid = (SELECT max(rowid) FROM parcels)", NULL);
    cr_expect_not(store_list_evidence(STORE, job_named("one")->record.key, ignore, NULL));
}

static void note_time(StoredEvent stored, void *times) {
    g_array_append_val((GArray *)times, stored.event->time_us);
}

Test(stored_events, they_move_with_a_step_of_our_clock_and_not_with_one_of_the_nodes) {
    const int64_t hour_us = 3600 * US_PER_S, began_us = rig_now_us;
    send_start("a", "j", "p", 1);
    send_start("b", "j", "q", 1);
    for (int reading = 0; reading < 2; reading++) {
        nodes_measure_clock(FLEET, fleet_find_node(FLEET, "a"), 0, 0);
        nodes_measure_clock(FLEET, fleet_find_node(FLEET, "b"), 0, 0);
    }
    nodes_measure_clock(FLEET, fleet_find_node(FLEET, "b"), hour_us, 0);
    FLEET->boot_us -= hour_us;
    nodes_measure_clock(FLEET, fleet_find_node(FLEET, "a"), -hour_us, 0);
    send_error("a", "j", "p");
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    store_list_evidence(STORE, job_named("j")->record.key, note_time, times);
    cr_assert_eq(times->len, 3);
    cr_expect_eq(serial_at(times, 0), began_us - hour_us);
    cr_expect_eq(serial_at(times, 1), began_us);
    cr_expect_eq(serial_at(times, 2), began_us - hour_us);
}

Test(stored_events, they_move_with_a_step_from_while_we_were_down) {
    const int64_t hour_us = 3600 * US_PER_S, began_us = rig_now_us;
    send_start("a", "j", "p", 1);
    live_rig_settle();
    live_rig_restart();
    nodes_measure_clock(FLEET, fleet_find_node(FLEET, "a"), 0, 0);
    nodes_measure_clock(FLEET, fleet_find_node(FLEET, "a"), hour_us, 0);
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    store_list_evidence(STORE, job_named("j")->record.key, note_time, times);
    cr_assert_eq(times->len, 1);
    cr_expect_eq(serial_at(times, 0), began_us + hour_us);
}
