"""`make lint-translations` refuses each kind of bad message, planted in a small tree that has the real rules."""
import subprocess
from pathlib import Path

import pytest

RULES = Path(__file__).resolve().parents[2] / "po/po.mk"
MAKEFILE = ".SECONDEXPANSION:\nBUILD := build\nSOURCES := fdctl/jobs.c\ninclude po/po.mk\n"
HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n'
SOURCE = 'error_set(error, "job %s has %d ranks", name, count);\n'
ENTRY = '#, c-format\nmsgid "job %s has %d ranks"\nmsgstr "作业 %s 有 %d 个 Rank"\n'


def lint(root, source, entries):
    files = {"Makefile": MAKEFILE, "po/po.mk": RULES.read_text(), "fdctl/jobs.c": source,
             "po/zh/fdctl.po": HEADER + entries}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return subprocess.run(["make", "lint-translations", "PO_PARTS=fdctl", "Q=@"], cwd=root, capture_output=True,
                          text=True)


@pytest.fixture(autouse=True)
def no_outer_make(monkeypatch):
    monkeypatch.delenv("MAKEFLAGS", raising=False)


def test_a_translated_message_passes(tmp_path):
    done = lint(tmp_path, SOURCE, ENTRY)
    assert done.returncode == 0, done.stdout + done.stderr


BREACHES = {
    "missing": (SOURCE + 'puts(_("no jobs"));\n', ENTRY, "not defined"),
    "untranslated": (SOURCE, ENTRY.replace("作业 %s 有 %d 个 Rank", ""), "untranslated"),
    "fuzzy": (SOURCE, ENTRY.replace("#,", "#, fuzzy,"), "needs to be reviewed"),
    "unused": (SOURCE, ENTRY + '\nmsgid "no jobs"\nmsgstr "没有作业"\n', "not used"),
    "value left out": (SOURCE, ENTRY.replace("有 %d 个", "有"), "format specifications"),
    "values swapped": (SOURCE, ENTRY.replace("%s 有 %d", "%d 有 %s"), "format specifications"),
    "format ends in a macro": ('_("rank %" G_GINT64_FORMAT);\n',
                               'msgid "rank %"\nmsgstr "Rank %"\n', 'msgid "rank %"'),
}


@pytest.mark.parametrize("source, entries, complaint", BREACHES.values(), ids=BREACHES)
def test_a_bad_message_fails(tmp_path, source, entries, complaint):
    done = lint(tmp_path, source, entries)
    assert done.returncode != 0 and complaint in done.stdout + done.stderr, done.stdout + done.stderr
