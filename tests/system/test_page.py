"""The aggregator's page and the saved report, in a browser. Screenshots go to build/screenshots."""
import functools
import json
import shutil
import subprocess
from urllib.parse import quote

import pytest
from selenium.webdriver.common.keys import Keys

from tests.bench.generator import Generator
from tests.cluster import PROGRAMS, Cluster, wait_for
from tests.faults import crash_job, pauses, port_changes
from tests.sim.live import FD_SIM, SimulatedServers
from tests.system.pages import shoot
from tests.users import needs_root, tunnel
from tests.wire import Peer, event, now_us, rank_exits, rank_starts

MARKUP = "<img src=x onerror=alert(1)></script>"
MINUTE_US = 60_000_000


@pytest.fixture(scope="module")
def saved_report(tmp_path_factory):
    """The page on a simulated job, written once for both browsers, and what was planted."""
    @functools.cache
    def write(scenario, *flags, without=None):
        folder = tmp_path_factory.mktemp(scenario)
        logs, page = folder / "logs", folder / "page.html"
        planted = subprocess.run([FD_SIM, "write", scenario, "-o", logs, *flags], check=True, capture_output=True)
        if without:
            shutil.rmtree(logs / without)
        subprocess.run([PROGRAMS / "fdctl", "diag", "-i", logs, "--html", page], check=True, timeout=600)
        shutil.rmtree(logs)
        return page, json.loads(planted.stdout)["attempts"][-1]
    return write


@pytest.fixture
def diagnose(browser, saved_report):
    """Opens a saved report, and returns what saved_report does."""
    def run(*arguments, **options):
        page, planted = saved_report(*arguments, **options)
        browser.open(page)
        return page, planted
    return run


@pytest.fixture(scope="module")
def chip_failure(tmp_path_factory):
    """A cluster in which one job ended well and the next failed, and the culprit."""
    with Cluster(tmp_path_factory.mktemp("chip-failure")) as cluster:
        servers = SimulatedServers(cluster)
        servers.run("warm-up", "clean-end")
        culprit = servers.run("llama-70b", "chip-failure", "--exec-timeout", 3)["culprits"][0]
        cluster.final_report("llama-70b")
        yield cluster, culprit


def test_from_an_incident_to_its_key_log_and_its_device(browser, chip_failure):
    cluster, culprit = chip_failure
    browser.open(cluster.server)
    browser.wait_for_text("#incidents", "Drain the node")
    # Only the job's own logs speak against the card.
    assert cluster.node(culprit.split()[0])["service"] == "suspect"
    assert browser.find(".grid .cell.suspected").get_attribute("title") == f"{culprit}: suspected"
    shoot(browser, "overview")

    browser.find(".incident h3 a").click()
    assert browser.text("#verdict .culprits") == culprit
    assert any(words in browser.text("#faults .log pre") for words in ("lost heartbeat", "Multi-bit ECC"))
    assert culprit in browser.text(".box.culprit") and "last to end" in browser.text("#timeline")
    assert "Wait for another rank" in browser.text(".propagation")
    shoot(browser, "job")

    browser.click("#verdict .culprits a")
    browser.wait_for_text("#blames", "llama-70b")
    assert browser.text("h1") == culprit and "warm-up" not in browser.text()


def test_markup_stays_text(browser, cluster, tmp_path):
    job, node, line = f"job/?#%{MARKUP}", f"node/{MARKUP}", f"line {MARKUP}"
    Peer(cluster, node).send(*rank_starts(job, 0, 2), *rank_starts(job, 1, 2),
                             event(job=job, process="p1", text=line, fault={"code": "AISW_CANN_Runtime_055"}),
                             rank_exits(job, 1, signal=6))
    browser.open(cluster.server)
    browser.wait_for_text("#incidents", node)
    browser.wait_for_text("#running", job)
    browser.wait_for_text("#nodes", node)
    assert not browser.all("img")
    browser.find("#running a").click()
    browser.wait_for_text("#faults", line)
    assert browser.text("h1") == job and not browser.all("img")
    browser.find(".culprits a").click()
    browser.wait_for_text("#blames", job)
    assert browser.text("h1") == f"{node} device-1" and not browser.all("img")

    cluster.fdctl("report", job, "--html", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.text("h1") == job and line in browser.text("#faults") and not browser.all("img, a")


def test_empty_then_refreshed_then_unreachable_then_back(browser, cluster):
    browser.open(cluster.server)
    browser.wait_for_text("#nodes", "No agent has reported yet")
    browser.wait_for_text("#incidents", "No open incidents")
    shoot(browser, "empty")
    crash_job(cluster, "train-1", "node-a")
    browser.wait_for_text("#incidents", "1 open incident")
    browser.wait_for_text("#running", "train-1")

    cluster.aggregator.stop()
    browser.wait_for_text("#connection", "Aggregator unreachable")
    assert "node-a device-1" in browser.text("#incidents")
    shoot(browser, "unreachable")
    cluster.start_aggregator()
    browser.wait(lambda: not browser.text("#connection"))


def test_the_read_token_is_asked_for_and_the_link_is_kept(browser, tmp_path):
    with Cluster(tmp_path, secure=True) as cluster:
        token = cluster.fdctl("enroll", "node-a").stdout.strip()
        Peer(cluster, "node-a", token).send(*rank_starts("secret-job", 0, 1))
        browser.open(f"{cluster.server}/#/job/secret-job")
        browser.find("#token").send_keys("wrong", Keys.ENTER)
        browser.wait_for_text("#view", "That token was refused")
        shoot(browser, "token")
        browser.find("#token").send_keys((cluster.trust_dir / "read.token").read_text().strip(), Keys.ENTER)
        browser.wait_for_text("#verdict", "No fault so far")
        browser.driver.refresh()
        browser.wait_for_text("#verdict", "No fault so far")
        browser.find("#forget-token").click()
        assert browser.find("#token") and "No fault" not in browser.text()


def test_search_and_folds_work_by_keyboard_and_survive_a_refresh(browser, cluster):
    peer = crash_job(cluster, "broken", "node-a")
    Peer(cluster, "node-b").send(*rank_starts("sound", 0, 1))
    browser.open(cluster.server)
    browser.wait_for_text("#running", "confirmed")
    browser.find("body").send_keys("/")
    browser.driver.switch_to.active_element.send_keys("NODE-A", Keys.ENTER)
    browser.wait_for_text("#jobs", "broken")
    browser.wait_for_text("#nodes", "node-a")
    assert "sound" not in browser.text() and "node-b" not in browser.text()

    peer.send(event(job="broken", process="p1", text="the key log", fault={"code": "AISW_CANN_Runtime_032"}))
    browser.open(f"{cluster.server}/#/job/broken")
    browser.wait_for_text("#faults", "the key log")
    browser.find("#faults summary").send_keys(Keys.ENTER)
    peer.send(rank_exits("broken", 0, signal=15))
    browser.wait(lambda: not browser.shows("#view", "provisional"))
    assert "the key log" not in browser.text("#faults")
    assert browser.driver.switch_to.active_element == browser.find("#faults summary")


def highest_on_scale(browser, card):
    """The percentage that a reader gets from the tallest column and the plot's scale."""
    return browser.evaluate(f"""
        const plot = document.querySelector("{card} .plot"), ticks = [...plot.querySelectorAll(".axis text")];
        const [zero, top] = [ticks[0], ticks.pop()], y = tick => Number(tick.getAttribute("y"));
        const tallest = Math.max(...[...plot.querySelectorAll("rect")].map(each => each.getAttribute("height")));
        return parseFloat(top.textContent) * tallest / (y(zero) - y(top));
    """)


def test_a_device_shows_its_link_and_its_pauses_and_its_job_the_plot(browser, cluster):
    start_us = now_us() - 90 * MINUTE_US
    peer, other = Peer(cluster, "node-a"), Peer(cluster, "node-b")
    for rank, sender in ((3, peer), (8, other)):
        sender.send(event(job="slow", process="p", device=rank % 8, time_us=start_us, start={"uid": 1000}),
                    rank_starts("slow", rank, 16, process="p")[1])
    peer.send(*(pauses(3, 0.03 + minute % 7 / 500 if minute > 60 else 0.002, start_us + minute * MINUTE_US)
                for minute in range(1, 90)))
    peer.send(*(event(device=3, port={"up": up}, time_us=start_us + seconds * 10 ** 6)
                for up, seconds in ((False, 600), (True, 612))))
    port_changes(peer, 5, up=False)
    browser.open(f"{cluster.server}/#/device/node-a/3")
    browser.wait_for_text("#links", "12 s")
    assert "over the limit" in browser.text("#pfc") and browser.all("#pfc rect.flagged")
    assert 3 < highest_on_scale(browser, "#pfc") < 4.3
    shoot(browser, "device")
    browser.find("#state a").click()
    browser.wait_for_text("#slow", "node-a device-3")
    assert browser.all("#slow rect.flagged") and 3 < highest_on_scale(browser, "#slow") < 4.3
    shoot(browser, "slow")
    browser.open(f"{cluster.server}/#/node/node-a")
    browser.wait_for_text("#devices", "down")
    shoot(browser, "node")


def test_each_attempt_has_its_own_url(browser, cluster):
    peer = crash_job(cluster, "again", "node-a")
    peer.send(rank_exits("again", 0, signal=15))
    cluster.final_report("again")
    peer.send(*rank_starts("again", 0, 2, process="q0"), *rank_starts("again", 1, 2, process="q1"))
    browser.open(f"{cluster.server}/#/job/again")
    browser.wait_for_text("#verdict", "No fault so far")
    browser.find("#attempts a").click()
    browser.wait_for_text("#verdict", "node-a device-1")
    assert browser.driver.current_url.endswith("?attempt=1")


@pytest.mark.parametrize("path, words", [(f"job/{quote('no job')}", "unknown job 'no job'"),
                                         ("device/nowhere/0", "unknown node"), ("job/%E0%A4", "No such view")])
def test_a_wrong_address_says_so(browser, cluster, path, words):
    browser.open(f"{cluster.server}/#/{path}")
    assert words in browser.text(".refusal")


def test_a_large_cluster_shows_its_troubled_node_first(browser, cluster):
    for number in range(1100):
        peer = Peer(cluster, f"worker-{number}")
        peer.send(*(event(device=device, port={"up": True}, time_us=now_us() - 5 * MINUTE_US) for device in range(8)))
    port_changes(peer, 6, up=False)
    browser.open(cluster.server)
    browser.wait_for_text("#nodes", "1,100 nodes")
    browser.wait_for_text(".tile", "worker-1099")
    shoot(browser, "cluster")


def folded_and_listed_devices(browser):
    """How many the boxes of the picture hold, and how many the report's graph has."""
    return browser.evaluate("""
        const count = box => [...box.children.values()].reduce((sum, child) => sum + count(child),
                                                               box.kind === "stalled" ? 0 : box.members.length);
        const { Verdict: verdict } = SAVED_REPORTS[0], { vertices, communicators } = verdict.waiting_graph;
        return [foldWaits(verdict).reduce((sum, root) => sum + count(root), 0), vertices.length - communicators.length];
    """)


@pytest.mark.parametrize("flags", [(), ("--awaited-ranks",)])
@pytest.mark.parametrize("scenario, root", [
    ("host-hang", "culprit"), ("port-down", "culprit"), ("first-collective-skipped", "suspect"),
    ("ai-core-fault-and-port-down", "culprit"), ("server-loses-power", "culprit"), ("deadlock", "cycle"),
])
def test_every_waiting_device_is_in_one_box(browser, diagnose, scenario, root, flags):
    diagnose(scenario, *flags)
    browser.screenshot(f"page-{scenario}{''.join(flags)}")
    assert root in browser.find(".box").get_attribute("class")
    folded, listed = folded_and_listed_devices(browser)
    assert folded == listed > 0


def test_a_server_without_logs_is_listed(browser, diagnose):
    diagnose("first-collective-skipped", "--culprit", "13", without="worker-1")
    assert "Not heard from: 1 node" in browser.text("#verdict") and "Not heard from" in browser.text("#missing")
    browser.screenshot("page-unheard")


def test_each_inference_instance_has_its_own_url(browser, cluster, tmp_path):
    for rank, (node, instance) in enumerate((("node-a", "prefill"), ("node-b", "de/code"))):
        address = f"10.8.0.{rank}"
        Peer(cluster, node).send(*rank_starts("serving", rank, 2),
                                 event(job="serving", setting={"name": "container_ip", "value": address}),
                                 event(job="serving", instance={"name": instance, "container_ips": [address]}))
    wait_for(lambda: len(cluster.json("report", "serving")["Verdict"]["instances"]) == 2, "the instances")
    cluster.fdctl("report", "serving", "--html", tmp_path / "page.html")
    for page in (f"{cluster.server}/#/job/serving", tmp_path / "page.html"):
        browser.open(page)
        assert browser.text("#view .tabs [aria-current]") == "Whole job"
        browser.find(".tabs a[href$='instance=de%2Fcode']").click()
        browser.wait_for_text("#view", "Instance de/code")


def test_a_large_job_that_has_ended_is_fetched_once(browser, cluster):
    for server in range(130):
        ranks = range(8 * server, 8 * server + 8)
        Peer(cluster, f"worker-{server}").send(*(each for rank in ranks for each in rank_starts("large", rank, 1040)))
    cluster.fdctl("job", "end", "large")
    browser.open(f"{cluster.server}/#/job/large")
    browser.wait_for_text("#view", "1,040 ranks on 130 nodes")

    def requests(ending):
        urls = browser.driver.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        return sum(url.endswith(ending) for url in urls)
    browser.wait(lambda: requests("/large") >= 3)
    assert requests("/report?brief=1") == 1
    browser.find("#slow a").click()
    browser.wait_for_text("#slow", "None was found")


class TestHugeJob:
    @pytest.fixture(scope="class")
    def timed_out(self, tmp_path_factory):
        with Cluster(tmp_path_factory.mktemp("huge")) as cluster, Generator(cluster, "huge", 4096) as generator:
            culprit = generator.do("start")["culprits"]
            generator.do("flood")
            generator.do("timeout")
            wait_for(lambda: cluster.job("huge")["verdict"] == "confirmed", "the verdict", pause_s=0.5)
            yield cluster, culprit

    def test_32768_ranks_are_drawn_while_the_job_runs(self, browser, timed_out):
        cluster, culprit = timed_out
        browser.open(f"{cluster.server}/#/job/huge")
        browser.wait_for_text(".box.culprit", culprit)
        assert "32,768 ranks on 4,096 nodes" in browser.text("#view")
        assert browser.shows("#faults", "This view has the key logs of 1 of the ")
        sizes = browser.driver.execute_script(
            "return performance.getEntriesByType('resource').map(each => each.decodedBodySize)")
        assert max(sizes) < 10 * 2 ** 20


def test_32768_ranks_are_a_few_boxes_that_open_down_to_a_device(browser, diagnose):
    page, planted = diagnose("host-hang-without-heartbeat", "--servers", "4096", "--awaited-ranks")
    assert planted["culprits"][0] in browser.text(".box.culprit")
    assert "the fault began" in browser.text("#timeline li")
    assert page.stat().st_size < 10 * 2 ** 20
    assert folded_and_listed_devices(browser) == [32768, 32768]
    assert len(browser.all(".box")) < 10 and len(browser.all("main *")) < 1000
    browser.all(".box")[-1].send_keys(Keys.ENTER)
    while not browser.all("#box-content li"):
        closed = browser.all("#box-content details[open] details:not([open]) > summary")
        (closed or browser.all("#box-content summary"))[0].send_keys(Keys.ENTER)
        browser.find("#box-content details[open] > .folded")
    assert " waits for " in browser.text("#box-content li")
    shoot(browser, "32768")


class TestSilentHang:
    @pytest.fixture(scope="class")
    def cluster(self, tmp_path_factory):
        with (Cluster(tmp_path_factory.mktemp("hang"), "--hang-after", 3) as cluster,
              SimulatedServers(cluster, 2).running("llama-70b", "silent-loader", "--culprit", 11, "--warm-up", 12,
                                                   "--exec-timeout", 900)):
            wait_for(lambda: cluster.job("llama-70b"), "the job")
            yield cluster

    def test_it_shows_its_steps_and_its_stacks_with_the_odd_rank_first(self, browser, cluster):
        browser.open(f"{cluster.server}/#/job/llama-70b")
        wait_for(lambda: cluster.json("alerts"), "the alert", pause_s=0.5)
        browser.wait_for_text("#progress", "hung")
        browser.wait_for_text("#stacks", "15 ranks: waiting in all_reduce")
        assert "0.5 s a step" in browser.text("#progress") and browser.all("#progress svg")
        assert "read_shard (/job/dataset.py:88)" in browser.text("#stacks details")
        shoot(browser, "silent-hang")


@needs_root
def test_an_ordinary_user_sees_their_own_job_and_is_told_why_nothing_else(browser, cluster):
    crash_job(cluster, "mine", "node-a")
    Peer(cluster, "node-b").send(*rank_starts("theirs", 0, 1, uid=2000))
    with tunnel(1000, cluster) as server:
        browser.open(server)
        browser.wait_for_text("#own-jobs", "only your own jobs")
        browser.wait_for_text("#incidents", "1 open incident")
        browser.wait_for_text(".refusal", "--read-user")
        browser.wait_for_text("#running", "mine")
        assert "theirs" not in browser.text()
        shoot(browser, "ordinary-user")
        browser.open(f"{server}/#/job/theirs")
        browser.wait_for_text(".refusal", "uid 1000 has no job 'theirs'")
