"""fdctl in a Chinese locale: its help, tables, questions and errors."""
import json
import re
import tarfile
import unicodedata

import pytest

from tests.cluster import Cluster, free_ports
from tests.faults import crash_job, start_job

HAN = re.compile("[\u4e00-\u9fff]")
# A quoted command and a synopsis are no sentences.
COMMAND = re.compile(r"'[^'\n]*'|`[^`\n]*`|\bfdctl [a-z -]+")
ENGLISH = re.compile(r"(?<![\w./=-])[A-Za-z][a-z]+ [a-z]+ [a-z]{2,}\b")
VARIABLES = ["LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"]
ENTITY = {"attribute.class": "Software", "attribute.component": "Job", "attribute.module": "Data",
          "attribute.cause_en": "Shard is missing", "attribute.cause_zh": "分片缺失",
          "attribute.description_en": "A shard is gone.", "attribute.suggestion_en": "Copy it again.",
          "source_file": "TrainLog", "regex.in": ["shard missing"]}


@pytest.fixture(autouse=True)
def chinese(monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        crash_job(running, "crashed", "node-0")
        running.final_report("crashed")
        start_job(running, "训练作业", "节点一")
        yield running


def assert_chinese(text):
    assert HAN.search(text) and not ENGLISH.search(COMMAND.sub("_", text)), text


def width(text):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def column_starts(line):
    return [width(line[:gap.end()]) for gap in re.finditer(r" {2,}(?=\S)", line)]


def test_the_help_of_every_command(fdctl):
    overview = fdctl("--help").stdout
    commands = re.findall(r"^  (?!fdctl)([a-z][a-z-]+) +\S", overview, re.M)
    assert {"jobs", "diag", "version"} <= set(commands)
    for text in [overview, *(fdctl(command, "--help").stdout for command in commands)]:
        assert_chinese(text)
        assert max(map(width, text.splitlines())) <= 80, text
        assert text.startswith("用法：") and "Options" not in text and "OPTION" not in text
        assert all(HAN.search(line) for line in re.findall(r"^  (?:-\w, )?--\S+ {2,}.*", text, re.M)), text


def test_placeholders_stay(fdctl):
    text = fdctl("check", "--help").stdout
    assert "] bandwidth\n" in text and "--job=JOB" in text


@pytest.mark.parametrize("first", range(len(VARIABLES)), ids=VARIABLES)
@pytest.mark.parametrize("chosen, other, start", [("zh_CN.UTF-8", "en_US.UTF-8", "用法："), ("C", "zh_CN", "Usage:")])
def test_the_first_variable_that_is_set_decides(fdctl, monkeypatch, first, chosen, other, start):
    for name in VARIABLES[first:]:
        monkeypatch.setenv(name, chosen if name == VARIABLES[first] else other)
    assert fdctl("--help").stdout.startswith(start)


@pytest.mark.parametrize("arguments, words", [
    (["jobs"], ["诊断结论", "运行中", "已结束", "训练作业"]),
    (["nodes"], ["备注", "上报中", "节点一"]),
    (["events", "训练作业"], ["详情", "节点一"]),
])
def test_tables_are_chinese_and_align(cluster, arguments, words):
    table = cluster.fdctl(*arguments).stdout
    assert_chinese(table)
    assert all(word in table for word in words), table
    heading, *rows = map(column_starts, table.splitlines())
    assert rows and all(len(row) >= len(heading) - 1 and row == heading[:len(row)] for row in rows), table


def test_the_bandwidth_checks(cluster):
    assert_chinese(cluster.fdctl("check", "bandwidth").stdout)


def test_ending_a_job(cluster):
    assert_chinese(cluster.fdctl("job", "end", "crashed").stdout)


def test_empty_lists(tmp_path):
    with Cluster(tmp_path) as empty:
        for command in ("jobs", "nodes"):
            assert_chinese(empty.fdctl(command).stderr)


def test_json_and_bundles_are_the_same_in_english(cluster, monkeypatch, tmp_path):
    def written(locale):
        monkeypatch.setenv("LANG", locale)
        cluster.fdctl("bundle", "crashed", "-o", tmp_path / locale)
        with tarfile.open(tmp_path / locale) as bundle:
            table = bundle.extractfile("faultd-crashed/report.txt").read()
        return table, cluster.job("crashed"), cluster.json("events", "crashed")
    assert written("zh_CN.UTF-8") == written("C")


@pytest.mark.parametrize("arguments, status, said", [
    (["reprot"], 2, "未知命令 'reprot'"),
    (["jobs", "--100%s"], 2, "未知选项 --100%s"),
    (["jobs", "--limit"], 2, "--limit 缺少参数"),
    (["jobs", "--limit", "x"], 2, "“x”不是整数，不能用于 --limit"),
    (["events", "running"], 1, "未知作业 'running'"),
    (["report", "crashed", "--attempt", 9], 1, "没有该次运行"),
    (["config", "--update", "absent.json"], 1, "absent.json: 文件或目录不存在"),
    (["jobs", "--token-file", "absent"], 1, "无法打开文件“absent”：文件或目录不存在"),
])
def test_errors(cluster, tmp_path, arguments, status, said):
    line = cluster.fdctl(*arguments, status=status, cwd=tmp_path).stderr
    assert line.startswith("fdctl: 错误：") and said in line
    assert_chinese(line)


def test_an_aggregator_that_is_not_there(fdctl):
    assert_chinese(fdctl("jobs", "--server", f"http://127.0.0.1:{free_ports(1)[0]}", status=1).stderr)


def test_the_built_in_catalogue(fdctl):
    rows = [re.match(r"(\S+ +)(\S+ +)(\S+ +)(.*)", line).groups() for line in fdctl("entity", "-l").stdout.splitlines()]
    assert {(width(role), width(action)) for _, role, action, _ in rows} == {(9, 14)}
    assert all(HAN.search(role) and HAN.search(action) for _, role, action, _ in rows)
    shown = json.loads(fdctl("entity", "--show", "0x80E01801").stdout)["0x80E01801"]
    assert shown["action"] == "drain-node" and "cause_en" not in shown["attribute"]
    for text in (shown["attribute"]["description_zh"], *shown["attribute"]["suggestion_zh"]):
        assert_chinese(text)
    assert shown["attribute"]["cause_zh"] in [name for *_, name in rows]


def test_custom_entities(fdctl, monkeypatch, tmp_path):
    path = tmp_path / "entities.json"
    path.write_text(json.dumps({"OWN": ENTITY}))
    assert_chinese(fdctl("entity", "--update", path).stdout)
    assert "分片缺失" in fdctl("entity", "--list").stdout
    shown = json.loads(fdctl("entity", "--show", "OWN").stdout)["OWN"]["attribute"]
    assert shown["cause_zh"] == "分片缺失" and "cause_en" not in shown and shown["description_en"]
    assert "Shard is missing" in fdctl("entity", "--show").stdout
    assert_chinese(fdctl("entity", "--delete", "OWN", input="n\n", status=1).stderr)
    monkeypatch.setenv("LANG", "C")
    assert "Shard is missing" in fdctl("entity", "--list").stdout
    assert fdctl("entity", "--update", path).stdout == "Saved 1 of 1 entity.\n"
