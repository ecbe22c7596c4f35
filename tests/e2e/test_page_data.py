"""The routes behind the web page, its headers, and the saved file. tests/system/test_page.py has the browser tests."""
import base64
import hashlib
import json
import re
import urllib.error
import urllib.parse
import urllib.request

import pytest

from tests.cluster import Cluster, wait_for
from tests.faults import crash_job, pauses, port_outage_after_clean_end
from tests.sim.live import simulate
from tests.wire import Peer, event, now_us, rank_starts

PERIOD_US = 300_000_000


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("page")) as running:
        yield running


def get(cluster, path, **query):
    parameters = urllib.parse.urlencode(query, quote_via=urllib.parse.quote)
    with urllib.request.urlopen(f"{cluster.server}/api/v1/{path}?{parameters}") as answer:
        return json.load(answer)


def job_ids(cluster, **query):
    return [job["id"] for job in get(cluster, "jobs", **query)["jobs"]]


def saved_reports(path):
    return json.loads(re.search(r'id="page-data">(.*?)</script>', path.read_text())[1])


def test_the_policy_allows_only_the_pages_own_script(cluster):
    with urllib.request.urlopen(cluster.server) as answer:
        (policy,), page = answer.headers.get_all("Content-Security-Policy"), answer.read()
    script = re.search(rb"<script>(.*)</script>", page, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    assert {"default-src 'none'", f"script-src 'sha256-{digest}'", "connect-src 'self'",
            "frame-ancestors 'none'"} <= set(policy.split("; "))


def test_link_history_is_paged_bounded_and_without_repeats(cluster):
    start_us = now_us() - 10 ** 9
    changes = [event(device=2, port={"up": number % 2 == 1}, time_us=start_us + number * 10 ** 6)
               for number in range(230)]
    Peer(cluster, "flapping").send(*changes, *changes[-3:])
    first = get(cluster, "nodes/flapping/links", device=2, limit=150)
    rest = get(cluster, "nodes/flapping/links", device=2, after=first["next"])
    history = first["changes"] + rest["changes"]
    assert [change["port"] for change in history] == ["up", "down"] * 100 and rest["next"] is None
    assert [change["time"] for change in history] == sorted({change["time"] for change in history}, reverse=True)
    assert get(cluster, "nodes/flapping/links", device=3)["changes"] == []


def test_pfc_periods_average_their_samples_and_give_way_to_newer_ones(cluster):
    latest_us = now_us() // PERIOD_US * PERIOD_US
    peer = Peer(cluster, "paused")
    peer.send(pauses(0, 0.9, latest_us - 150 * PERIOD_US), pauses(0, 0.5, latest_us - 144 * PERIOD_US),
              pauses(0, 0.001, latest_us - PERIOD_US), pauses(0, 0.01, latest_us), pauses(0, 0.03, latest_us + 1),
              pauses(0, 0.7, latest_us - 144 * PERIOD_US), pauses(1, 0.2, latest_us))
    periods = get(cluster, "nodes/paused/pfc", device=0)["periods"]
    assert [(each["mean"], each["peak"], each["samples"]) for each in periods] == [(0.001, 0.001, 1), (0.02, 0.03, 2)]


@pytest.mark.parametrize("path, query, status", [
    ("nodes/known/links", {}, 400), ("nodes/known/pfc", {"device": 64}, 400), ("nodes/other/pfc", {"device": 0}, 404),
    ("jobs", {"blamed": "known", "device": "x"}, 400),
])
def test_a_bad_port_is_refused(cluster, path, query, status):
    Peer(cluster, "known").send()
    with pytest.raises(urllib.error.HTTPError) as refusal:
        get(cluster, path, **query)
    assert refusal.value.code == status


def test_jobs_are_found_by_id_node_fault_and_blame(cluster):
    Peer(cluster, "Rack-1").send(*rank_starts("calm 100%", 0, 1))
    Peer(cluster, "Rack-2").send(*rank_starts("hurt", 0, 2), *rank_starts("hurt", 1, 2),
                                 event(job="hurt", process="p1", fault={"code": "AISW_CANN_Runtime_055"}),
                                 event(job="hurt", process="p1", exit={"status": 1}))
    wait_for(lambda: job_ids(cluster, blamed="Rack-2", device=1) == ["hurt"], "the blame")
    wait_for(lambda: job_ids(cluster, q="rack-") == ["hurt", "calm 100%"], "both verdicts")
    assert job_ids(cluster, q="M 100%") == job_ids(cluster, q="%") == job_ids(cluster, q="RACK-1") == ["calm 100%"]
    assert job_ids(cluster, q="runtime_055") == job_ids(cluster, q="stopped answering") == ["hurt"]
    assert job_ids(cluster, blamed="Rack-2") == ["hurt"]
    hurt, = get(cluster, "jobs", blamed="Rack-2", device=1)["jobs"]
    assert hurt["blaming_attempts"] == [{key: hurt[key] for key in ("attempt", "verdict", "summary", "summary_zh")}]
    assert job_ids(cluster, q=hurt["summary_zh"]) == ["hurt"]
    assert job_ids(cluster, blamed="Rack-2", device=0) == job_ids(cluster, q="summary") == []
    assert get(cluster, "nodes", q="rack-1", brief=1)["nodes"] == [
        {"name": "Rack-1", "state": "reporting", "service": "in-service", "fault": None,
         "devices": [{"device": 0, "state": "busy", "service": "in-service"}]}]


def test_report_saves_what_it_prints(cluster, tmp_path):
    job = "</script><!--"
    crash_job(cluster, job, "crashing")
    printed = cluster.json("report", job, "--html", tmp_path / "page.html")
    assert saved_reports(tmp_path / "page.html") == [printed]
    assert "connect-src" not in (tmp_path / "page.html").read_text()


def test_diag_saves_what_it_writes_and_needs_no_folder(fdctl, tmp_path):
    simulate(tmp_path / "logs", "host-hang")
    fdctl("diag", "-i", tmp_path / "logs", "--html", tmp_path / "page.html")
    fdctl("diag", "-i", tmp_path / "logs", "-o", tmp_path / "out")
    written = json.loads((tmp_path / "out/fault_diag_result/diag_report.json").read_text())
    assert [report["Verdict"] for report in saved_reports(tmp_path / "page.html")] == [written["Verdict"]]


def test_a_brief_report_names_every_device_and_quotes_one(cluster, tmp_path):
    faults = [event(job="terse", process=name, fault={"code": "AISW_CANN_Runtime_032"}) for name in ("p0", "p1")]
    Peer(cluster, "terse-0").send(*rank_starts("terse", 0, 2), *rank_starts("terse", 1, 2), *faults)

    def sizes(**query):
        fault = get(cluster, "jobs/terse/report", **query)["Knowledge_Graph"]["fault"][0]
        return len(fault["fault_source"]), len(fault.get("event_attr", ()))
    wait_for(lambda: sizes() == (2, 2), "the faults")
    assert sizes(brief=1) == (2, 1)
    table = cluster.fdctl("report", "terse").stdout
    assert cluster.fdctl("report", "terse", "--html", tmp_path / "page.html").stdout == table
    assert len(saved_reports(tmp_path / "page.html")[0]["Knowledge_Graph"]["fault"][0]["event_attr"]) == 2
    cluster.fdctl("job", "end", "terse")
    assert (sizes(), sizes(brief=1), sizes(brief=1, revision=1)) == ((2, 2), (2, 1), (2, 1))


@pytest.mark.parametrize("after_s, name", [(3, "RoCE port down, first seen 3 s after the job ended"),
                                           (-10, "RoCE port down")])
def test_a_fault_after_a_clean_end_says_so_and_is_no_cause(tmp_path, after_s, name):
    with Cluster(tmp_path) as cluster:
        port_outage_after_clean_end(cluster, "clean", after_s)
        fault, = cluster.json("report", "clean")["Knowledge_Graph"]["fault"]
        screen, table = (" ".join(cluster.fdctl("report", "clean", *flags).stdout.split())
                         for flags in ([], ["--full"]))
    assert fault["cause_en"] == name and name in screen and name in table and "during the job" not in table
    assert fault.get("after_job_end", False) == ("3 秒" in fault["cause_zh"]) == (after_s > 0)
    assert ("suspected root cause" in table) == (after_s < 0)


def run_on_two_devices(peer, end_us, signal):
    for rank in range(2):
        who = {"job": "j", "process": f"p{rank}", "device": rank}
        identity = {"step": "READY", "comm": "world", "rank": rank, "size": 2, "server": "10.9.0.1"}
        peer.send(event(**who, time_us=end_us - PERIOD_US, start={"uid": 1000}),
                  event(**who, time_us=end_us - PERIOD_US, identity=identity),
                  event(**who, time_us=end_us, exit={"status": -1 if signal else 0, "signal": signal}))


@pytest.mark.parametrize("signal, in_snapshot, words", [
    (0, False, "This was first seen 3 s after the job had ended well."),
    (0, True, "The job ended well all the same."),
    (15, False, "raised a hardware alarm at or after the end of the job")])
def test_an_alarm_is_said_to_be_after_the_end_only_if_it_has_its_own_time(tmp_path, signal, in_snapshot, words):
    end_us = now_us() - 10_000_000
    with Cluster(tmp_path) as cluster:
        peer = Peer(cluster)
        run_on_two_devices(peer, end_us, signal)
        peer.send(event(device=1, source="NPU_INFO", fault={"code": "0x80E01801", "during_job": in_snapshot},
                        time_us=end_us + 3_000_000))
        cluster.fdctl("job", "end", "j")
        assert words in cluster.json("report", "j")["Verdict"]["summary"]


def test_a_blaming_attempt_gives_what_failed_it_and_not_an_older_alarm(tmp_path):
    end_us = now_us() - 10_000_000
    with Cluster(tmp_path) as cluster:
        peer = Peer(cluster)
        peer.send(event(device=0, source="NPU_INFO", fault={"code": "0x80E01801"}, time_us=end_us - 3 * PERIOD_US))
        peer.send(event(job="j", process="p1", device=1, fault={"code": "FD_AICORE_HARDWARE"}, text="x",
                        time_us=end_us - 5_000_000))
        run_on_two_devices(peer, end_us, signal=6)
        cluster.fdctl("job", "end", "j")
        job, = get(cluster, "jobs", blamed=peer.node)["jobs"]
        assert get(cluster, "jobs", blamed=peer.node, device=0)["jobs"]
    assert "device-1 failed" in job["blaming_attempts"][0]["summary"]
