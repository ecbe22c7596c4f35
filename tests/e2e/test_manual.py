"""The manual's links lead somewhere, and the commands that it names exist."""
import re

import pytest

from tests.cluster import SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")])


def links(page):
    """Those inside the project, as (file, anchor)."""
    targets = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SOURCE)))
def test_every_link_leads_somewhere(page):
    assert not [(file, anchor) for file, anchor in links(page)
                if not file.is_file() or anchor and anchor not in anchors(file)]


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {file for file, _ in links(SOURCE / "README.md")} == {SOURCE / "README.md"}


def test_every_command_of_fdctl_has_the_flags_that_it_is_shown_with(fdctl):
    shown = {}
    for page in PAGES:
        for command, rest in re.findall(r"(?:`|^    |^\$ |^)fdctl ([a-z][a-z-]*)([^`#|>\n]*)", page.read_text(), re.M):
            shown.setdefault(command, set()).update(re.findall(r"(?<= )--?[a-z][\w-]*", rest))
    assert {"report", "diag", "comm"} <= set(shown)
    for command, flags in shown.items():
        assert flags <= set(re.findall(r"--?[a-z][\w-]*", fdctl(command, "--help").stdout)), command


def test_the_changelog_begins_with_this_version(fdctl):
    version = re.search(r"^## (.*)", (SOURCE / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert version in fdctl("--version").stdout
