"""The sentences of fdctl comm, in English and in Chinese."""
import json
import os
import re
import unicodedata

import pytest

from tests.profiles import Job

CHINESE = {**os.environ, "LANGUAGE": "zh_CN"}
ENGLISH = {**os.environ, "LANGUAGE": "en"}
CAPTURES = {
    "healthy": ({}, {}),
    "slow cards": ({"slow_host": (2,), "slow_device": (5,), "with_stack": True}, {}),
    "slow links": ({"link_speeds": {1: 0.25}, "stall": (3, 5)}, {}),
    "slow fabric": ({"ranks": 4, "link_speeds": dict.fromkeys(range(4), 0.2)}, {}),
    "small packets": ({"sizes": (4100, 40 << 20), "small_speed": 0.1}, {}),
    "misaligned": ({"sizes": (36 << 20, (36 << 20) + 100)}, {}),
    "contention": ({"overlap": True}, {}),
    "partial": ({"slow_host": (3,)}, {"only": [0, 1]}),
    "one rank": ({}, {"only": [0]}),
    "level 0": ({}, {"exports": ["level0_db"]}),
    "text": ({"slow_host": (6,)}, {"exports": ["summary_text"]}),
}
MODES = [[], ["-m", "all"], ["-m", "communication_bottleneck"], ["-m", "slow_rank"], ["-m", "slow_link"]]


def english_in(text):
    """Runs of small words outside commands."""
    return re.findall(r"(?<![\w./-])[A-Za-z][a-z]+ [a-z]+ [a-z]+\b", re.sub(r"`[^`]*`", "", text))


def width(text):
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


@pytest.fixture
def result(fdctl, tmp_path):
    return lambda job, **how: json.loads(fdctl("comm", "-d", job.write(tmp_path, **how), "--json").stdout)


@pytest.mark.parametrize("capture", CAPTURES)
def test_every_mode_speaks_chinese_and_rounds_no_figure_to_nothing(fdctl, tmp_path, capture):
    job, how = CAPTURES[capture]
    Job(**job).write(tmp_path, **how)
    for mode in MODES:
        chinese = fdctl("comm", "-d", tmp_path, *mode, env=CHINESE).stdout
        assert re.search("[\u4e00-\u9fff]", chinese) and english_in(chinese) == []
        assert not re.search(r"\b0\.0+ (ms|MB|GB/s)", chinese)


def test_chinese_rows_and_headings_line_up(fdctl, tmp_path):
    lines = fdctl("comm", "-d", Job(slow_host=(6,)).write(tmp_path), env=CHINESE).stdout.splitlines()
    assert lines[0].startswith("慢卡：") and max(map(width, lines)) <= 80
    assert {width(label[0]) for line in lines if (label := re.match(r"  \S+ +", line))} == {21}
    assert {width(line) for line in lines if line.endswith("---")} == {80}


def test_help_and_errors_are_chinese(fdctl, tmp_path):
    usage = fdctl("comm", "--help", env=CHINESE).stdout
    assert "只分析该 Step" in usage and english_in(usage) == []
    assert "没有性能数据" in fdctl("comm", "-d", tmp_path, env=CHINESE, status=1).stderr
    Job().write(tmp_path)
    assert "只有 Rank 0-7" in fdctl("comm", "-d", tmp_path, "--rank_id", 9, env=CHINESE, status=1).stderr


def test_json_and_files_are_the_same_in_every_locale(fdctl, tmp_path):
    folder = Job(slow_host=(6,)).write(tmp_path / "in", ["summary_text"])
    next(folder.glob("w1_*/*/communication.json")).write_text("{]")
    next(folder.glob("w2_*/*/step_trace_time.csv")).write_text("a,b\n")
    next(folder.glob("w3_*/profiler_metadata.json")).write_text("{]")
    out = tmp_path / "out"
    out.mkdir()

    def run(locale):
        printed = fdctl("comm", "-d", folder, "--json", "-o", out, "--html", out / "page.html", env=locale).stdout
        return json.loads(printed), {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    printed, files = run(ENGLISH)
    assert (printed, files) == run(CHINESE)
    assert printed["summary"].startswith("Slow card") and printed["summary_zh"].startswith("慢卡")
    assert sum(note.startswith("已跳过") for note in printed["notes_zh"]) == 3


def test_traffic_that_costs_nothing_is_not_found(result):
    checks = result(Job(sizes=(36 << 20, (36 << 20) + 100)))["checks"]
    assert all(check["cost_ms"] >= 0.05 for check in checks if check["status"] == "found" and "cost_ms" in check)
    assert any(check.get("operator_count") == 12 for check in checks)


def test_advice_names_the_host_and_the_device(result):
    stall, slow = result(Job(stall=(3, 5), slow_host=(6,)))["findings"]
    assert "One operator stalled" in stall["text"] and "`hccn_tool -i 3 -stat -g` on npu-host-0" in stall["action"]
    assert slow["action"].startswith("On npu-host-1,")


def test_one_captured_rank_is_singular(result):
    assert "Only 1 of at least 8 ranks was captured" in result(Job(), only=[0])["notes"][0]
