"""A device has one state, whichever view shows it."""
import re

from tests.system.pages import visit


def test_the_grid_and_the_views_of_a_device_and_its_node_agree(browser, troubled):
    for node, device, state, tone in [("node-a", 1, "suspected", "warn"), ("node-c", 0, "busy", "good"),
                                      ("node-d", 5, "out of service", "bad"), ("node-e", 0, "in maintenance", "paused"),
                                      ("node-f", 0, "not heard from", "unknown")]:
        visit(browser, troubled, "", "#nodes", node)
        browser.click(f".cell[title='{node} device-{device}: {state}']")
        browser.find("#state .badge")
        assert browser.texts("#state .badge")[0] == browser.texts(f"#state .badge.{tone}")[0] == state
        browser.click("#state a[href*='node/']")
        browser.wait_for_text("#devices", f"device-{device}")
        assert dict(zip(*(browser.texts(f"#devices td:nth-child({n})") for n in (1, 2))))[f"device-{device}"] == state
    assert re.search(r"silent for \d+ s", " ".join(browser.texts("#state dd")))
    assert not browser.shows("#state", "just now")
