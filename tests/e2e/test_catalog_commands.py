"""fdctl entity, blacklist and config."""
import json
import os
import re
from pathlib import Path

import pytest

from tests.manual import examples

ENTITY = {"attribute.class": "Software", "attribute.component": "Feeder", "attribute.module": "Queue",
          "attribute.cause_en": "Queue closed", "attribute.description_en": "The queue ended early.",
          "attribute.suggestion_en": ["Restart the feeder."], "source_file": "TrainLog", "regex.in": ["queue closed"]}


@pytest.fixture
def saved(tmp_path):
    def save(document):
        (tmp_path / "given.json").write_text(json.dumps(document, indent=1), encoding="utf-8-sig", newline="\r\n")
        return tmp_path / "given.json"
    return save


def test_valid_entities_are_kept_merged_and_deleted_with_their_rules(fdctl, saved):
    given = {"A": ENTITY, "B": {**ENTITY, "rule": [{"dst_code": "A"}]}, "C": {**ENTITY, "regex.in": []}}
    assert "C: regex.in" in fdctl("entity", "-u", saved(given), status=1).stderr
    fdctl("entity", "-u", saved({"B": {"attribute.cause_en": "Renamed"}}))
    fdctl("entity", "-c", Path(os.environ["ASCEND_FD_HOME_PATH"], "custom-ascend-kg-config.json"))
    assert "Renamed" in fdctl("entity", "--list").stdout
    fdctl("entity", "-d", "A", input="n\n", status=1)
    fdctl("entity", "-d", "A", input="y\n")
    assert json.loads(fdctl("entity", "-s", "--item", "rule", "regex").stdout) == {
        "B": {"source_file": "TrainLog", "regex": {"in": ["queue closed"]}, "rule": []}}


def test_a_source_that_no_log_has_is_warned_of(fdctl, saved):
    given = {"A": {**ENTITY, "source_file": "TrainLog | Console|OS-dmesg"}}
    assert re.findall("A will not match in '(.*?)'", fdctl("entity", "-u", saved(given)).stderr) == ["Console"]
    fdctl("config", "-u", saved({"custom_parse_file": [{"file_path_glob": "*.feed", "source_file": ["Console"]}]}))
    assert not fdctl("entity", "-u", saved(given)).stderr


def test_the_manuals_own_fault_is_found(fdctl, tmp_path):
    (tmp_path / "my-faults.json").write_text(*examples("catalog.md", "Adding your own", "json"))
    assert not fdctl("entity", "--update", tmp_path / "my-faults.json").stderr
    assert "FEEDER_01" in fdctl("diag", "-i", "-", input="the queue is closed\n").stdout


def test_a_built_in_fault_is_shown_and_cannot_be_replaced(fdctl, saved):
    assert json.loads(fdctl("entity", "-s", "0x80E01801").stdout)["0x80E01801"]["action"] == "drain-node"
    assert "built-in" in fdctl("entity", "-u", saved({"0x80E01801": ENTITY}), status=1).stderr


def test_blacklist_rules_are_added_deleted_and_replaced(fdctl, saved):
    fdctl("blacklist", "-a", "one", "two")
    fdctl("blacklist", "-a", "three")
    fdctl("blacklist", "-d", "0", "--force")
    assert "rule 1" in fdctl("blacklist", "-f", saved({"blacklist": [["a"], []]}), "--force", status=1).stderr
    assert fdctl("blacklist", "-s").stdout == "[BLACKLIST]\n0. three\n"
    fdctl("blacklist", "-f", saved({"blacklist": [["a", "b"]]}), input="y\n")
    assert fdctl("blacklist", "-s").stdout == "[BLACKLIST]\n0. a, b\n"


@pytest.mark.parametrize("bad, named", [({"train_log_size": -1}, "train_log_size"), ({"typo": 1}, "typo"),
                                        ({"faultd_format": 2}, "newer")])
def test_bad_settings_leave_the_old_ones_in_force(fdctl, saved, bad, named):
    fdctl("config", "-u", saved({"train_log_size": 4096}))
    assert named in fdctl("config", "-u", saved(bad), status=1).stderr
    assert json.loads(fdctl("config", "-s").stdout) == {"train_log_size": 4096}
