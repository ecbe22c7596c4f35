"""fdctl entity, blacklist and config."""
import json
import os
from pathlib import Path

import pytest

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
