"""Tables at a phone's width."""
import pytest

from tests.browser.window import PHONE_WIDTH
from tests.system.pages import await_all_parts, visit

# The tables that must be scrolled to be read, and the cells that wrap although their row has room.
CRAMPED = """
    const wraps = cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getBoundingClientRect().height > 2.5 * parseFloat(getComputedStyle(cell).lineHeight);
    };
    const tables = [...document.querySelectorAll(".scroll:has(> table)")], cells = [...document.querySelectorAll("td")];
    return [...tables.filter(each => each.scrollWidth > each.clientWidth),
            ...cells.filter(cell => wraps(cell) && cell.offsetWidth < 0.9 * cell.parentNode.offsetWidth)]
        .map(each => each.textContent);
"""


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_column_is_in_sight_and_sentences_have_the_whole_width(browser, troubled, language):
    browser.use_languages(language)
    browser.use_width(PHONE_WIDTH)
    for path, table in [("", "#running"), ("job/twice", "#attempts"), ("node/node-a", "#periods"),
                        ("actions", "#actions"), ("fleet", "#by-cause")]:
        visit(browser, troubled, path, f"{table} table", " ")
        await_all_parts(browser)
        browser.screenshot(f"page-phone-{language}-{table[1:]}")
        assert browser.evaluate(CRAMPED) == []
