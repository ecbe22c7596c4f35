"""The life cycle, actions and the fleet's record, in a browser."""
import getpass
import json
import shlex
import shutil
from datetime import datetime, timedelta, timezone

import pytest
from selenium.webdriver.common.keys import Keys

from tests.cluster import Cluster, wait_for
from tests.faults import ecc_alarm, past_job
from tests.system.pages import CARD_FAULT, shoot, visit
from tests.system.test_page import MARKUP
from tests.system.test_page_chinese import english_labels
from tests.wire import Peer, event, rank_exits, rank_starts

JOB_FAULT = "AISW_CANN_Runtime_032"
ODD_NODE = f"it's $(1) {MARKUP}"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """One node in each state, and a week of jobs. No test changes it."""
    with Cluster(tmp_path_factory.mktemp("fleet")) as cluster:
        out, repeats, sound, paused = (Peer(cluster, name) for name in (ODD_NODE, "node-1", "node-2", "node-3"))
        out.send(ecc_alarm(2), ecc_alarm(5))
        wait_for(lambda: cluster.node(ODD_NODE)["service"] == "out-of-service", "the card to be out")
        out.send(ecc_alarm(2, cleared=True), ecc_alarm(5, cleared=True))
        cluster.fdctl("device", "replaced", ODD_NODE, 5)
        for day in (6, 5, 4, 3):
            past_job(cluster, repeats, f"card-{day}", 24 * day, "user-1", CARD_FAULT)
        cluster.fdctl("job", "wrong", "card-6", "--note", f"a drill {MARKUP}")
        past_job(cluster, sound, "kernel-1", 24 * 3, "user-2", JOB_FAULT)
        past_job(cluster, sound, "fine-1", 5, "user-2")
        paused.send(event(device=0, port={"up": True}))
        cluster.fdctl("node", "maintain", "node-3", "--for", "2h", "--note", "New fans")
        yield cluster


def test_a_card_that_is_out_says_so_in_the_grid_and_on_its_views(browser, fleet):
    visit(browser, fleet, "", "#nodes", "1 out of service")
    assert browser.texts(".tile > small") == ["out of service", "suspect", "in maintenance", ""]
    assert not browser.all("#acting")
    shoot(browser, "life-cycle")
    browser.click(".grid .cell.out-of-service")
    browser.wait_for_text("#periods", "until now")
    assert browser.texts("#state .badge")[0] == "out of service"
    assert browser.shows("#failures", "from the driver") and browser.shows("#failures", "health 2")
    assert [shlex.split(command) for command in browser.texts(".commands code")] == [
        ["fdctl", "node", "check", ODD_NODE], ["fdctl", "node", "release", ODD_NODE],
        ["fdctl", "device", "replaced", ODD_NODE, "2"]]
    shoot(browser, "device-out")

    browser.click("#state a")
    browser.wait_for_text("#devices", "out of service")
    assert browser.texts("#state .badge")[0] == "out of service" and len(browser.all(".failures li")) == 1
    browser.click("#failures summary")
    browser.wait_for_text("#failures details", "health 2")
    assert browser.shows("#failures summary", "device-5") and not browser.all("img")

    visit(browser, fleet, "device/node-3/0", "#state", "New fans")
    assert browser.texts("#state .badge")[0] == "in maintenance" and browser.shows("#periods", "until now")


def test_a_repeat_offender_shows_its_evidence_and_the_verdict_that_was_wrong(browser, fleet):
    visit(browser, fleet, "node/node-1", "#failures", "Different jobs keep failing on device-1")
    assert browser.texts(".failures pre") == [f"line of card-{day}" for day in (3, 4, 5, 6)]
    assert browser.shows(".excused", "Not counted: marked wrong") and browser.shows("#devices", "repeat offender")
    shoot(browser, "repeat-offender")
    browser.click(".excused a[href*=job]")
    browser.wait_for_text("#wrong", f"a drill {MARKUP}")
    assert browser.text("h1") == "card-6" and not browser.all("img")


def test_the_fleets_figures_and_plots_for_a_period(browser, fleet):
    visit(browser, fleet, "fleet", "#worst-devices", "node-1 device-1")
    figures = dict(zip(browser.texts(".headlines dt"), browser.texts(".headlines strong")))
    assert [figures[name] for name in ("Jobs", "Failures", "NPU-hours lost", "NPU-hours redone (estimate)",
                                       "Failures per 1,000 node-days")] == ["6", "5", "5", "10", "20,000"]
    assert browser.texts("#by-blame td:first-child")[0] == "Device"
    assert browser.texts("#chart-failures .axis text") == ["0", "1", "2"]
    heights = [[bar.get_attribute("height") for bar in browser.all(f"#chart-failures rect.series-{layer}")]
               for layer in (2, 3)]
    assert heights == [["70"] * 3, ["70"] * 2]
    shoot(browser, "fleet")

    # The last day counts whole.
    first, last = (datetime.now(timezone.utc) - timedelta(days=days) for days in (20, 10))
    browser.type_date("#since", first)
    browser.type_date("#until", last)
    browser.find("#period button").send_keys(Keys.ENTER)
    browser.wait_for_text("#figures", "Nothing is on record")
    assert browser.driver.current_url.endswith(f"?since={first:%F}&until={last + timedelta(days=1):%F}")
    assert browser.find("#until").get_attribute("value") == f"{last:%F}"
    browser.click(".tabs a[href$='24h']")
    browser.wait_for_text("#trend", "Each column covers 1 hour")
    assert browser.texts(".headlines strong")[0] == "0"


def test_from_a_user_to_their_failed_jobs_and_on_through_the_filters(browser, fleet):
    def lists(*jobs):
        browser.wait(lambda: browser.texts("#jobs td:first-child a") == list(jobs))
    visit(browser, fleet, "fleet?since=7d", "#worst-users", "user-2")
    browser.click("#worst-users a[href*=user-2]")
    lists("kernel-1")
    browser.choose("#outcome", "any")
    browser.find("#user").send_keys(Keys.ENTER)
    lists("fine-1", "kernel-1")
    assert browser.driver.current_url.endswith("?user=user-2&since=7d")
    browser.find("#user").clear()
    browser.find("#node").send_keys("node-1", Keys.ENTER)
    lists("card-3", "card-4", "card-5", "card-6")
    assert browser.texts("#jobs .badge")[-1] == "marked wrong"
    shoot(browser, "jobs")

    visit(browser, fleet, "jobs?uid=0", ".refusal", "uid")
    assert all("status of 400" in error for error in browser.close_page())


def test_without_act_the_decision_is_would_have(browser, fleet):
    visit(browser, fleet, "actions", "#actions", "would have")
    assert browser.shows("#actions", ODD_NODE) and browser.shows("#breaker", "not tripped") and not browser.all("img")


def test_the_views_have_no_english_label_in_chinese(browser, fleet):
    browser.use_languages("zh-CN")
    for number, (path, selector, words) in enumerate([
        ("fleet", "#figures", "估算"), ("node/node-1", "#failures", "反复故障"), ("actions", "#actions", "仅记录"),
        ("device/node-3/0", "#state", "维护中"), ("job/card-6", "#wrong", "误判"),
    ]):
        visit(browser, fleet, path, selector, words)
        assert [label for label in english_labels(browser) if not label.startswith(getpass.getuser())] == []
        browser.screenshot(f"page-chinese-fleet-{number}")


def test_with_a_token_the_banner_shows_and_the_record_downloads(browser, tmp_path):
    with Cluster(tmp_path / "cluster", "--act", "slurm", "--scontrol", shutil.which("false"), secure=True) as cluster:
        first, second = (Peer(cluster, name, cluster.fdctl("enroll", name).stdout.strip()) for name in ("n-1", "n-2"))
        first.send(*rank_starts("job-1", 0, 1), ecc_alarm(0), rank_exits("job-1", 0, signal=9))
        browser.open(f"{cluster.server}/#/fleet")
        browser.find("#token").send_keys((cluster.trust_dir / "read.token").read_text().strip(), Keys.ENTER)
        wait_for(lambda: cluster.json("fleet")["failures"], "the failure")
        browser.click(".tabs a[href$='7d']")
        browser.wait_for_text("#worst-devices", "n-1 device-0")
        record = json.loads(browser.download("#download-json", tmp_path / "json").read_text())
        assert (record["failures"], record["worst_devices"][0]["name"]) == (1, "n-1 device-0")
        sheet = browser.download("#download-csv", tmp_path / "csv")
        assert sheet.name == f"faultd-fleet-{record['from'][:10]}-{record['until'][:10]}.csv"
        assert ",n-1 device-0," in sheet.read_text().replace('"', "")

        wait_for(lambda: [each["outcome"] for each in cluster.json("actions")] == ["failing"], "scontrol to fail")
        second.send(ecc_alarm(0))
        wait_for(lambda: len(cluster.json("actions")) == 2, "the second decision")
        browser.click(".home")
        browser.wait_for_text("#acting", "The breaker has tripped")
        assert browser.shows("#acting", "1 action is failing") and browser.shows("#acting", "scontrol failed")
        shoot(browser, "breaker")
        browser.click("#acting > a")
        browser.wait_for_text("#actions", "held")
        shoot(browser, "actions")
