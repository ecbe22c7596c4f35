"""The page of fdctl comm --html, in a browser. Screenshots go to build/screenshots."""
import re

import pytest
from selenium.webdriver.common.keys import Keys

from tests.profiles import Job


@pytest.fixture
def show(browser, fdctl, tmp_path):
    def run(job, scheme="light", **how):
        fdctl("comm", "-d", job.write(tmp_path / "in", **how), "--html", tmp_path / "page.html")
        browser.open(tmp_path / "page.html", scheme)
    yield run
    assert browser.errors() == []


def column(browser, table, number):
    return [cell.text for cell in browser.all(f"#{table} td:nth-child({number})")]


def test_from_the_verdict_to_a_rank_to_an_operators_links(browser, show):
    job = Job(slow_device=(6,), link_speeds={1: 0.3}, steps=2)
    show(job)
    assert "Rank 6 (npu-host-1 device 2) is device-bound" in browser.text("#verdict")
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

    link = browser.find("#operators td button")
    layer = next(layer for layer in job.history[1] if layer.name == link.text)
    link.click()
    assert (column(browser, "links", 1)[0], column(browser, "links", 3)[0]) == ("1 → 2", f"{layer.bytes / 1e6:.2f}")


def test_every_matrix_type_reads_with_the_keyboard_in_the_dark(browser, show):
    show(Job(ranks=16, per_host=8, link_speeds={1: 0.3}), "dark")
    pictures = set()
    for name in [option.text for option in browser.all("#measure option")]:
        browser.choose("#measure", name)
        pictures.add(browser.driver.execute_script("return document.getElementById('heat-map').toDataURL()"))
    assert len(pictures) == 6
    browser.choose("#measure", "Bandwidth(GB/s)")
    browser.find("#heat-map").send_keys(Keys.ARROW_RIGHT * 2)
    assert browser.text("#reading").startswith("0 → 1: Bandwidth(GB/s) 2")
    browser.screenshot("comm-dark")


def test_1024_ranks_stay_usable(browser, show):
    show(Job(ranks=1024, per_host=8, layers=10, slow_host=(777,), link_speeds={300: 0.3}))
    browser.choose("#critical", "Off")
    assert len(browser.all("#bars .pick")) == 1024 and column(browser, "links", 1)[0] == "300 → 301"
    browser.find("#ranks-sort-2").click()
    assert column(browser, "ranks", 1)[0] == "777" and "Page 1 of 64" in browser.text("#ranks")
    browser.screenshot("comm-1024-ranks")
    browser.choose("#zoom", "288 to 319")
    assert "Page 1 of 3" in browser.text("#links")
    browser.screenshot("comm-1024-ranks-zoomed")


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
    try:
        show(Job(slow_device=(6,), link_speeds={1: 0.3}))
        browser.choose("#critical", "关")
        browser.all("#bars .pick")[3].click()
        assert browser.driver.title == "通信分析" and "瓶颈在设备侧" in browser.text("#verdict")
        advice = browser.text("#matrix .advice")
        assert "带宽利用充分" in browser.text("#flows") and "最慢的链路是 1 -> 2" in advice
        assert not re.search(r"[A-Za-z][a-z]+ [a-z]+ [a-z]+", browser.find("main").get_attribute("textContent"))
        browser.screenshot("comm-chinese")
    finally:
        browser.use_languages("en-US")
