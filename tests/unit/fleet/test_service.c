// What puts a device out of service, and what brings it back.
#include <signal.h>

#include "aggregator/live/devices.h"
#include "aggregator/live/fleet_record.h"
#include "aggregator/live/route.h"
#include "aggregator/store/attempts.h"
#include "common/source.h"
#include "tests/unit/fleet/site.h"

enum { ALICE = 1001, BOB, CAROL };

TestSuite(service, .init = site_open, .fini = site_close);

static const char *state_of(int node, int device) {
    NodeStatus status = node_status(site_node(node));
    return device_state_name(&status.devices[device]);
}

static void mark_wrong(const SiteJob *job) {
    store_mark_attempt_wrong(FLEET->store, job_key(job), &(WrongVerdict){1, rig_now_us, "our test", ""});
    fleet_record_note_marks(FLEET, job_key(job), 1, rig_now_us);
}

Test(service, the_drivers_word_outlasts_the_alarm_the_job_and_a_restart) {
    SiteJob job = site_job(ALICE, 0, 1);
    job_starts(&job);
    site_pass(1);
    driver_reports(0, 2, ECC, false);
    site_pass(1);
    cr_expect_eq(site_service(0, 2), SERVICE_OUT);
    driver_reports(0, 2, ECC, true);
    job_exits(&job, 0, 0, 0);
    site_pass(3);
    site_jump(400 * US_PER_DAY);
    site_restart();
    service_review(FLEET, site_node(0), 2, rig_now_us);
    cr_expect_eq(site_service(0, 2), SERVICE_OUT);
    cr_expect_str_eq(state_of(0, 2), "faulty");
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
    cr_expect_eq(service_of_node(site_node(0)).service, SERVICE_OUT);
}

Test(service, one_users_logs_make_a_repeat_offender_and_only_anothers_put_it_out) {
    for (int i = 0; i < 3; i++) {
        cr_expect_not(i && service_record(site_node(0), 1)->is_repeat_offender);
        job_fails(ALICE, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
        cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
    }
    cr_expect(service_record(site_node(0), 1)->is_repeat_offender);
    cr_expect_str_eq(state_of(0, 1), "suspected");
    job_fails(BOB, 0, 2, LOGGED_HARDWARE_FAULT, NULL);
    cr_expect_eq(service_of_node(site_node(0)).service, SERVICE_SUSPECT);
    job_fails(BOB, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    cr_expect_eq(site_service(0, 1), SERVICE_OUT);
}

static void pod_fails(int uid, const char *namespace) {
    SiteJob job = site_job(uid, 0, 1);
    job.namespace = namespace;
    job_starts(&job);
    site_jump(MINUTE_US);
    job_logs(&job, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    job_exits(&job, 0, 1, SIGABRT);
    site_pass(3);
}

Test(service, in_kubernetes_a_user_is_a_namespace_whatever_its_uids) {
    pod_fails(ALICE, "vision");
    pod_fails(BOB, "vision");
    cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
    pod_fails(BOB, "speech");
    cr_expect_eq(site_service(0, 1), SERVICE_OUT);
}

Test(service, a_user_who_joins_anothers_job_does_not_speak_for_them) {
    job_fails(ALICE, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    SiteJob bobs = site_job(BOB, 1, 1), intruder = bobs;
    intruder.uid = ALICE;
    intruder.first_node = 0;
    job_starts(&bobs);
    job_starts(&intruder);
    site_jump(MINUTE_US);
    job_logs(&intruder, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    site_pass(8);
    cr_expect_str_eq(state_of(0, 1), "faulty");
    cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
}

Test(service, a_replayed_alarm_of_the_driver_only_raises_a_suspicion) {
    SiteJob job = site_job(ALICE, 0, 1);
    job_starts(&job);
    site_pass(1);
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(ECC);
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = event.wall_us = rig_now_us;
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.device = 3;
    event.fact_case = FD__EVENT__FACT_FAULT;
    event.fault = &fault;
    route_replayed(FLEET, site_node(0), job.id, &event, rig_now_us);
    route_replayed(FLEET, site_node(1), "collected", &event, rig_now_us);
    route_end_replay(FLEET, site_node(1), "collected", rig_now_us);
    site_pass(8);
    cr_expect_eq(site_service(0, 3), SERVICE_SUSPECT);
    cr_expect_eq(site_service(1, 3), SERVICE_SUSPECT);
}

Test(service, errors_of_jobs_count_against_nothing) {
    for (int uid = ALICE; uid <= CAROL; uid++) {
        SiteJob job = site_job(uid, 0, 1);
        job_starts(&job);
        site_jump(MINUTE_US);
        job_raises(&job, 0, 0);
        job_exits(&job, 0, 0, SIGABRT);
        site_pass(3);
    }
    cr_expect_null(service_record(site_node(0), 0));
}

Test(service, kills_of_different_jobs_on_one_card_flag_it_for_four_weeks) {
    for (int uid = ALICE; uid <= CAROL; uid++) {
        cr_expect_eq(site_service(0, 3), SERVICE_IN);
        job_fails(uid, 0, 3, NULL, NULL);
    }
    cr_expect_eq(site_service(0, 3), SERVICE_SUSPECT);
    cr_expect(service_record(site_node(0), 3)->is_repeat_offender);
    site_jump(28 * US_PER_DAY);
    cr_expect_eq(site_service(0, 3), SERVICE_IN);
    cr_expect_not(service_record(site_node(0), 3)->is_repeat_offender);
}

Test(service, a_suspicion_lapses_after_a_week) {
    job_fails(ALICE, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    site_jump(7 * US_PER_DAY - MINUTE_US);
    cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
    site_jump(MINUTE_US);
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
}

Test(service, a_wrong_verdict_counts_against_no_device) {
    SiteJob first = job_fails(ALICE, 0, 1, KERNEL_CRASH, "MatMul");
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
    SiteJob second = job_fails(BOB, 0, 1, KERNEL_CRASH, "Softmax");
    cr_expect_eq(site_service(0, 1), SERVICE_OUT);
    mark_wrong(&first);
    cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
    mark_wrong(&second);
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
    job_fails(CAROL, 0, 1, KERNEL_CRASH, "Gather");
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
}

Test(service, a_release_holds_against_the_old_alarm_until_a_job_fails_of_it) {
    driver_reports(0, 2, ECC, false);
    site_pass(2);
    service_release(FLEET, site_node(0), "", rig_now_us);
    site_restart();
    SiteJob job = site_job(ALICE, 0, 1);
    job_starts(&job);
    site_jump(MINUTE_US);
    job_exits(&job, 0, 0, 0);
    site_pass(3);
    cr_expect_eq(site_service(0, 2), SERVICE_IN);
    job_fails(ALICE, 0, 2, NULL, NULL);
    cr_expect_eq(site_service(0, 2), SERVICE_OUT);
}

Test(service, maintenance_excuses_what_does_not_outlast_it) {
    service_maintain(FLEET, site_node(0), rig_now_us + MINUTE_US, "firmware", rig_now_us);
    site_pass(1);
    driver_reports(0, 1, ECC, false);
    driver_reports(0, 2, ECC, false);
    site_pass(2);
    service_maintain(FLEET, site_node(0), rig_now_us + US_PER_HOUR, "", rig_now_us);
    job_fails(ALICE, 0, 3, LOGGED_HARDWARE_FAULT, NULL);
    driver_reports(0, 1, ECC, true);
    site_restart();
    cr_expect_eq(site_service(0, 2), SERVICE_MAINTENANCE);
    cr_expect_str_eq(site_node(0)->maintenance.note, "firmware");
    cr_expect_str_eq(state_of(0, 2), "idle");
    site_jump(US_PER_HOUR);
    site_pass(2);
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
    cr_expect_eq(site_service(0, 2), SERVICE_OUT);
    cr_expect_eq(site_service(0, 3), SERVICE_IN);
}

Test(service, a_new_serial_number_starts_a_new_record_and_keeps_the_old_one) {
    card_has_serial(0, 1, "old");
    job_fails(ALICE, 0, 1, KERNEL_CRASH, "MatMul");
    job_fails(BOB, 0, 1, KERNEL_CRASH, "Softmax");
    card_has_serial(0, 1, "old");
    cr_expect_eq(site_service(0, 1), SERVICE_OUT);
    card_has_serial(0, 1, "new");
    job_fails(CAROL, 0, 1, KERNEL_CRASH, "Gather");
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
    g_autoptr(GPtrArray) records = store_load_device_records(FLEET->store, site_name(0), true);
    cr_assert_eq(records->len, 2);
    const DeviceRecord *old = records->pdata[1];
    cr_expect(old->retired_us && old->service == SERVICE_OUT && g_str_equal(old->serial, "old"));
}

Test(service, the_serial_number_after_a_replacement_by_hand_is_no_second_one) {
    card_has_serial(0, 1, "old");
    site_pass(1);
    service_replace(FLEET, site_node(0), 1, "", rig_now_us);
    card_has_serial(0, 1, "new");
    g_autoptr(GPtrArray) records = store_load_device_records(FLEET->store, site_name(0), true);
    cr_expect_eq(records->len, 2);
}

Test(service, a_lone_port_is_suspect_for_a_day_and_a_switchs_ports_are_not) {
    port_changes(0, 1, false);
    site_jump(5 * MINUTE_US);
    for (int node = 8; node < 16; node++) {
        port_changes(node, 0, false);
        site_pass(5);
    }
    site_pass(60);
    for (int node = 8; node < 16; node++)
        cr_expect_eq(site_service(node, 0), SERVICE_IN);
    cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
    site_jump(US_PER_DAY);
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
}

Test(service, the_record_outlasts_its_job_by_a_year) {
    SiteJob job = job_fails(ALICE, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    int64_t key = job_key(&job);
    rig_live->retention.age_us = 30 * US_PER_DAY;
    site_jump(365 * US_PER_DAY);
    site_pass(12);
    cr_expect_eq(job_key(&job), 0);
    cr_expect_eq(store_last_failed_attempt(FLEET->store, key, 1), 1);
    site_jump(2 * US_PER_DAY);
    cr_expect_eq(store_last_failed_attempt(FLEET->store, key, 1), 0);
}

static void server_fails(int uid, int device, const char *file) {
    SiteJob job = site_job(uid, 0, 1);
    job_starts(&job);
    site_jump(10 * MINUTE_US);
    host_logs(0, 100 + device, "Comp_OS_HW_Mem_04", file);
    job_exits(&job, 0, device, SIGKILL);
    site_pass(8);
}

Test(service, a_servers_fault_counts_against_it_and_not_where_it_showed) {
    server_fails(ALICE, 1, SOURCE_JOURNAL_FILE);
    cr_expect_eq(site_service(0, -1), SERVICE_SUSPECT);
    server_fails(BOB, 2, SOURCE_JOURNAL_FILE);
    cr_expect_eq(site_service(0, -1), SERVICE_OUT);
    cr_expect_null(service_record(site_node(0), 1));
}

Test(service, what_anybody_can_write_to_syslog_is_no_users_word) {
    server_fails(ALICE, 1, "/var/log/messages");
    server_fails(BOB, 2, "/var/log/messages");
    cr_expect_eq(site_service(0, -1), SERVICE_SUSPECT);
}

Test(service, a_mark_does_not_cover_what_its_attempt_shows_later) {
    SiteJob job = site_job(ALICE, 0, 1);
    job_starts(&job);
    site_pass(1);
    job_logs(&job, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    site_pass(8);
    mark_wrong(&job);
    site_pass(1);
    driver_reports(0, 2, ECC, false);
    site_pass(2);
    cr_expect_eq(site_service(0, 1), SERVICE_IN);
    cr_expect_eq(site_service(0, 2), SERVICE_OUT);
}

Test(service, an_alarm_that_outlasts_its_card_counts_against_the_next) {
    for (int device = 0; device < 2; device++)
        driver_reports(0, device, ECC, false);
    site_pass(2);
    for (int device = 0; device < 2; device++)
        service_replace(FLEET, site_node(0), device, "", rig_now_us);
    site_jump(MINUTE_US);
    cr_expect_eq(service_of_node(site_node(0)).service, SERVICE_IN);
    driver_reports(0, 0, ECC, true);
    site_jump(2 * MINUTE_US);
    cr_expect_eq(site_service(0, 0), SERVICE_IN);
    cr_expect_eq(site_service(0, 1), SERVICE_OUT);
}

Test(service, an_alarm_outlasts_maintenance_under_a_job_too_but_not_a_release) {
    SiteJob job = site_job(ALICE, 0, 2);
    job_starts(&job);
    for (int node = 0; node < 2; node++) {
        service_maintain(FLEET, site_node(node), rig_now_us + MINUTE_US, "", rig_now_us);
        site_pass(1);
        driver_reports(node, 2, ECC, false);
    }
    site_pass(2);
    service_release(FLEET, site_node(1), "", rig_now_us);
    site_jump(MINUTE_US);
    site_pass(1);
    cr_expect_eq(site_service(0, 2), SERVICE_OUT);
    cr_expect_eq(site_service(1, 2), SERVICE_IN);
}

Test(service, an_alarm_from_before_a_release_vouches_for_nobody) {
    driver_reports(0, 1, ECC, false);
    site_pass(2);
    driver_reports(0, 1, ECC, true);
    service_release(FLEET, site_node(0), "", rig_now_us);
    job_fails(ALICE, 0, 1, LOGGED_HARDWARE_FAULT, NULL);
    cr_expect_eq(site_service(0, 1), SERVICE_SUSPECT);
}
