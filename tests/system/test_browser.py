"""Each browser reports the faults that the tests of the pages count on it to report."""
import pytest

from tests.browser.window import PHONE_WIDTH
from tests.profiles import Job


def await_error(browser, words):
    browser.wait(lambda: any(words in error for error in browser.errors()))
    browser.close_page()


@pytest.mark.parametrize("script", ["throw new Error('planted')", "Promise.reject(new Error('planted'))",
                                    "console.error('planted')"])
def test_a_script_error_is_seen(browser, tmp_path, script):
    (tmp_path / "page.html").write_text(f"<!doctype html><script>{script}</script>")
    browser.open(tmp_path / "page.html")
    assert "planted" in browser.close_page()[0]


def test_a_request_from_a_saved_file_is_refused_and_seen(browser, fdctl, cluster, tmp_path):
    fdctl("comm", "-d", Job(ranks=2, layers=2).write(tmp_path / "in"), "--html", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.evaluate(f"return fetch('{cluster.server}', {{mode: 'no-cors'}}).then(() => 1, () => 0)") == 0
    await_error(browser, "Content Security Policy")


def test_a_request_with_a_bad_parameter_is_seen(browser, cluster):
    browser.open(f"{cluster.server}/#/jobs?uid=0")
    await_error(browser, "status of 400")


def test_the_page_learns_of_the_scheme_the_languages_and_the_width(browser, tmp_path):
    (tmp_path / "page.html").write_text("<!doctype html><div style='width: 500px; margin: -8px'>wide</div>")
    browser.use_languages("de,zh-CN")
    browser.open(tmp_path / "page.html", "dark")
    assert browser.evaluate("return matchMedia('(prefers-color-scheme: dark)').matches")
    assert browser.evaluate("return navigator.languages")[:2] == ["de", "zh-CN"]
    assert browser.overflow_on_a_phone("too-wide") == 500 - PHONE_WIDTH
