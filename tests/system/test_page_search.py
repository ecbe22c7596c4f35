"""Search finds the words that rows show."""
import pytest
from selenium.webdriver.common.keys import Keys

from tests.system.pages import await_all_parts, run_attempt, visit
from tests.wire import Peer

JOBS, NODES, CULPRITS = "#jobs td:first-child a", ".tile > a", ".incident dd a"
ALL_CULPRITS = ["node-a device-1", "node-a device-2", "node-c device-3", "node-d device-5"]


def search(browser, text):
    field = browser.find("#search")
    field.clear()
    field.send_keys(text, Keys.ENTER)
    browser.wait_for_text("h1", text)
    await_all_parts(browser)


@pytest.mark.parametrize("language, drain, healthy, failed, out, sentence", [
    ("en", "Drain the node", "HEALTHY", "Attempt 1 failed", "out of service", "ended cleanly"),
    ("zh", "隔离节点", "正常", "第 1 次运行失败", "已停用", "正常结束"),
], ids=["en", "zh"])
def test_the_words_of_incidents_jobs_and_nodes_are_found(browser, troubled, language, drain, healthy, failed, out,
                                                         sentence):
    browser.use_languages(language)
    visit(browser, troubled, "", "#nodes", "node-a")
    for text, culprits, jobs, nodes in [(healthy, [], ["again", "fine"], []), (failed, [], ["again", "twice"], []),
                                        (out, [], [], ["node-d"]), (sentence, [], ["fine"], []),
                                        (drain, ALL_CULPRITS, ["twice"], [])]:
        search(browser, text)
        assert [sorted(browser.texts(each)) for each in (CULPRITS, JOBS, NODES)] == [culprits, jobs, nodes], text

    browser.driver.refresh()
    browser.wait_for_text("#jobs", "twice")
    assert browser.find("#search").get_attribute("value") == drain
    browser.click(".home")
    browser.wait(lambda: browser.find("#search").get_attribute("value") == "")


def test_an_old_job_is_found_by_its_action_and_older_results_follow(browser, cluster):
    peer = Peer(cluster)
    run_attempt(peer, "oldest", 100, culprit=1)
    cluster.fdctl("job", "end", "oldest")
    for number in range(205):
        run_attempt(peer, f"later-{number}", 50)
    browser.use_languages("zh")
    visit(browser, cluster, "search?q=隔离节点", "#jobs", "oldest")
    assert browser.texts(JOBS) == ["oldest"]

    search(browser, "later-1")
    assert browser.texts(JOBS) == [f"later-{number}" for number in range(199, 179, -1)]
    browser.click("#jobs .more")
    browser.wait(lambda: len(browser.texts(JOBS)) == 91)
    assert browser.texts(JOBS)[0] == "later-179" and not browser.all("#jobs .more")
