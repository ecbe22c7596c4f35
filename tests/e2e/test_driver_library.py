"""The agent against the stand-in for libdcmi.so, whose calls answer, fail, hang and crash."""
import os
import signal
import time
from pathlib import Path

import pytest

from tests.agent.receiver import until
from tests.limits import signal_descendant
from tests.sim.tools import NodeTools

pytest_plugins = ["tests.agent.fixtures"]
HBM_ERROR = "80E01801"
QUICK = ["--metrics-interval=0.1", "--health-interval=0.2"]


@pytest.fixture
def tools(node):
    return NodeTools(node.folder / "tools", devices=4, dies=2, library=True)


def start(node, tools, *flags):
    node.start(*tools.agent_flags(), *flags)
    return child_number(tools, 1)


def child_number(tools, number):
    """The pid of that child, once it has subscribed."""
    return int(until(lambda: tools.calls("subscribed")[number - 1:])[0].split()[-1])


def faults(node, device):
    return [("-" if event.fault.cleared else "+") + event.fault.code
            for event in node.receiver.find("fault", device=device)]


def setting(node, name, device=-1):
    found = [event.setting.value for event in node.receiver.find("setting", device=device)
             if event.setting.name == name]
    return found[-1] if found else None


def readings(node, device, kind):
    return [getattr(event.metrics, kind) for event in node.receiver.find("metrics", device=device)
            if event.metrics.HasField(kind)]


def await_gap(node, text):
    until(lambda: any(text in event.gap.reason for event in node.receiver.find("gap")))


def await_more_calls(tools, call):
    made = len(tools.calls(call))
    until(lambda: len(tools.calls(call)) > made + 2)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_library_gives_every_reading_and_npu_smi_is_never_run(node, tools):
    tools.set("3.health", f"{HBM_ERROR} 8C084E00")
    tools.set("3.clock", "1200 90 70")
    tools.set("3.pids", "41 42")
    tools.set("2.hbm", 49152)
    tools.set("1.net_health", "Unreachable")
    tools.traffic(3, 1_000_000, 100_000)
    start(node, tools, *QUICK)
    until(lambda: faults(node, 3) == [f"+0x{HBM_ERROR}", "+0x8C084E00"] and faults(node, 2) and faults(node, 1))
    assert (faults(node, 2), faults(node, 1)) == (["+AISW_CANN_DRV_Custom_01"], ["+Comp_Network_Custom_03"])
    assert "planted fault" in node.receiver.find("fault", device=3)[0].text
    npu = until(lambda: readings(node, 3, "npu"))[0]
    assert (npu.clock_mhz, npu.rated_mhz, npu.load_percent, npu.temperature_c) == (1200, 1800, 90, 70)
    until(lambda: setting(node, "device_ip", 3) == tools.addresses[3] and setting(node, "device_pids", 3) == "41 42")
    until(lambda: setting(node, "driver_version") == "24.1.0" and setting(node, "firm_version") == "7.5.0.1.220")

    until(lambda: tools.calls("-i 3 -stat") and readings(node, 3, "hccs"))
    await_more_calls(tools, "dcmi_get_device_ecc_info 0")
    tools.set("0.ecc", 1)
    tools.set("3.hccs_crc", 5)
    tools.unset("3.health")
    until(lambda: faults(node, 0) == ["+Comp_NPU_HBM_Custom_01"] and len(faults(node, 3)) == 4)
    until(lambda: sum(hccs.crc_errors for hccs in readings(node, 3, "hccs")) == 5)
    traffic = until(lambda: readings(node, 3, "traffic"))[-1]
    assert traffic.rx_pfc_frames == pytest.approx(traffic.roce_tx_packets / 10, abs=2) and traffic.rx_pfc_frames
    assert traffic.rx_frames == traffic.roce_tx_packets + traffic.rx_pfc_frames

    assert not tools.calls("npu-smi") + tools.calls("-net_health") + tools.calls("-ip") + node.receiver.find("gap")
    assert len(tools.calls("-i 3 -stat")) == len(tools.calls("dcmi_init")) == 1


def test_pushed_events_need_no_poll(node, tools):
    start(node, tools, "--link-interval=600")
    until(lambda: node.receiver.find("port", device=0))
    # Were the code listed, the polls at the agent's start could report it first.
    tools.push(1, HBM_ERROR, "raised", listed=False)
    raised = node.receiver.wait("fault", "planted event", device=1)
    assert raised.time_us > 1.71e15, "it has the time of its arrival, not the one that it carries"
    tools.push(1, HBM_ERROR, "recovered")
    for _ in range(3):
        tools.push(2, "80C98009", "one-off")
    tools.port(0, up=False)
    tools.push(0, "81078603", "raised")
    until(lambda: not node.receiver.find("port", device=0)[-1].port.up)
    assert (faults(node, 1), faults(node, 2)) == ([f"+0x{HBM_ERROR}", f"-0x{HBM_ERROR}"], ["+0x80C98009"])


def test_a_link_that_is_up_is_polled_less_while_the_library_pushes(node, tools):
    tools.port(1, up=False)
    start(node, tools)
    until(lambda: len(tools.calls("-i 1 -link_stat")) >= 3)
    assert len(tools.calls("-i 0 -link_stat")) == 1


def test_a_hung_device_stalls_no_other_and_its_child_is_replaced(node, tools):
    tools.set("0.dcmi", "hang")
    first = start(node, tools, *QUICK, "--tool-deadline=2")
    tools.set("1.health", HBM_ERROR)
    until(lambda: faults(node, 1))
    await_gap(node, "cannot read device 0: no answer within 2 s")
    assert len(tools.calls(f"dcmi_get_device_die_v2 0 pid {first}")) == 1
    assert not tools.calls(f"dcmi_get_device_health 0 pid {first}")
    until(lambda: tools.calls("npu-smi info -t health -i 0 -c 0"))
    tools.unset("0.dcmi")
    child_number(tools, 2)
    until(lambda: not is_alive(first) and setting(node, "driver_gap") == "")
    assert not faults(node, 0)


def test_a_child_serves_on_while_its_replacement_cannot_start(node, tools):
    tools.set("0.dcmi.get_device_network_health", "hang")
    first = start(node, tools, *QUICK, "--tool-deadline=2")
    tools.set("dcmi.init", "hang")
    node.says("the old one stays")
    # On a busy machine the first child too can miss the deadline, and npu-smi stands in until the next has started.
    stood_in = tools.calls("npu-smi info -t health -i 0 -c 0")
    tools.push(3, HBM_ERROR, "raised")
    tools.set("0.health", HBM_ERROR)
    until(lambda: faults(node, 3) and faults(node, 0))
    assert is_alive(first) and tools.calls("npu-smi info -t health -i 0 -c 0") == stood_in


def test_no_call_is_taken_for_hung_because_the_agent_was_paused(node, tools):
    child = start(node, tools, *QUICK, "--link-interval=0.2", "--tool-deadline=3")
    signal_descendant(child, signal.SIGSTOP)
    await_more_calls(tools, "-i 0 -link_stat")
    with node.starved():
        time.sleep(3.5)
    signal_descendant(child, signal.SIGCONT)
    await_more_calls(tools, "dcmi_get_device_health 0")
    assert not [gap for gap in node.receiver.find("gap") if "libdcmi.so" in gap.gap.reason]


@pytest.mark.parametrize("order, told", [("crash", "libdcmi.so crashed"), ("exit", "ended its process with status 3")])
def test_a_crash_is_a_gap_that_npu_smi_covers_until_a_new_child_works(node, tools, order, told):
    start(node, tools, *QUICK)
    tools.set("dcmi.init", order)
    tools.set("2.dcmi", order)
    await_gap(node, told)
    tools.set("1.health", HBM_ERROR)
    node.receiver.wait("fault", "npu-smi", device=1)
    tools.unset("2.dcmi")
    tools.unset("dcmi.init")
    child_number(tools, 2)
    until(lambda: setting(node, "driver_gap") == "")
    tools.push(1, HBM_ERROR, "recovered")
    until(lambda: faults(node, 1)[-1] == f"-0x{HBM_ERROR}")
    assert not faults(node, 2) + faults(node, -1)


def test_a_call_that_keeps_crashing_is_put_off_so_that_faults_are_still_pushed(node, tools):
    tools.set("2.dcmi.get_device_ecc_info", "crash")
    node.start(*tools.agent_flags(), *QUICK)
    await_gap(node, "cannot read device 2: a call crashes")
    child = tools.calls("dcmi_init")[-1].split()[-1]
    until(lambda: tools.calls(f"subscribed -1 pid {child}"))
    tools.push(1, "80C98009", "one-off")
    until(lambda: faults(node, 1))
    assert not tools.calls(f"dcmi_get_device_ecc_info 2 pid {child}")
    tools.unset("2.dcmi.get_device_ecc_info")
    until(lambda: setting(node, "driver_gap") == "")


def test_restarts_back_off(node, tools):
    tools.set("dcmi.init", "crash")
    node.start(*tools.agent_flags())
    starts = []
    for count in 2, 3, 4:
        until(lambda: len(tools.calls("dcmi_init")) >= count)
        starts.append(os.times().elapsed)
    assert starts[2] - starts[1] > 3
    assert len(node.receiver.find("gap")) == 1


@pytest.mark.parametrize("code", [-8020, -8005, -8002])
def test_a_refusal_is_a_gap_and_no_fault(node, tools, code):
    tools.set("1.dcmi", code)
    tools.set("smi.fail", f"dcmi module initialize failed. ret is {code}")
    start(node, tools, *QUICK)
    await_gap(node, "cannot read device 1")
    await_gap(node, "npu-smi cannot use the driver")
    await_more_calls(tools, "dcmi_get_device_health 1")
    assert str(code) in setting(node, "driver_gap")
    tools.unset("1.dcmi")
    until(lambda: setting(node, "driver_gap") == "")
    assert not node.receiver.find("fault")


@pytest.mark.parametrize("order, told", [(-8020, "resource occupied (-8020)"), ("hang", "within 1 s")])
def test_npu_smi_takes_over_from_a_library_that_does_not_start(node, tools, order, told):
    tools.set("dcmi.init", order)
    tools.set("3.health", HBM_ERROR)
    node.start(*tools.agent_flags(), *QUICK, "--tool-deadline=1")
    await_gap(node, told)
    node.receiver.wait("fault", "npu-smi", device=3)


def test_a_file_that_is_no_library_is_a_gap_and_a_missing_one_is_not(node, tools):
    library = node.folder / "later.so"
    node.start(*tools.agent_flags(), "--dcmi", library)
    until(lambda: setting(node, "driver_version"))
    assert not node.receiver.find("gap")
    library.write_text("not a library")
    await_gap(node, "dlopen")


def test_a_full_list_of_subscribers_is_a_gap_and_polling_goes_on(node, tools):
    tools.set("dcmi.subscribe_fault_event", -8020)
    tools.set("3.health", HBM_ERROR)
    node.start(*tools.agent_flags())
    await_gap(node, "pushes no fault events")
    node.receiver.wait("fault", "dcmi_", device=3)
    tools.unset("dcmi.subscribe_fault_event")
    until(lambda: tools.calls("subscribed") and setting(node, "driver_gap") == "")


def test_a_tool_reads_only_what_the_library_cannot(node, tools):
    tools.set("dcmi.get_device_ecc_info", -8255)
    tools.set("short_counters")
    tools.traffic(0, 1_000_000)
    start(node, tools, *QUICK)
    await_more_calls(tools, "-i 0 -stat")
    until(lambda: any(traffic.roce_tx_packets for traffic in readings(node, 0, "traffic")))
    await_more_calls(tools, "npu-smi")
    assert all("-t ecc" in call for call in tools.calls("npu-smi")) and not node.receiver.find("gap")


def test_a_device_that_drops_off_is_lost_until_it_is_back(node, tools):
    start(node, tools, *QUICK, "--hccn-tool", node.folder / "missing")
    tools.set("3.lost")
    node.receiver.wait("fault", "no such device", device=3)
    tools.unset("3.lost")
    until(lambda: faults(node, 3) == ["+Comp_NPU_DRV_Custom_02", "-Comp_NPU_DRV_Custom_02"])


def test_a_card_that_a_new_child_does_not_list_is_a_gap(node, tools):
    first = start(node, tools, *QUICK)
    tools.set("2.unlisted")
    signal_descendant(first, signal.SIGKILL)
    await_gap(node, "device 3: it is no longer listed")
    await_more_calls(tools, "npu-smi info -t health -i 1 -c 1")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_child_never_outlives_the_agent(node, tools, end):
    tools.set("0.dcmi", "hang")
    child = start(node, tools)
    signal_descendant(child, signal.SIGSTOP)
    getattr(node, end)()
    until(lambda: not is_alive(child))


def test_none_switches_the_library_off(node, tools):
    node.start(*tools.agent_flags(), "--dcmi=none")
    until(lambda: setting(node, "driver_version"))
    assert not tools.calls("dcmi_")


def test_check_asks_the_library_without_subscribing(node, tools):
    assert "libdcmi.so lists 4 devices" in node.run("--check", *tools.agent_flags()).stdout
    assert not tools.calls("subscribe")
    tools.set("dcmi.init", "crash")
    tools.set("smi.fail", "dcmi model initialized failed, because the device is used. ret is -8020")
    done = node.run("--check", *tools.agent_flags())
    assert done.returncode == 0 and "libdcmi.so crashed" in done.stdout
    assert "the device is used" in node.run("--check", *tools.agent_flags(), "--dcmi=none").stdout


def test_a_serial_precedes_the_health_and_changes_only_with_the_card(node, tools):
    def serials():
        return [event.setting.value for event in node.receiver.find("setting", device=3)
                if event.setting.name == "device_serial"]

    first = tools.put_card(3)
    tools.set("3.health", HBM_ERROR)
    start(node, tools, *QUICK, "--settings-interval=0.2")
    until(lambda: faults(node, 3))
    assert serials() == [first]
    assert next(event for event in node.receiver.find("setting", device=3)
                if event.setting.name == "device_serial").time_us <= node.receiver.find("fault", device=3)[0].time_us

    tools.set("3.die", "00000000 00000000 00000000 00000000 00000000")
    await_more_calls(tools, "dcmi_get_device_die_v2 3")
    tools.put_card(3)
    tools.set("3.dcmi", -8005)
    await_more_calls(tools, "npu-smi info -t board -i 1 -c 1")
    second = tools.put_card(3, generation=1)
    until(lambda: serials()[-1] == second)
    assert serials() == [first, second]
