"""A job with several attempts: links lead to the one that is meant, and each has its own length."""
import re

import pytest

from tests.system.pages import shoot, visit


def follow(browser, selector):
    """Returns the culprit of the verdict at which a link arrives."""
    browser.click(selector)
    browser.find("#verdict .culprits")
    return browser.texts("#verdict .culprits")[0]


@pytest.mark.parametrize("link", ["#blames td:first-child a", "#failures a", ".incident p a", ".incident h3 a"])
def test_a_devices_links_lead_to_the_attempt_that_blamed_it(browser, troubled, link):
    visit(browser, troubled, "device/node-a/1", "#blames", "Attempt 1 of 2")
    assert browser.shows("#blames", "device-1") and not browser.shows("#blames", "device-2")
    assert follow(browser, link) == "node-a device-1"


def test_a_nodes_row_is_about_the_attempts_that_blamed_it(browser, troubled):
    visit(browser, troubled, "node/node-c", "#blames", "Attempt 1 of 2")
    assert browser.texts("#blames .badge") == ["confirmed"] and not browser.shows("#blames", "No fault so far")
    assert follow(browser, "#blames td:first-child a") == "node-c device-3"

    visit(browser, troubled, "node/node-a", "#blames", "Attempt 1 failed")
    shoot(browser, "blamed-twice")
    assert follow(browser, "#blames td:first-child a") == "node-a device-2"


def test_an_alerts_link_leads_to_its_attempt(browser, troubled):
    alert, = (each for each in troubled.json("alerts") if each["devices"] == ["node-a device-1"])
    browser.open(alert["url"])
    browser.wait_for_text("#verdict .culprits", "node-a device-1")


@pytest.mark.parametrize("path", ["job/again", "job/again?attempt=1"])
def test_a_running_attempt_shows_its_time_so_far(browser, troubled, path):
    def seconds():
        running, ended = browser.texts("#attempts td:last-child")
        assert ended == "20 s"
        minutes, rest = re.fullmatch(r"(\d+) min (\d+) s so far", running).groups()
        return 60 * int(minutes) + int(rest)
    visit(browser, troubled, path, "#attempts", "so far")
    first = seconds()
    assert first >= 85
    browser.wait(lambda: seconds() > first)
