"""The report on one screen and the few lines of an alert, from the real programs, in both languages."""
import json
import os
import pty
import re
import subprocess
import unicodedata

import pytest

from tests.cluster import PROGRAMS, Cluster
from tests.diag import TRACEBACK
from tests.faults import crash_job, start_job
from tests.sim.live import simulate, written_scenarios
from tests.webhook import Webhook
from tests.wire import event, rank_exits, rank_starts

CHINESE = re.compile("[\u4e00-\u9fff]")
ROWS_OF_A_FURTHER_FINDING = 10


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in line)


def speaking(language):
    return os.environ | {"LANG": language}


def verdicts(fdctl, logs):
    """One for each inference instance."""
    text, found = fdctl("diag", "-i", logs, "--json").stdout.strip(), []
    while text:
        report, end = json.JSONDecoder().raw_decode(text)
        found.append(report["Verdict"])
        text = text[end:].strip()
    return found


def test_every_scenario_fits_one_screen_in_both_languages(fdctl, tmp_path):
    scenarios = written_scenarios()
    assert len(scenarios) >= 28
    for scenario in scenarios:
        logs = simulate(tmp_path / scenario, scenario)
        findings = verdicts(fdctl, logs)[0]["findings"]
        for language in ("en_US.UTF-8", "zh_CN.UTF-8"):
            shown = fdctl("diag", "-i", logs, "-o", tmp_path / "out", env=speaking(language)).stdout
            status, *lines = shown.splitlines()
            limit = 25 + ROWS_OF_A_FURTHER_FINDING * (len(findings) - 1) if findings else 12
            assert -(-width(status) // 80) + len(lines) <= limit and max(map(width, lines)) <= 80, shown
            assert bool(CHINESE.search(shown)) == language.startswith("zh") and "\x1b" not in shown, shown
            assert not any(line.lstrip().startswith(tuple("，。；：）、")) for line in lines), shown
            for finding in findings[:1]:
                assert all(command in shown for command in re.findall("`[^`]+`", finding["advice"])), shown
                assert all(piece["file"] in shown for piece in finding["evidence"][:1]), shown


def test_a_hang_tells_who_waited_and_what_stood_idle(fdctl, tmp_path):
    logs = simulate(tmp_path / "logs", "host-hang", "--culprit=2", "--exec-timeout=600")
    impact = verdicts(fdctl, logs)[0]["impact"]
    assert (impact["waiting_ranks"], impact["waited_s"], impact["idle_npus"]) == (31, 600, 32)
    assert 600 <= impact["idle_s"] < 720
    shown = fdctl("diag", "-i", logs, "-o", tmp_path / "out").stdout
    assert "31 ranks waited 10 min" in shown and "worker-0 device-[0-1,3-7], worker-[1-3] device-[0-7]" in shown
    assert "Root cause analysis" not in shown
    assert "Root cause analysis" in fdctl("diag", "-i", logs, "-o", tmp_path / "out", "--full").stdout


def test_one_fault_in_a_service_gets_one_screen_that_names_the_instances(fdctl, tmp_path):
    shown = fdctl("diag", "-i", simulate(tmp_path / "logs", "prefill-device-dies")).stdout
    assert shown.count("Where") == 1 and re.search(r"Instances +3 of 3 failed: .*172\.20\.0\.23", shown), shown


def test_long_host_names_leave_the_culprit_whole(fdctl, tmp_path):
    logs, prefix = simulate(tmp_path / "logs", "host-hang"), "ma-job-0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9-training-"
    for server in list(logs.iterdir()):
        server.rename(logs / (prefix + server.name))
    shown = fdctl("diag", "-i", logs).stdout
    assert re.search(rf"Where +{prefix}worker-0\s+device-5\s+\(rank 5, pid 2300\)", shown), shown
    assert "device-[0-4,6-7] and 24 more" in shown and len(shown.splitlines()) <= 24, shown


def test_advice_names_the_node_on_which_to_run_its_command(fdctl, tmp_path):
    [finding] = verdicts(fdctl, simulate(tmp_path / "logs", "rank-killed", "--culprit=9"))[0]["findings"]
    assert finding["advice"].startswith("On worker-1: ") and "`dmesg -T`" in finding["advice"]


def test_the_evidence_of_a_wrong_operator_names_it(fdctl, tmp_path):
    [finding] = verdicts(fdctl, simulate(tmp_path / "logs", "wrong-operator"))[0]["findings"]
    assert "tag[AllGather" in finding["evidence"][0]["text"]


def test_a_healthy_job_has_no_impact(fdctl, tmp_path):
    assert verdicts(fdctl, simulate(tmp_path / "logs", "harmless-noise"))[0]["impact"] is None


@pytest.mark.parametrize("settings, has_colour", [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False),
                                                  ({"TERM": "dumb"}, False)])
def test_a_terminal_gets_the_exception_in_colour_unless_it_declines(tmp_path, settings, has_colour):
    (tmp_path / "logs/worker-0").mkdir(parents=True)
    (tmp_path / "logs/worker-0/train.log").write_text(TRACEBACK + "ValueError: sample has 4097 tokens\n")
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    reader, terminal = pty.openpty()
    subprocess.run([PROGRAMS / "fdctl", "diag", "-i", tmp_path / "logs", "-o", tmp_path / "out"], stdout=terminal,
                   env=environment | settings, check=True)
    shown = b""
    while b"job is complete" not in shown:
        shown += os.read(reader, 65536)
    os.close(terminal)
    os.close(reader)
    assert (b"\x1b[" in shown) == has_colour
    assert re.search(rb"Evidence\S* +ValueError: sample has 4097 tokens", shown), shown


def test_a_device_that_fails_again_has_a_history(tmp_path):
    with Webhook() as hook, Cluster(tmp_path, "--webhook", hook.url) as cluster:
        peer = start_job(cluster, "first", "node-a")
        peer.send(event(job="first", process="p1", fault={"code": "AISW_CANN_Runtime_055"}))
        assert hook.wait(job="first").body["history"][0]["earlier_jobs"] == 0
        peer.send(rank_exits("first", 1, signal=6), rank_exits("first", 0, signal=15))
        assert cluster.final_report("first")["Verdict"]["findings"][0]["blame"] == "device"

        peer.send(*rank_starts("second", 0, 2), *rank_starts("second", 1, 2))
        peer.send(rank_exits("second", 1, signal=11))
        history = hook.wait(job="second").body["history"]
        assert history == [{"name": "node-a device-1", "earlier_jobs": 1, "latest_job": "first"}]
        assert "node-a device-1 was blamed by 1 earlier job, first." in cluster.fdctl("report", "second").stdout


def test_sinks_get_the_aggregators_language_and_the_api_gives_both(tmp_path):
    with Webhook() as hook, Webhook() as chat, \
            Cluster(tmp_path, "--language", "zh", "--webhook", hook.url, "--slack", chat.url) as cluster:
        crash_job(cluster, "job", "node-a")
        sent = hook.wait(status="firing").body
        assert CHINESE.search(sent["summary"]) and CHINESE.search(sent["advice"]) and "summary_zh" not in sent
        assert (sent["action"], sent["blame"], sent["severity"]) == ("fix-job", "job", "warning")
        assert "问题归属：作业自身" in chat.wait().body["text"] and CHINESE.search(sent["evidence"])
        cluster.aggregator.stop()
        cluster.start_aggregator()
        [stored] = cluster.json("alerts")
        assert stored["summary_zh"] == sent["summary"] and not CHINESE.search(stored["summary"])
        assert stored["summary"] in cluster.fdctl("alerts", "list", stored["id"]).stdout
