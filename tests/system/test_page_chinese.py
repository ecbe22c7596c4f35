"""The aggregator's page and the saved report, in a browser that asks for Chinese."""
import re
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from tests.cluster import PROGRAMS, Cluster
from tests.faults import crash_job, pauses, port_changes
from tests.sim.live import simulate
from tests.wire import Peer, event, now_us, rank_exits, rank_starts

HOSTILE = "<img src=x onerror=alert(1)></script>%s%2$s$&"
MINUTE_US = 60_000_000
LATIN_IN_CHINESE = {"Agent", "CPU", "CSV", "ID", "JSON", "NPU", "PFC", "PID", "Rank", "UTC", "faultd"}

# Opens every fold, and gives what can be seen or heard, and the data that the view was drawn from.
READ_PAGE = """
    const main = pageRoot();
    for (let closed; (closed = main.querySelector("details:not([open])"));) {
        closed.open = true;
        closed.dispatchEvent(new Event("toggle"));
    }
    const shown = [document.title];
    for (const element of main.querySelectorAll(":not(code)")) {
        shown.push(...[...element.childNodes].filter(node => node instanceof Text).map(node => node.data));
        shown.push(...["title", "aria-label", "placeholder"].map(name => element.getAttribute(name) || ""));
    }
    const urls = new Set(performance.getEntriesByType("resource").map(each => each.name));
    const answers = [...urls].filter(url => url.includes("/api/")).map(async url => (await fetch(url)).json());
    return [shown, [SAVED_REPORTS, localized(await Promise.all(answers))]];
"""


@pytest.fixture
def browser(browser):
    browser.use_languages("zh-CN,en")
    return browser


def texts_of(data):
    """The strings of a document, and the names under `version_info`."""
    if isinstance(data, dict):
        data = [*data.values(), *data.get("version_info", ())]
    if isinstance(data, list):
        return {text for each in data for text in texts_of(each)}
    return {data} if isinstance(data, str) else set()


def pieces_of(texts):
    """Cut where the page cuts them: at commands, and at the steps of a chain."""
    return {piece.strip() for text in texts for piece in re.split(r"[`()→]|->", text)}


def english_labels(browser):
    """What the page itself says in English. Text from the data is not its own, except for fixed words."""
    browser.wait(lambda: not browser.all(".loading"))
    shown, data = browser.evaluate(READ_PAGE)
    quoted = [piece for piece in pieces_of(texts_of(data)) if not re.fullmatch(r"[a-z-]*", piece)]
    quoted.sort(key=len, reverse=True)
    from_data = re.compile("(?<![A-Za-z])(?:%s)(?![A-Za-z])" % "|".join([*map(re.escape, quoted), r"device-\d+"]))
    return sorted(piece for piece in pieces_of(shown)
                  if set(re.findall(r"[A-Za-z]+", from_data.sub(" ", piece))) - LATIN_IN_CHINESE)


def save_report(tmp_path, scenario):
    logs, page = simulate(tmp_path / "logs", scenario), tmp_path / "page.html"
    subprocess.run([PROGRAMS / "fdctl", "diag", "-i", logs, "--html", page], check=True, timeout=600)
    return page


@pytest.mark.parametrize("scenario", ["chip-failure", "port-down", "deadlock", "server-loses-power", "clean-end"])
def test_a_saved_report_has_no_english_label(browser, tmp_path, scenario):
    browser.open(save_report(tmp_path, scenario))
    assert browser.text("h1") == "已收集的日志"
    assert english_labels(browser) == []
    for box in browser.all(".box"):
        box.send_keys(Keys.ENTER)
        assert english_labels(browser) == []
    browser.screenshot(f"page-chinese-{scenario}")


def test_one_saved_file_follows_each_readers_languages(browser, tmp_path):
    page = save_report(tmp_path, "chip-failure")
    for languages, tag, label in (("zh-TW", "zh-CN", "根因设备"), ("de,zh,en", "zh-CN", "根因设备"),
                                  ("en-GB,zh-CN", "en", "Culprit"), ("de", "en", "Culprit")):
        browser.use_languages(languages)
        browser.open(page)
        assert (browser.find("html").get_attribute("lang"), browser.text("#verdict dt")) == (tag, label)
    assert {"Culprit", "confirmed", "Timeline"} <= set(english_labels(browser))


def test_no_live_view_has_an_english_label(browser, cluster):
    peer = crash_job(cluster, "again-1", "node-1")
    peer.send(rank_exits("again-1", 0, signal=15))
    cluster.final_report("again-1")
    peer.send(*rank_starts("again-1", 0, 2, process="q0"), *rank_starts("again-1", 1, 2, process="q1"))
    start_us, congested = now_us() - 90 * MINUTE_US, Peer(cluster, "node-2")
    for rank, sender in ((3, congested), (8, Peer(cluster, "node-3"))):
        sender.send(event(job="slow-1", process="p", device=rank % 8, time_us=start_us, start={"uid": 1000}),
                    rank_starts("slow-1", rank, 16, process="p")[1])
    congested.send(*(pauses(3, 0.04 if minute > 60 else 0.002, start_us + minute * MINUTE_US)
                     for minute in range(1, 90)))
    congested.send(*(event(device=3, port={"up": up}, time_us=start_us + seconds * 10 ** 6)
                     for up, seconds in ((False, 600), (True, 612))))
    port_changes(congested, 5, up=False)

    for number, (path, selector, words) in enumerate([
        ("", "#running", "第 1 次运行失败"),
        ("search?q=node-1", "#nodes", "1 个节点"),
        ("jobs", "h1", "作业"),
        ("fleet", "#by-blame", "按责任归属"),
        ("actions", "#breaker", "未熔断"),
        ("job/again-1?attempt=1", "#attempts", "第 1 次运行（当前显示）"),
        ("job/slow-1", "#slow", "下划线：变慢的时段"),
        ("device/node-2/3", "#links", "12 秒"),
        ("node/node-2", "#devices", "断开"),
        ("job/0", ".refusal", "没有可显示的内容"),
        ("0", ".refusal", "页面不存在"),
    ]):
        browser.open("about:blank")
        browser.open(f"{cluster.server}/#/{path}")
        browser.wait_for_text(selector, words)
        browser.wait(lambda: not english_labels(browser))
        browser.screenshot(f"page-chinese-live-{number}")


def test_empty_and_then_unreachable(browser, cluster):
    browser.open(cluster.server)
    browser.wait_for_text("#nodes", "还没有 Agent 上报")
    assert english_labels(browser) == [] and browser.driver.title == "没有未恢复的告警事件 · faultd"
    cluster.aggregator.stop()
    browser.wait_for_text("#connection", "无法连接汇聚服务")
    assert re.findall("[a-z][a-z -]+", browser.text("#connection")) == ["systemctl status fd-aggregator "]
    cluster.start_aggregator()


def test_the_read_token_is_asked_for(browser, tmp_path):
    with Cluster(tmp_path, secure=True) as cluster:
        browser.open(cluster.server)
        browser.find("#token").send_keys("wrong", Keys.ENTER)
        browser.wait_for_text("#view", "令牌被拒绝")
        assert english_labels(browser) == []


def test_twins_replace_sentences_and_not_nodes(browser, cluster):
    browser.open(cluster.server)
    places = {"n": [{"count": 1}], "n_zh": [{"count": 2}]}
    data = browser.driver.execute_script("return localized(arguments[0])", [
        {"summary": "a", "summary_zh": "甲", "notes": ["b"], "notes_zh": ["乙"], "advice": "c"},
        {"cause_en": "d", "cause_zh": "丁", "event_attr": places},
    ])
    assert (data[0]["summary"], data[0]["notes"], data[0]["advice"]) == ("甲", ["乙"], "c")
    assert (data[1]["cause_en"], data[1]["event_attr"]) == ("丁", places)


def test_markup_and_placeholders_stay_text(browser, cluster, tmp_path):
    job, node, line = f"job{HOSTILE}", f"node{HOSTILE}", f"line {HOSTILE}"
    Peer(cluster, node).send(*rank_starts(job, 0, 2), *rank_starts(job, 1, 2),
                             event(job=job, process="p1", text=line, fault={"code": "AISW_CANN_Runtime_055"}),
                             rank_exits(job, 1, signal=6))
    browser.open(cluster.server)
    browser.wait_for_text("#incidents", f"作业 {job}")
    assert browser.find(".grid .cell.faulty, .grid .cell.suspected").get_attribute("title").startswith(
        f"{node} device-1：")
    assert not browser.all("img")
    browser.find("#search").send_keys(HOSTILE, Keys.ENTER)
    browser.wait_for_text("h1", f"搜索“{HOSTILE}”")
    browser.wait_for_text("#jobs", job)
    assert not browser.all("img")

    cluster.fdctl("report", job, "--html", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.text("h1") == job and line in browser.text("#faults") and not browser.all("img")
    assert "故障事件" in browser.text("#faults")
