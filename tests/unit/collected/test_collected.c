#include <criterion/criterion.h>
#include <string.h>

#include "agent/parse/collected/collected.h"
#include "agent/parse/collected/event_file.h"
#include "common/each.h"
#include "common/error.h"
#include "common/walltime.h"

#define PLOG "debug/plog/plog-71_20260301080000123.log"
#define ERROR_LINE "[ERROR] GE(71,python):2026-03-01-08:00:00.000.001 [graph.cc:1]71 something broke"

typedef struct {
    FolderFile file;
    const char *content; // with ' for "; NULL if unreadable
} MemoryFile;

#define FILE_OF(name, text)                                                                                            \
    { {.path = name, .relative = name}, text }

static GPtrArray *events;

static void setup(void) {
    events = event_array_new();
}

static void teardown(void) {
    g_ptr_array_unref(events);
}

TestSuite(collected, .init = setup, .fini = teardown);

static bool read_memory(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error) {
    g_autofree char *content = g_strdup(((const MemoryFile *)file)->content);
    if (!content)
        return error_set(error, "cannot be read: Permission denied");
    take(span_of(g_strdelimit(content, "'", '"')), user);
    return true;
}

static void read_files(MemoryFile *files, size_t count) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    g_autoptr(Collected) collected =
        collected_new(&(CollectedOptions){.catalog = catalog, .performance = true, .read = read_memory});
    g_autoptr(GPtrArray) listing = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(listing, &files[i]);
    cr_assert_eq(collected_add(collected, listing, NULL), count);
    for (size_t part = 0; part < collected_part_count(collected); part++)
        collected_read_part(collected, part, event_array_sink(events));
}

static void read_one(char *name, const char *content) {
    read_files(&(MemoryFile)FILE_OF(name, content), 1);
}

// The event at `place` among those with this fact, or NULL.
static const Fd__Event *nth(Fd__Event__FactCase fact, int place) {
    EACH (const Fd__Event, event, events) {
        if (event->fact_case == fact && place-- == 0)
            return event;
    }
    return NULL;
}

#define NTH(fact, place) nth(FD__EVENT__FACT_##fact, place)

Test(collected, a_whole_log_has_no_gap) {
    read_one(PLOG, ERROR_LINE "\n");
    cr_expect_eq(NTH(NODE_STATE, 0)->node_state->state, FD__NODE_STATE__STATE__REPORTING);
    cr_expect_eq(NTH(ERROR, 0)->pid, 71);
    cr_expect_null(NTH(GAP, 0));
}

Test(collected, files_that_are_read_whole_may_start_with_a_byte_order_mark) {
    MemoryFile files[] = {
        FILE_OF("npu_info_before.txt", "\uFEFFcat /usr/local/Ascend/driver/version.info\nVersion=25.0\n"),
        FILE_OF("npu_smi_0_details.csv", "\uFEFFtime,dev_id,freq\n1772352000,0,1800\n"),
        FILE_OF("dmidecode.txt", "\uFEFFSerial Number: 2102\n"),
    };
    read_files(files, G_N_ELEMENTS(files));
    cr_expect_null(NTH(GAP, 0));
    cr_expect_str_eq(NTH(SETTING, 0)->setting->value, "25.0");
    cr_expect_eq(NTH(METRICS, 0)->metrics->npu->clock_mhz, 1800);
    cr_expect_str_eq(NTH(SETTING, 1)->setting->value, "2102");
}

Test(collected, each_bad_file_is_named_and_the_rest_is_read) {
    MemoryFile files[] = {
        FILE_OF("messages", NULL),
        FILE_OF("train.log", "\177ELF\2\1\1\3\4\5"),
        FILE_OF(PLOG, ERROR_LINE),
        FILE_OF("hccl.json", "{'server_list': [{"),
    };
    static const char *const reasons[] = {"Permission denied", "binary", "half-written", "half-written"};
    read_files(files, G_N_ELEMENTS(files));
    for (int i = 0; i < (int)G_N_ELEMENTS(files); i++) {
        cr_expect_str_eq(NTH(GAP, i)->file, files[i].file.relative);
        cr_expect(strstr(NTH(GAP, i)->gap->reason, reasons[i]), "%s", NTH(GAP, i)->gap->reason);
    }
    cr_expect_str_eq(NTH(ERROR, 0)->text, ERROR_LINE);
}

Test(collected, rank_tables_give_members) {
    read_one("hccl.json", "{'status':'Completed','version':'1.0','server_list':[{'server_id':'10.7.0.2','device':"
                          "[{'device_id':'5','device_ip':'10.8.2.5','rank_id':'13'}]}]}");
    read_one("ranktable.json", "{'version':'2.0','rank_list':[{'rank_id':4,'device_id':1,'level_list':"
                               "[{'rank_addr_list':[{'addr_type':'EID','addr':'00ab'}]}]}]}");
    read_one("hccl.json", "{'status':'initializing','server_list':[{'device':[{'rank_id':'0'}]}]}");
    const Fd__Peer *first = NTH(MEMBER, 0)->member->peer, *second = NTH(MEMBER, 1)->member->peer;
    cr_expect(first->rank == 13 && first->device == 5);
    cr_expect_str_eq(first->server, "10.7.0.2");
    cr_expect_str_eq(first->address, "10.8.2.5");
    cr_expect(second->rank == 4 && second->device == 1);
    cr_expect_str_eq(second->address, "00ab");
    cr_expect(strstr(NTH(GAP, 0)->gap->reason, "status"));
    cr_expect_null(NTH(MEMBER, 2));
}

Test(collected, a_cleaned_record_gives_identity_and_failures) {
    read_one(
        "rc-parser.json",
        "{'71':{'tls_status':'1','base':{'phy_device_id':'5','logic_device_id':'1','server_id':'10.7.0.2%eth0',"
        "'rank_map':{'world':{'rank_id':'13','rank_num':16},'identifier-NA':{'rank_id':'4294967295'}}},"
        "'error':{'first_error_time':'2026-03-01-08:00:00.000001','first_error_module':'HCCL',"
        "'cqe_links':['10.8.1.5'],'cluster_exception':{'10.7.0.1/5':'Stuck Occurred'},"
        "'timeout_error_events_list':[{'error_type':'Notify','identifier':'world','index':'9','remote_rank':'5'}]}}}");
    cr_expect_eq(NTH(IDENTITY, 0)->device, 5);
    cr_expect_str_eq(NTH(IDENTITY, 0)->identity->server, "10.7.0.2");
    cr_expect_eq(NTH(IDENTITY, 1)->identity->rank, 13);
    cr_expect_null(NTH(IDENTITY, 2));
    cr_expect_str_eq(NTH(SETTING, 0)->setting->name, "tls");
    cr_expect_eq(NTH(ERROR, 0)->wall_us, walltime_from_fields(2026, 3, 1, 8, 0, 0) + 1);
    const Fd__Wait *wait = NTH(WAIT, 0)->wait;
    cr_expect(wait->kind == FD__WAIT__KIND__TASK && wait->peer->rank == 5 && wait->index == 9);
    cr_expect_str_eq(NTH(CQE, 0)->cqe->remote->address, "10.8.1.5");
    cr_expect_eq(NTH(HEARTBEAT, 0)->heartbeat->status, FD__HEARTBEAT__STATUS__STUCK);
    cr_expect_str_eq(NTH(HEARTBEAT, 0)->heartbeat->subject->server, "10.7.0.1");
}

Test(collected, a_quoted_line_names_the_peer_at_the_time_of_the_record) {
    read_one("ascend-rc-parser.json",
             "{'71':{'error':{'timeout_error_events_list':[{'error_type':'P2P','error_time':'2026-03-01-08:00:00.0',"
             "'key_info':'[ERROR] HCCL(9,py):2020-01-01-00:00:00.000.000 [p2p_mgmt.cc:270][9][Wait][P2PConnected]"
             "connected p2p timeout, timeout:120 s. local logicDevid:2, remote physic id:7.'}]}}}");
    cr_expect_eq(NTH(WAIT, 1)->wait->peer->device, 7);
    cr_expect_eq(NTH(WAIT, 1)->wall_us, walltime_from_fields(2026, 3, 1, 8, 0, 0));
    cr_expect_eq(NTH(WAIT, 1)->pid, 71);
}

Test(collected, never_is_no_time_and_wrong_types_are_skipped) {
    read_one("rc-parser.json",
             "{'71':{'recovery_success_time':'0000-01-01-00:00:00.000000','base':{'timeout_param':[1]},"
             "'error':{'first_error_time':'9999-12-31-23:59:59.999999','cqe_links':[4]}},'x':[]}");
    cr_expect_eq(events->len, 1);
}

Test(collected, the_fuller_of_two_fault_files_is_read) {
    MemoryFile files[] = {
        FILE_OF("kg-analyzer.json", "{'response':{'3':{'root_causes':{'A':{'events_attribute':[{'key_info':'a'}]}}}}}"),
        FILE_OF("kg-parser.json", "{'cann_version':'8.1','A':[{'key_info':'a','source_device':'3'}],"
                                  "'B':[{'occur_time':'1900-08-01 08:00:00','source_device':'Unknown'}]}"),
    };
    read_files(files, 2);
    cr_expect_eq(NTH(FAULT, 0)->device, 3);
    cr_expect(NTH(FAULT, 1)->device == -1 && NTH(FAULT, 1)->wall_us == 0);
    cr_expect_null(NTH(FAULT, 2));
    cr_expect_str_eq(NTH(SETTING, 0)->setting->value, "8.1");
    read_files(files, 1);
    cr_expect_str_eq(NTH(FAULT, 2)->fault->code, "A");
}

Test(collected, an_event_file_cut_anywhere_is_known_to_be) {
    read_one(PLOG, ERROR_LINE "\n");
    g_autoptr(GString) content = event_file_write(events);
    for (size_t length = 0; length <= content->len; length++) {
        g_autoptr(GPtrArray) again = event_array_new();
        bool is_whole = event_file_read((Span){content->str, length}, "job", event_array_sink(again), NULL);
        cr_assert_eq(is_whole, length == content->len);
        cr_assert(!is_whole || again->len == events->len);
    }
}

Test(collected, a_newer_event_file_is_refused) {
    read_one(EVENT_FILE_NAME, "faultd-events 2\n");
    cr_expect(strstr(NTH(GAP, 0)->gap->reason, "newer fdctl"));
}

#define RUN_PLOG "log/run/plog/plog-71_20260301080000123.log"
#define DEVICE_LOG(folder) "log/debug/device-" #folder "/device-71_20260301090000123.log"
#define HCCL_HEAD(level, pid, hour) "[" level "] HCCL(" #pid ",python):2026-03-01-" hour ":00:00.000.001 [a.cc:1] [1]"
#define JOINS_AT(pid, logical, physical, hour)                                                                         \
    HCCL_HEAD("INFO", pid, hour) "SetupAgent rankNum[8], rank[1], logicDevId[" #logical "], phydevId[" #physical "]\n"
#define JOINS(pid, logical, physical) JOINS_AT(pid, logical, physical, "08")
#define DEVICE_ERROR(hour) HCCL_HEAD("ERROR", 3496, hour) "something broke\n"

// The process of each event with this fact, in order.
static void expect_processes(Fd__Event__FactCase fact, const char *wanted) {
    g_autoptr(GString) got = g_string_new(NULL);
    EACH (const Fd__Event, event, events)
        if (event->fact_case == fact)
            g_string_append_printf(got, "%s%s=%d", got->len ? " " : "", event->process, event->pid);
    cr_expect_str_eq(got->str, wanted);
    g_ptr_array_set_size(events, 0);
}

static void expect_owners_of_devices_2_and_3(const char *plog, const char *wanted) {
    MemoryFile files[] = {FILE_OF(DEVICE_LOG(2), DEVICE_ERROR("09")), FILE_OF(DEVICE_LOG(3), DEVICE_ERROR("09")),
                          FILE_OF(RUN_PLOG, plog)};
    read_files(files, G_N_ELEMENTS(files));
    expect_processes(FD__EVENT__FACT_ERROR, wanted);
}

Test(collected, a_device_log_is_of_the_fork_that_has_its_device) {
    // In a container; on a host, under ASCEND_RT_VISIBLE_DEVICES; in a container under it; one visible device each.
    expect_owners_of_devices_2_and_3(JOINS(72, 3, 7) JOINS(73, 2, 6), "log:73=73 log:72=72");
    expect_owners_of_devices_2_and_3(JOINS(72, 1, 3) JOINS(73, 0, 2), "log:73=73 log:72=72");
    expect_owners_of_devices_2_and_3(JOINS(72, 1, 7) JOINS(73, 0, 6), "log:73=73 log:72=72");
    expect_owners_of_devices_2_and_3(JOINS(72, 0, 3) JOINS(73, 0, 2), "log:73=73 log:72=72");
    // The parent is a rank; a container has its devices in another order.
    expect_owners_of_devices_2_and_3(JOINS(71, 2, 2) JOINS(72, 3, 3), "log:71=71 log:72=72");
    expect_owners_of_devices_2_and_3(JOINS(72, 3, 2) JOINS(73, 2, 3), "log:73=73 log:72=72");
}

Test(collected, a_process_without_forked_ranks_keeps_all_its_device_logs) {
    expect_owners_of_devices_2_and_3(JOINS(71, 0, 0) HCCL_HEAD("INFO", 72, "08") "a helper\n", "log:71=71 log:71=71");
}

Test(collected, a_device_log_that_fits_no_fork_or_two_is_nobodys) {
    expect_owners_of_devices_2_and_3(JOINS(71, 0, 0) JOINS(72, 1, 1) JOINS(73, 2, 2), "log:73=73 " DEVICE_LOG(3) "=-1");
    expect_owners_of_devices_2_and_3(JOINS(72, 0, 2) JOINS(73, 1, 3) JOINS(74, 2, 4) JOINS(75, 3, 5),
                                     DEVICE_LOG(2) "=-1 " DEVICE_LOG(3) "=-1");
}

Test(collected, forks_that_follow_each_other_on_a_device_share_its_log_by_time) {
    MemoryFile files[] = {FILE_OF(DEVICE_LOG(2), DEVICE_ERROR("07") DEVICE_ERROR("09") DEVICE_ERROR("11")),
                          FILE_OF(RUN_PLOG, JOINS(72, 2, 2) JOINS_AT(90, 2, 2, "10"))};
    read_files(files, G_N_ELEMENTS(files));
    expect_processes(FD__EVENT__FACT_ERROR, "log:72=72 log:72=72 log:90=90");
}

#define CQE_LINE(pid) HCCL_HEAD("ERROR", pid, "09") "cqe error status[12], remoteIP:[10.1.1.1]\n"

Test(collected, only_a_ranks_failure_in_the_file_of_the_only_rank_is_taken_as_pasted) {
    read_one(RUN_PLOG, JOINS(71, 2, 2) CQE_LINE(500) HCCL_HEAD("ERROR", 72, "09") "a helper fails\n");
    expect_processes(FD__EVENT__FACT_ERROR, "log:71=71 log:72=72");
    read_one(RUN_PLOG, JOINS(71, 2, 2) JOINS(72, 3, 3) CQE_LINE(73));
    expect_processes(FD__EVENT__FACT_ERROR, "log:73=73");
    read_one(RUN_PLOG, JOINS(71, 2, 2) CQE_LINE(73) HCCL_HEAD("INFO", 73, "09") "comm error, device[3]\n");
    expect_processes(FD__EVENT__FACT_ERROR, "log:73=73");
}

Test(collected, device_lines_in_a_cleaned_plog_stay_with_its_process) {
    read_one("plog-parser-71-1.log", DEVICE_ERROR("09"));
    expect_processes(FD__EVENT__FACT_ERROR, ":71=71");
}

#define DEVICE_TABLE(rows) "base info:\r\ndevice num:\t\t0x2\r\n\r\ndir    phy-id    logic-id    status\r\n" rows
#define SWAPPED_ROWS "device-1   4   1   os running\r\ndevice-0   6   0   heartbeat lost\r\n"
#define ENTERS(logical) HCCL_HEAD("INFO", 71, "08") "Entry-HcclGetRootInfo:rootInfo[0x1], deviceLogicId[" #logical "]\n"

Test(collected, the_device_table_gives_states_and_the_devices_of_its_folders) {
    MemoryFile files[] = {
        FILE_OF("hisi_logs/device-1/history.log", "[fault_manager] event_id=0x81078603; assertion=1\n"),
        FILE_OF("hisi_logs/device_info.txt", DEVICE_TABLE(SWAPPED_ROWS "device-offline-7   7   -1   boot failed\r\n")),
    };
    read_files(files, G_N_ELEMENTS(files));
    cr_expect_eq(NTH(FAULT, 0)->device, 4);
    cr_expect_str_eq(NTH(FAULT, 1)->fault->code, "0x40F84E00");
    cr_expect_eq(NTH(FAULT, 1)->device, 6);
    cr_expect_str_eq(NTH(FAULT, 2)->fault->code, "FD_NPU_BOOT_FAILED");
    cr_expect_eq(NTH(FAULT, 2)->device, 7);
    cr_expect_null(NTH(FAULT, 3));
}

static int device_of_rank(const char *table, const char *plog) {
    MemoryFile files[] = {FILE_OF("hisi_logs/device_info.txt", table), FILE_OF(RUN_PLOG, plog)};
    g_ptr_array_set_size(events, 0);
    read_files(files, G_N_ELEMENTS(files));
    int device = -1;
    EACH (const Fd__Event, event, events)
        device = event->fact_case == FD__EVENT__FACT_IDENTITY ? MAX(device, event->device) : device;
    return device;
}

Test(collected, the_device_table_places_a_rank_that_gives_only_a_logical_id) {
    cr_expect_eq(device_of_rank(DEVICE_TABLE(SWAPPED_ROWS), ENTERS(1)), 4);
    cr_expect_eq(device_of_rank(DEVICE_TABLE(SWAPPED_ROWS), ENTERS(1) JOINS(71, 1, 2)), 2);
    cr_expect_eq(device_of_rank(DEVICE_TABLE(SWAPPED_ROWS "device-offline-2 2 -1 boot failed\n"), ENTERS(1)), -1);
    cr_expect_eq(device_of_rank("device num: 0x0\n", ENTERS(1)), -1);
    cr_expect_str_eq(NTH(GAP, 0)->gap->reason, "lists no device");
}
