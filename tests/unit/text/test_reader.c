#include <criterion/criterion.h>

#include "agent/parse/stream.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"
#include "common/walltime.h"

#define NEAR_US walltime_from_fields(2025, 6, 1, 12, 0, 0)
#define OUT_OF_MEMORY "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB\n"

static GPtrArray *read_in_pieces(const char *source, const char *text, size_t piece) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    LogOrigin origin = {.source = source, .file = "a.log", .pid = -1, .device = -1, .near_wall_us = NEAR_US};
    GPtrArray *events = event_array_new();
    g_autoptr(LogStream) stream = log_stream_new(catalog, &origin, 0, event_array_sink(events));
    for (Span rest = span_of(text); rest.len; rest = span_skip(rest, piece))
        log_stream_feed(stream, (Span){rest.at, MIN(rest.len, piece)});
    log_stream_finish(stream);
    return events;
}

static GPtrArray *read_text(const char *source, const char *text) {
    return read_in_pieces(source, text, SIZE_MAX);
}

static const Fd__Event *fact(const GPtrArray *events, Fd__Event__FactCase kind, const char *quoting) {
    EACH (const Fd__Event, event, events)
        if (event->fact_case == kind && strstr(event->text, quoting))
            return event;
    cr_assert_fail("no such event quotes \"%s\"", quoting);
    return NULL;
}

static const Fd__Event *fault(const GPtrArray *events, const char *quoting) {
    return fact(events, FD__EVENT__FACT_FAULT, quoting);
}

Test(reader, gives_interleaved_ranks_their_own_devices_however_the_file_is_cut) {
    const char *text = "[rank8]: Traceback (most recent call last):\n"
                       "[rank9]: Traceback (most recent call last):\n"
                       "[rank8]:   File \"a.py\", line 1, in f\n"
                       "[rank9]:   File \"b.py\", line 2, in g\n"
                       "[rank9]: " OUT_OF_MEMORY "[rank8]: lab.ShardError: 17\n"
                       "[ERROR] 2025-05-01-10:00:01 (PID:108, Device:0, RankID:8) ERR99999 UNKNOWN x\n"
                       "[ERROR] 2025-05-01-10:00:02 (PID:109, Device:1, RankID:9) ERR99999 UNKNOWN x\n";
    for (size_t piece = 1; piece < 1000; piece *= 7) {
        g_autoptr(GPtrArray) events = read_in_pieces(SOURCE_CONSOLE, text, piece);
        const Fd__Event *memory = fault(events, "out of memory"), *shard = fault(events, "ShardError");
        cr_expect_eq(memory->fault->logical_device, 1);
        cr_expect_eq(memory->pid, 109);
        cr_expect_eq(memory->wall_us, walltime_from_fields(2025, 5, 1, 10, 0, 2));
        cr_expect_str_eq(shard->fault->code, "AISW_TRACEBACK_lab.ShardError");
        cr_expect_str_eq(shard->text, "File \"a.py\", line 1, in f\nlab.ShardError: 17");
        cr_expect_eq(shard->fault->logical_device, 0);
        cr_expect(shard->fault->unexplained);
    }
}

Test(reader, joined_files_keep_their_prefixes_and_offsets_behind_byte_order_marks) {
    // Three files, of which the second is empty.
    const char *text = "\uFEFF[rank3]: ValueError: first\n\uFEFF\uFEFF[rank5]: KeyError: second\n";
    for (size_t piece = 1; piece < 100; piece *= 7) {
        g_autoptr(GPtrArray) events = read_in_pieces(SOURCE_CONSOLE, text, piece);
        const Fd__Event *first = fault(events, "first"), *second = fault(events, "second");
        cr_expect(first->fault->console->rank == 3 && first->offset == 0);
        cr_expect_eq(second->fault->console->rank, 5);
        cr_expect_eq(second->offset, (uint64_t)(strchr(text, '\n') + 1 - text));
        cr_expect_str_eq(second->text, "KeyError: second");
    }
}

Test(reader, prefers_the_chip_to_the_logical_device) {
    g_autoptr(GPtrArray) events = read_text(
        SOURCE_CONSOLE, "[ERROR] 2025-05-01-10:00:01 (PID:70, Device:1, RankID:1) ERR00100 PTA call acl api failed\n"
                        "EZ9999: [PID: 70] 2025-05-01-10:00:00.100.200 The error from device(chipId:5, dieId:0), x\n"
                        "        Aicore kernel execute failed, device_id=1, fault kernel_name=Add_1, x\n");
    cr_expect_eq(fault(events, "Aicore kernel")->device, 5);
}

Test(reader, gives_no_device_to_a_line_of_another_process_or_of_many) {
    g_autoptr(GPtrArray) events = read_text(
        SOURCE_CONSOLE, "(Actor pid=31) RuntimeError: NPU out of memory. (NPU 5; x) [repeated 7x across cluster]\n"
                        "[ERROR] 2025-05-01-10:00:01 (PID:20, Device:0, RankID:-1) ERR99999 UNKNOWN x\n");
    cr_expect_eq(fault(events, "out of memory")->fault->logical_device, -1);
}

Test(reader, reaches_the_end_of_a_deep_traceback) {
    g_autoptr(GString) text = g_string_new("Traceback (most recent call last):\n");
    for (int i = 0; i < 150; i++)
        g_string_append(text, "  File \"a.py\", line 1, in f\n    f()\n");
    g_autoptr(GPtrArray) events = read_text(SOURCE_CONSOLE, g_string_append(text, "StopIteration\n")->str);
    cr_expect_str_eq(fault(events, "StopIteration")->fault->code, "AISW_TRACEBACK_UnknownError");
}

Test(reader, keeps_the_keyword_of_a_long_line_in_the_key_log) {
    g_autofree char *filler = g_strnfill(9000, 'x');
    g_autofree char *text = g_strconcat(filler, " NPU out of memory. Tried to allocate ", filler, "\n", NULL);
    g_autoptr(GPtrArray) events = read_text(SOURCE_CONSOLE, text);
    cr_expect_leq(strlen(fault(events, "NPU out of memory")->text), LIMIT_KEY_LOG_BYTES);
}

Test(reader, takes_the_victim_and_the_year_of_a_kernel_line) {
    g_autoptr(GPtrArray) events =
        read_text(SOURCE_OS, "May 30 04:00:00 gale-04 kernel: Out of memory: Killed process 812 (python3) x\n");
    const Fd__Event *event = fault(events, "Killed process");
    cr_expect_eq(event->pid, 812);
    cr_expect_eq(event->wall_us, walltime_from_fields(2025, 5, 30, 4, 0, 0));
    cr_expect(event->fault->year_guessed);
    cr_expect_not(event->fault->during_job);
}

Test(reader, dates_a_crash_dump_by_its_folder) {
    g_autoptr(GPtrArray) events = read_text(SOURCE_VMCORE, "[  90.1] Watchdog detected hard LOCKUP on cpu 3\n");
    cr_expect_eq(fault(events, "LOCKUP")->wall_us, NEAR_US);
}

Test(reader, tells_the_end_of_an_alarm_from_its_start) {
    g_autoptr(GPtrArray) events =
        read_text(SOURCE_BMC, "2025-05-01T10:00:00.000000+08:00 DIMM 0x01000017 Asserted\n"
                              "2025-05-01T10:09:00.000000+08:00 DIMM 0x01000017 Deasserted\n");
    cr_expect_not(fault(events, " Asserted")->fault->cleared);
    cr_expect(fault(events, "Deasserted")->fault->cleared);
    cr_expect_str_eq(fault(events, "Deasserted")->fault->code, "0x01000017");
}

Test(reader, learns_instances_and_links_from_mindie) {
    g_autoptr(GPtrArray) events = read_text(
        SOURCE_MINDIE,
        "[2025-05-01 10:00:00.100+08:00] [endpoint] useTls is 0, localIp is 172.20.0.9, port is 1026\n"
        "[2025-05-01 10:00:01.100+08:00] local link info: global_rank = 3, local_host_ip = 10.8.0.1, local_instance_id "
        "= 7, local_device_ip = 10.9.0.3, local_logic_device_id = 1, local_physical_device_id = 3.\n"
        "{\"server_list\": [{\"container_ip\": \"172.20.0.9\"}, {\"container_ip\": \"172.20.0.10\"}]}\n"
        "[2025-05-01 10:05:00.100+08:00] [ERROR] Link from 10.9.0.3 to 10.9.1.13 failed, error code is MIE05E01001B\n");
    cr_expect_str_eq(fact(events, FD__EVENT__FACT_SETTING, "")->setting->value, "172.20.0.9");
    const Fd__Event *identity = fact(events, FD__EVENT__FACT_IDENTITY, "");
    cr_expect_eq(identity->device, 3);
    cr_expect_str_eq(identity->identity->address, "10.9.0.3");
    cr_expect_str_eq(fact(events, FD__EVENT__FACT_INSTANCE, "")->instance->name, "172.20.0.10-172.20.0.9");
    const Fd__KvLink *link = fact(events, FD__EVENT__FACT_KV_LINK, "Link from")->kv_link;
    cr_expect_str_eq(link->local_address, "10.9.0.3");
    cr_expect_str_eq(link->remote_address, "10.9.1.13");
    cr_expect_not(link->pull);
}

Test(reader, spells_the_ipv6_ends_of_a_link_as_plog_does) {
    g_autoptr(GPtrArray) events =
        read_text(SOURCE_MINDIE,
                  "[2025-05-01 10:05:00.100+08:00] pull kv from FD00:0:0::0003 to fd00::1:d failed, MIE05E01001A\n");
    const Fd__KvLink *link = fact(events, FD__EVENT__FACT_KV_LINK, "pull kv")->kv_link;
    cr_expect_str_eq(link->local_address, "fd00::3");
    cr_expect_str_eq(link->remote_address, "fd00::1:d");
    cr_expect(link->pull);
}

Test(reader, passes_on_the_device_that_hccl_names) {
    g_autoptr(GPtrArray) events =
        read_text(SOURCE_CONSOLE, "EI0002: [PID: 70] 2025-05-01-10:30:00.100.200 The wait execution times out. [\n"
                                  "\tCluster Exception Location[IP/ID]:[10.8.0.2/4], Arrival Time:[Thu May  1 10:10:00 "
                                  "2025], ExceptionType:[Stuck Occurred], Possible Reason:x\n");
    const Fd__Event *event = fact(events, FD__EVENT__FACT_HEARTBEAT, "");
    cr_expect_eq(event->heartbeat->subject->device, 4);
    cr_expect_eq(event->pid, 70);
}
