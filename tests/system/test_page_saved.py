"""What a saved report holds, and what it says of itself."""
import json
import re
from datetime import datetime, timezone

import pytest

from tests.faults import port_outage_after_clean_end
from tests.sim.live import simulate
from tests.system.pages import visit

FIRST_FAULT = "#faults details[open]"


@pytest.fixture(scope="module")
def hang(troubled, tmp_path_factory):
    """The logs of a hang of 16 ranks, which the aggregator has as the job "hang"."""
    logs = simulate(tmp_path_factory.mktemp("hang"), "host-hang", "--servers", 2)
    for server in sorted(logs.glob("worker-*")):
        troubled.replay(server.name, server, "hang")
    troubled.final_report("hang")
    return logs


def all_key_logs(browser):
    browser.find(FIRST_FAULT)
    while browser.all(f"{FIRST_FAULT} .more"):
        browser.click(f"{FIRST_FAULT} .more")
    return browser.texts(f"{FIRST_FAULT} .log pre")


def test_a_saved_report_has_every_key_log_of_the_live_page(browser, troubled, hang, fdctl, tmp_path):
    visit(browser, troubled, "job/hang", "#faults", "15 places")
    live = all_key_logs(browser)
    assert len(live) == 15
    troubled.fdctl("report", "hang", "--html", tmp_path / "report.html")
    fdctl("diag", "-i", hang, "--html", tmp_path / "diag.html")
    for name in ("report.html", "diag.html"):
        browser.open(tmp_path / name)
        assert all_key_logs(browser) == live and not browser.shows("#faults", "For all")


def test_past_its_limit_a_file_says_how_many_key_logs_it_has_and_where_all_are(browser, fdctl, tmp_path):
    logs = simulate(tmp_path / "logs", "host-hang", "--servers", 33)
    printed = json.loads(fdctl("diag", "-i", logs, "--html", tmp_path / "page.html", "--json").stdout)
    assert len(printed["Knowledge_Graph"]["fault"][0]["event_attr"]) == 263
    browser.open(tmp_path / "page.html")
    assert len(all_key_logs(browser)) == 256
    assert browser.shows(FIRST_FAULT, "This file has the key logs of 256 of the 263 places. For all, give --json")


def test_a_running_jobs_file_speaks_of_the_time_of_saving(browser, troubled, tmp_path):
    before = datetime.now(timezone.utc).replace(microsecond=0)
    troubled.fdctl("report", "again", "--html", tmp_path / "page.html")
    after = datetime.now(timezone.utc)
    browser.open(tmp_path / "page.html")
    saved = re.search("saved at (.*?) UTC · the job was running then", browser.text())[1]
    assert before <= datetime.fromisoformat(f"{saved}+00:00") <= after
    assert re.fullmatch(r"\d min \d+ s when saved", browser.texts("#attempts td:last-child")[0])
    assert "still runs" not in browser.text() and not browser.all("time")


def test_a_port_that_went_down_after_a_clean_end_is_not_said_to_be_of_the_job(browser, cluster, tmp_path):
    port_outage_after_clean_end(cluster, "clean", after_s=3)
    cluster.fdctl("report", "clean", "--html", tmp_path / "page.html")
    for page in (f"{cluster.server}/#/job/clean", tmp_path / "page.html"):
        browser.open(page)
        browser.wait_for_text("#faults", "RoCE port down, first seen 3 s after the job ended")
        assert browser.shows("#faults", "link went down and") and "during the job" not in browser.text()
