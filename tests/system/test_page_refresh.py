"""Neither a refresh nor a look at another view loses the reader's place."""
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from tests.browser.window import PHONE_WIDTH
from tests.cluster import wait_for
from tests.faults import crash_job, ecc_alarm, start_job
from tests.system.pages import change_view, open_hurried, visit
from tests.wire import Peer, event

# From the second letter of the first element to the end of the second, backwards.
SELECT = """
    const [first, last] = [...arguments].map(selector => document.querySelector(selector));
    const text = document.createTreeWalker(first, NodeFilter.SHOW_TEXT).nextNode();
    getSelection().setBaseAndExtent(last, last.childNodes.length, text, 1);
    first.classList.add("before-refresh");
"""


def selected(browser):
    return browser.evaluate("return getSelection().rangeCount ? String(getSelection().getRangeAt(0)) : ''")


def left_edge(browser, selector):
    return browser.evaluate(f"const {{ x, y }} = document.querySelector('{selector}').getBoundingClientRect(); "
                            "return [Math.ceil(x) + 1, Math.ceil(y) + 8]")


def test_selected_text_stays_selected_on_every_view(browser, cluster):
    peer, other = crash_job(cluster, "broken", "node-a"), Peer(cluster, "node-b")
    other.send(ecc_alarm(0))
    wait_for(lambda: len(cluster.json("alerts")) == 2, "the incidents")
    open_hurried(browser, cluster.server)
    job = "a[href='#/job/broken']"
    for path, first, last, change in [
        ("node/node-a", "#devices tr:nth-child(2) a", "#devices tr:nth-child(2) .badge", peer.send),
        ("device/node-a/1", "#state dt", "#links h2", peer.send),
        ("", f"#running {job}", f"#running {job}", lambda: start_job(cluster, "broken-too", "node-c")),
        ("jobs", f"#jobs {job}", f"#jobs {job}", lambda: start_job(cluster, "broken-also", "node-d")),
        ("search?q=broken", f"#jobs {job}", "#nodes h2", lambda: start_job(cluster, "broken-next", "node-f")),
        ("actions", "#actions td a", "#actions td .badge", lambda: Peer(cluster, "node-e").send(ecc_alarm(1))),
        ("job/broken", "#verdict h2", "#verdict .culprits",
         lambda: peer.send(event(job="broken", process="p0", fault={"code": "AISW_CANN_HCCL_027"}))),
    ]:
        change_view(browser, path)
        browser.find(last)
        browser.driver.execute_script(SELECT, first, last)
        before = selected(browser)
        change()
        browser.wait(lambda: not browser.all(".before-refresh"))
        assert before and selected(browser) == before, path


def test_a_selection_or_a_click_in_the_making_is_not_broken_off(browser, troubled):
    open_hurried(browser, troubled.server)
    change_view(browser, "node/node-b")
    drag = ActionBuilder(browser.driver, duration=0)
    # The button is held over several refreshes. Chromium's driver would let go of it between two commands.
    drag.pointer_action.move_to_location(*left_edge(browser, "#state h2")).pointer_down()
    drag.pointer_action.move_by(15, 0).pause(1).move_by(200, 0).pointer_up()
    drag.perform()
    assert selected(browser) == "Now"

    change_view(browser, "device/node-e/0")
    click = ActionBuilder(browser.driver, duration=0)
    click.pointer_action.move_to_location(*left_edge(browser, "#state a")).pointer_down().pause(1).pointer_up()
    click.perform()
    browser.wait(lambda: browser.texts("h1") == ["node-e"])


def test_back_returns_to_the_place_and_to_what_was_open(browser, troubled):
    def place():
        return browser.evaluate("return [scrollY, [...document.querySelectorAll('details')].map(each => each.open)]")
    browser.use_width(PHONE_WIDTH)
    visit(browser, troubled, "job/twice", "#faults", "line of device 2")
    at_first = place()
    assert at_first == [0, [False, True]]
    browser.click("#verdict summary")
    browser.click("#faults summary")
    browser.evaluate("scrollTo(0, 300)")
    left = place()
    assert left == [300, [True, False]]

    browser.click(".culprits a")
    browser.wait_for_text("#blames", "twice")
    assert place()[0] == 0
    browser.evaluate("scrollTo(0, 200)")
    browser.driver.back()
    browser.wait(lambda: place() == left)
    browser.driver.forward()
    browser.wait(lambda: place() == [200, []])

    browser.click("#blames a")
    browser.wait_for_text("#faults", "line of device 2")
    assert place() == at_first
