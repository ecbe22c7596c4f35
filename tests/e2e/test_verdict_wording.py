"""The verdict's sentences: in both languages, and with real values in their commands."""
import json
import re

import pytest

from tests.diag import TRACEBACK, diagnose_files, faults
from tests.sim.live import simulate, written_scenarios

HAN = re.compile("[\u4e00-\u9fff]")
SENTENCE_KEYS = {"summary", "advice", "string", "note", "notes", "cause_en", "description_en", "suggestion_en"}
SCENARIOS = written_scenarios()


def sentences(value):
    """Each sentence of a report, with its Chinese."""
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if key in SENTENCE_KEYS and member:
            chinese = value.get(key.removesuffix("_en") + "_zh", "")
            yield from zip(member, chinese, strict=True) if isinstance(member, list) else [(member, chinese)]
        elif isinstance(member, (dict, list)):
            yield from sentences(member)


def commands(text):
    return re.findall("`[^`]*`", text)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_sentence_has_its_chinese_and_real_values(fdctl, tmp_path, monkeypatch, scenario):
    simulate(tmp_path, scenario)
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    report, _ = json.JSONDecoder().raw_decode(fdctl("diag", "-i", tmp_path, "--json").stdout)
    logged = "".join(file.read_text() for file in tmp_path.rglob("*") if file.is_file())
    for english, chinese in sentences(report):
        assert not HAN.search(english) and HAN.search(chinese), english
        assert sorted(commands(english)) == sorted(commands(chinese))
        for words in re.findall("[a-z]+ [a-z]+ [a-z]+", re.sub("`[^`]*`", "", chinese)):
            assert words in logged, chinese
        assert "fdctl diag" not in english
    for finding in report["Verdict"]["findings"]:
        if finding["places"]:
            assert not re.search(r"\b(CARD|CHIP|DEVICE|PID|PEER_IP)\b", finding["advice"])


def test_json_is_the_same_in_every_locale(fdctl, tmp_path, monkeypatch):
    files = {"train.log": TRACEBACK + "ValueError: 100% of 5 %s\n", "empty.log": "", "cut.log.gz": "\x1f",
             "hccl.json": "{", "npu_info_after.txt": "\0"}
    reports = []
    for locale in "C", "zh_CN.UTF-8":
        monkeypatch.setenv("LANG", locale)
        reports.append(diagnose_files(fdctl, tmp_path, files) | {"Task_id": ""})
    assert reports[0] == reports[1]
    assert "抛出 ValueError: 100% of 5 %s。这是作业自身的错误" in reports[0]["Verdict"]["summary_zh"]


def test_a_custom_entity_keeps_both_of_its_languages(fdctl, tmp_path):
    entity = {"attribute.class": "Software", "attribute.component": "Job", "attribute.module": "Data",
              "attribute.cause_en": "Shard is missing", "attribute.cause_zh": "分片缺失",
              "attribute.description_en": "A shard is gone.", "attribute.suggestion_en": ["Copy it again."],
              "attribute.suggestion_zh": ["重新复制。", "然后重启。"], "source_file": "TrainLog", "regex.in": ["no shard"]}
    (tmp_path / "entity.json").write_text(json.dumps({"SHARD_01": entity}))
    fdctl("entity", "-u", tmp_path / "entity.json")
    report = diagnose_files(fdctl, tmp_path, {"train.log": TRACEBACK + "RuntimeError: no shard\n"})
    fault = faults(report)[0]
    assert (fault["cause_en"], fault["cause_zh"]) == ("Shard is missing", "分片缺失")
    assert (fault["description_zh"], fault["suggestion_zh"]) == ("A shard is gone.", ["重新复制。\n然后重启。"])
    assert "分片缺失" in report["Verdict"]["summary_zh"]


@pytest.mark.parametrize("line, command", [
    ("pcieport 0000:3a:08.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer", "-s 0000:3a:08.0`"),
    ("hns3 0000:7d:00.0 enp125s0f1: link down", "`ethtool enp125s0f1`")])
def test_what_a_host_line_names_goes_into_the_command(fdctl, tmp_path, line, command):
    (tmp_path / "messages").write_text(f"Mar  1 08:00:01 host kernel: {line}\n")
    report = json.loads(fdctl("single-diag", "--host_log", tmp_path, "--json").stdout)
    assert all(command in "".join(faults(report)[0][key]) for key in ("suggestion_en", "suggestion_zh"))
