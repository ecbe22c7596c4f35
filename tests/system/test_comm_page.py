"""The page of fdctl comm --html, in a browser. Screenshots go to build/screenshots."""
import json
import re
import sqlite3
from contextlib import closing

import pytest
from selenium.webdriver.common.keys import Keys

from tests.browser.window import PHONE_WIDTH
from tests.profiles import Job, declare_two_stages

# The pixels of the map that have the colour of the rings around the verdict's links.
RING_PIXELS = """
    const map = document.getElementById("heat-map"), pen = document.createElement("canvas").getContext("2d");
    pen.fillStyle = getComputedStyle(map).getPropertyValue("--bad");
    pen.fillRect(0, 0, 1, 1);
    const pixels = (from, width, height) => new Uint32Array(from.getImageData(0, 0, width, height).data.buffer);
    const [ring] = pixels(pen, 1, 1);
    return pixels(map.getContext("2d"), map.width, map.height).filter(pixel => pixel === ring).length;
"""


@pytest.fixture(scope="module")
def written():
    """The pages and their verdicts, by what they were made from."""
    return {}


@pytest.fixture
def show(browser, fdctl, written, tmp_path):
    """Opens the page on a job's profiles, and returns the verdict's findings. `change` may alter the profiles."""
    def run(job, *flags, scheme="light", change=None, **how):
        key, page = repr((job, flags, change, how)), tmp_path / "page.html"
        if key not in written:
            folder = job.write(tmp_path / "in", **how)
            if change:
                change(folder)
            written[key] = page, json.loads(fdctl("comm", "-d", folder, "--json", "--html", page, *flags).stdout)
        page, result = written[key]
        browser.open(page, scheme)
        return result["findings"]
    yield run
    assert browser.errors() == []


def column(browser, table, number):
    return browser.texts(f"#{table} td:nth-child({number})")


def named(browser, table):
    return browser.texts(f"#{table} .named td:first-child")


def chosen(browser, *pickers):
    return [browser.texts(f"#{picker} option:checked")[0] for picker in pickers]


def assert_in_the_map(browser, *links):
    assert named(browser, "links") == list(links) and browser.text("#reading").startswith(f"{links[0]}: ")
    assert browser.evaluate(RING_PIXELS) > 100 and not browser.all("#undrawn")


def advice_of_every_view(browser):
    """On each step and each operator, and on the bandwidths of each of their ranks."""
    return " ".join(browser.evaluate("""
        const views = STEPS.flatMap(step => [step.total, ...step.operators]);
        return views.flatMap(view => [view.time_advice, ...view.link_advice,
                                      ...rowsOf([view]).flatMap(row => row.flows.map(flow => flow.advice))]);
    """))


def test_from_the_verdict_to_a_rank_to_an_operators_links(browser, show):
    job = Job(slow_device=(6,), link_speeds={1: 0.3}, steps=2)
    show(job)
    assert "Rank 6 (npu-host-1 device 2) is device-bound" in browser.text("#verdict")
    browser.choose("#step", "step1")
    browser.choose("#critical", "On")
    assert len(browser.all("#operator option")) == 1 + 5
    browser.screenshot("comm-critical-path")

    browser.choose("#critical", "Off")
    browser.choose("#step", "step2")
    assert len(browser.all("#bars .pick")) == 8 and not browser.find("#critical-rank").is_enabled()
    assert "suspect its links" in browser.text("#durations .advice")
    assert "slowest link is 1 -> 2" in browser.text("#matrix .advice")
    browser.all("#bars .pick")[3].click()
    assert sorted(column(browser, "flows", 3)) == ["HCCS", "RDMA", "SDMA"]
    assert "37.748736" in column(browser, "packets", 2)
    browser.screenshot("comm-rank")

    link = browser.find("#operators tr:not(.named) td button")
    layer = next(layer for layer in job.history[1] if layer.name == link.text)
    link.click()
    assert (column(browser, "links", 1)[0], column(browser, "links", 3)[0]) == ("1 → 2", f"{layer.bytes / 1e6:.2f}")


def test_every_matrix_type_reads_with_the_keyboard_in_the_dark(browser, show):
    show(Job(ranks=16, per_host=8, link_speeds={1: 0.3}), scheme="dark")
    pictures = set()
    for name in [option.text for option in browser.all("#measure option")]:
        browser.choose("#measure", name)
        pictures.add(browser.driver.execute_script("return document.getElementById('heat-map').toDataURL()"))
    assert len(pictures) == 6
    browser.choose("#measure", "Bandwidth(GB/s)")
    browser.find("#heat-map").send_keys(Keys.ARROW_LEFT * 2)
    assert browser.text("#reading").startswith("0 → 1: Bandwidth(GB/s) 2")
    browser.screenshot("comm-dark")


def test_1024_ranks_stay_usable(browser, show):
    show(Job(ranks=1024, per_host=8, layers=10, slow_host=(777,), link_speeds={300: 0.3}))
    assert len(browser.all("#bars .pick")) == 1024 and chosen(browser, "zoom") == ["288 to 319"]
    assert named(browser, "ranks") == ["300", "777"]
    assert_in_the_map(browser, "300 → 301")
    assert "Page 1 of 3" in browser.text("#links")
    browser.screenshot("comm-1024-ranks-zoomed")
    browser.choose("#zoom", "All")
    assert_in_the_map(browser, "300 → 301")
    browser.find("#ranks-sort-2").click()
    assert column(browser, "ranks", 1)[0] == "777" and "Page 1 of 64" in browser.text("#ranks")
    browser.screenshot("comm-1024-ranks")


def test_markup_in_a_name_stays_text(browser, show):
    name = "</script><img src=x onerror=alert(1)><!--"
    show(Job(slow_host=(1,), host_name=name))
    assert name in browser.text("#verdict") and name in browser.text("#ranks") and not browser.all("img")


def test_level_0_says_what_is_missing(browser, show):
    show(Job(), exports=["level0_db"])
    assert "Undetermined" in browser.text("#verdict") and "Level1" in browser.text("#matrix")


def test_a_capture_without_kernels_has_no_critical_path(browser, show):
    show(Job(), exports=["summary_text"])
    assert len(browser.all("#bars .pick")) == 8
    browser.choose("#critical", "On")
    assert "kernel_details.csv" in browser.text("p.card")


def test_the_page_follows_a_chinese_browser(browser, show):
    browser.use_languages("zh-CN,en")
    show(Job(slow_device=(6,), link_speeds={1: 0.3}, steps=2))
    browser.choose("#step", "全部 Step")
    browser.all("#bars .pick")[3].click()
    assert browser.driver.title == "通信分析" and "瓶颈在设备侧" in browser.text("#verdict")
    assert "带宽利用充分" in browser.text("#flows") and "最慢的链路是 1 -> 2" in browser.text("#matrix .advice")
    assert not re.search(r"[A-Za-z][a-z]+ [a-z]+ [a-z]+", browser.find("main").get_attribute("textContent"))
    browser.screenshot("comm-chinese")


@pytest.mark.parametrize("job, flags, how", [
    (Job(slow_host=(0,)), (), {}),
    (Job(slow_host=(0,)), ("--rank_id", 0), {}),
    (Job(slow_device=(5,), steps=8), ("--rank_id", 2), {}),
    (Job(slow_host=(6,), steps=3), ("--step_id", 2), {}),
    (Job(slow_host=(50,), ranks=72, per_host=8, steps=2), (), {}),
    (Job(slow_device=(1,), ranks=2), (), {"exports": ["summary_text"]}),
    (Job(slow_device=(2,)), (), {"exports": ["level0_db"]}),
    (Job(slow_host=(3,), steps=2), (), {"layout": "msprof"}),
], ids=["host", "own-path", "another-path", "one-step", "72-ranks", "text", "level-0", "msprof"])
def test_it_opens_on_the_slow_rank_in_the_operator_that_it_is_latest_to(browser, show, job, flags, how):
    finding, = show(job, *flags, **how)
    rank, = map(str, job.slow_host + job.slow_device)
    step, operator, path = chosen(browser, "step", "operator", "critical-rank")
    assert (step, operator.split()[0]) == (finding["step"], finding["operator"])
    assert path == (str(flags[1]) if "--rank_id" in flags else rank)
    assert named(browser, "ranks") == [rank] and named(browser, "operators") == [finding["operator"]]
    elapse = dict(zip(column(browser, "ranks", 1), map(float, column(browser, "ranks", 3))))
    assert min(elapse, key=elapse.get) == rank
    assert len(browser.all("#bars .named")) == 1 and rank in browser.texts("#bars g text")
    assert re.search(f"Rank {rank} waits least .* arrives last|Level1", browser.text("#durations .advice"))
    assert set(re.findall(r"Rank (\d+) waits least \S+ so it", advice_of_every_view(browser))) <= {rank}
    assert "No slow rank" not in advice_of_every_view(browser)
    assert browser.evaluate("return scrollY") == 0


@pytest.mark.parametrize("job, how, link, zoom", [
    (Job(link_speeds={3: 0.3}), {"exports": ["summary_text", "timeline_text"]}, "3 → 4", []),
    (Job(link_speeds={1: 0.7}, steps=24), {}, "1 → 2", []),
    (Job(link_speeds={42: 0.3}, ranks=72, per_host=8), {}, "42 → 43", ["32 to 63"]),
    (Job(link_speeds={2: 0.3}, ranks=4), {"layout": "msprof", "only": [0, 1, 2]}, "2 → 3 *", []),
], ids=["text", "24-steps", "72-ranks", "uncaptured-end"])
def test_it_opens_on_the_slow_link_with_the_verdicts_bandwidth(browser, show, job, how, link, zoom):
    first = show(job, **how)[0]["links"][0]
    assert link in named(browser, "links") and browser.texts("#zoom option:checked") == zoom
    assert browser.text("#reading").startswith(
        f"{first['src']} → {first['dst']}{' *' * ('within_group' in first)}: Bandwidth(GB/s) {first['gb_per_s']:.2f}")
    assert browser.evaluate(RING_PIXELS) > 100 and browser.all("#matrix + #durations")
    assert "see the verdict" in browser.text("#flows") and "arrives last" not in advice_of_every_view(browser)
    assert not re.search(f"{first['type']}: .*well used", browser.text("#matrix .advice"))


def test_slow_links_of_two_blocks_are_both_in_the_map(browser, show):
    show(Job(link_speeds={2: 0.2, 66: 0.3}, ranks=72, per_host=8))
    assert chosen(browser, "zoom") == ["All"]
    assert_in_the_map(browser, "2 → 3", "66 → 67")
    browser.all(".finding button")[1].click()
    assert chosen(browser, "zoom") == ["64 to 71"] and "not in this map: 1" in browser.text("#undrawn")


def test_it_opens_on_the_step_and_the_operator_of_a_retransmission(browser, show):
    job = Job(stall=(3, 17), steps=3)
    show(job)
    assert chosen(browser, "step", "operator") == ["step3", f"{job.history[3][17].name} (default_group)"]
    assert_in_the_map(browser, "3 → 4")
    assert float(column(browser, "links", 7)[0]) > 4200


def test_every_finding_is_in_the_first_view_and_leads_to_its_own(browser, show):
    findings = show(Job(stall=(3, 17), slow_host=(6,), link_speeds={1: 0.3}, steps=3))
    browser.screenshot("comm-findings")
    assert {"1", "6"} <= set(named(browser, "ranks")) and not browser.all("#undrawn")
    assert len(named(browser, "links")) == sum(len(finding["links"]) for finding in findings) > 1
    for finding, button in zip(findings, browser.all(".finding button"), strict=True):
        button.click()
        step, operator = chosen(browser, "step", "operator")
        assert step == finding.get("step", "All steps") and operator.startswith(finding.get("operator", "All"))
        assert f"Rank {(finding['ranks'] + finding['related_ranks'])[0]}: bandwidth" in browser.text("#rank-details")
        for link in finding["links"][:1]:
            assert browser.text("#reading").startswith(f"{link['src']} → {link['dst']}:")


def test_the_verdicts_operator_is_listed_though_most_are_not(browser, show):
    # Rank 3 is late only to the small operators. The large ones take longer even so, and would fill the page.
    job = Job(ranks=64, per_host=64, layers=1100, sizes=[mb << 20 for mb in (400, 1, 400, 400, 1)], slow_host=(3,))
    finding = next(each for each in show(job, exports=["summary_db"]) if each["kind"] == "slow_rank")
    assert "of these 1100 operators" in browser.text("#analysis")
    assert chosen(browser, "operator")[0].startswith(finding["operator"])


def test_it_opens_on_the_operator_that_waits_for_an_uncaptured_rank(browser, show):
    finding = show(Job(slow_host=(3,), steps=4), only=[0, 1])[0]
    step, operator = chosen(browser, "step", "operator")
    assert (step, operator.split()[0]) == (finding["step"], finding["operator"])
    assert not named(browser, "ranks") and "arrives last" not in advice_of_every_view(browser)


def wait_for_position_3(folder):
    for path in folder.glob("*/msprof_*.db"):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE COMMUNICATION_TASK_INFO SET dstRank = 3 WHERE size = 0")


def test_an_awaited_rank_that_is_known_by_its_position_is_in_the_map(browser, show):
    finding = show(Job(slow_host=(3,), ranks=4), layout="msprof", only=[0, 1, 2], change=wait_for_position_3)[0]
    assert finding["group_rank"] == 3 and chosen(browser, "numbering") == [f"Positions in group {finding['group']}"]
    browser.find("#heat-map").send_keys(Keys.ARROW_RIGHT)
    assert browser.text("#reading").startswith("2 → 3 *:")
    browser.choose("#numbering", "Global ranks")
    browser.find("#heat-map").send_keys(Keys.ARROW_RIGHT * 2)
    assert browser.text("#reading").startswith("0 → 1:")


def test_the_ranks_of_a_heavier_stage_are_marked(browser, show):
    assert show(Job(slow_device=(4, 5, 6, 7)), change=declare_two_stages)[0]["kind"] == "uneven_stages"
    assert named(browser, "ranks") == ["4", "5", "6", "7"]


@pytest.mark.parametrize("kind, job", [
    ("low_bandwidth", Job(ranks=4, link_speeds=dict.fromkeys(range(4), 0.2))),
    ("small_packets", Job(ranks=4, sizes=(4 << 20, 400 << 20), small_speed=0.1)),
    ("contention", Job(ranks=4, overlap=True)),
])
def test_traffic_that_the_verdict_calls_slow_is_not_called_well_used(browser, show, kind, job):
    finding, = show(job)
    assert finding["kind"] == kind and named(browser, "ranks") == list(map(str, finding["related_ranks"]))
    assert "see the verdict" in browser.text("#matrix .advice") and "well used" not in advice_of_every_view(browser)


def test_under_a_healthy_verdict_no_advice_blames_a_rank_or_a_link(browser, show):
    assert show(Job(steps=2), "--bandwidth", "HCCS=40,RDMA=40", "--rank_id", 5) == []
    assert chosen(browser, "critical", "critical-rank") == ["On", "5"] and not browser.all(".named")
    advice = advice_of_every_view(browser)
    assert "the verdict finds no fault" in advice and not re.search("suspect|arrives last|: check", advice)


def test_on_a_phone_rows_keep_to_one_line_and_the_scales_stay_legible(browser, show):
    show(Job(slow_host=(50,), link_speeds={42: 0.3}, ranks=72, per_host=8, steps=2))
    browser.click("#verdict > details:last-of-type summary")
    assert browser.overflow_on_a_phone("comm-phone") <= 0
    browser.use_width(PHONE_WIDTH)
    browser.wait(lambda: browser.evaluate("return document.getElementById('heat-map').width") < 2 * PHONE_WIDTH)
    rows, labels, (drawn, shown) = browser.evaluate("""
        const heights = selector => [...document.querySelectorAll(selector)].map(e => e.getBoundingClientRect().height);
        const map = document.getElementById("heat-map");
        return [heights(".scroll tbody tr"), heights("#bars text"), [map.width / MAP.sharpness, map.clientWidth]];
    """)
    assert all(browser.all(f"#{table} td") for table in ("ranks", "flows", "packets", "operators", "links"))
    assert max(rows) < 40 and min(labels) >= 11 and abs(drawn - shown) < 2
    assert {"Time(ms)", "0", "Ratio", "1.00"} <= set(browser.texts("#bars > text"))
    assert re.match(r"Bandwidth\(GB/s\)\s*0\.00", browser.text("#matrix .legend"))
