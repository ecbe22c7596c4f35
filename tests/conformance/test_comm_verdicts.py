"""The verdict of fdctl comm on the sample profiles, and on fresh ones with planted faults."""
import json
import subprocess
import sys

import pytest


@pytest.fixture
def sample(fdctl, shared):
    def run(name, *arguments):
        return json.loads(fdctl("comm", "-d", shared / "samples/profiles" / name / "data", "--json", *arguments).stdout)
    return run


def blamed(result):
    ranks = {rank for finding in result["findings"] for rank in finding["ranks"]}
    return ranks, {(link["src"], link["dst"]) for finding in result["findings"] for link in finding["links"]}


@pytest.mark.parametrize("bound, operation", [("host", "aten::mm"), ("device", "aclnnMm_MatMulCommon_MatMulV2")])
def test_the_planted_operation_is_named(sample, bound, operation):
    [finding] = sample(f"generated-{bound}")["findings"]
    assert (finding["ranks"], finding["bound"], finding["operation"]) == ([5], bound, operation)


def test_the_planted_links_are_named_and_no_rank(sample, tmp_path):
    assert blamed(sample("generated-links")) == (set(), {(1, 2), (1, 3), (3, 4)})
    rows = sample("generated-links", "-m", "communication_bottleneck", "-o", tmp_path)["communication_bottleneck"]
    assert rows and not any("slow_rank" in row for row in rows)


@pytest.mark.parametrize("name, awaited", [("real-2of8-db", 6), ("real-2of8-text", 5)])
def test_both_ranks_wait_for_one_that_was_not_captured(sample, name, awaited):
    result = sample(name)
    [finding] = result["findings"]
    assert finding["group_rank"] == awaited and "both wait" in finding["text"] and "not captured" in finding["text"]
    assert next(check for check in result["checks"] if check["name"] == "misalignment")["operator_count"] == 2


def test_a_heavier_stage_and_level_0_blame_no_card(sample):
    assert [finding["kind"] for finding in sample("real-4rank-pp2dp2")["findings"]] == ["uneven_stages"]
    assert sample("real-2of8-db-level0")["verdict"] == "undetermined"


def test_all_four_all_reduces_are_on_the_critical_path(sample, tmp_path):
    assert len(sample("real-2of8-db", "-m", "all", "--critical_path", "-o", tmp_path)["critical_path"]) == 4


SHAPES = [(2, 8), (3, 8), (4, 2), (8, 8), (8, 4), (16, 8), (32, 8)]
FAULTS = [[], ["--cause", "host"], ["--cause", "device"], ["--fault", "slow-link"], ["--fault", "misalign"],
          ["--cause", "device", "--fault", "slow-link"]]


def test_fresh_profiles(fdctl, shared, tmp_path):
    wrong, missed = [], []
    cases = [(*shape, fault) for shape in SHAPES for fault in FAULTS]
    for seed, (ranks, per_host, fault) in enumerate(cases):
        folder = tmp_path / str(seed)
        options = {"--ranks": ranks, "--per-host": per_host, "--seed": seed, "--slow-rank": seed % ranks,
                   "--steps": 1 + seed % 3, "--format": "text" if seed % 5 == 0 else "db", "--out": folder}
        subprocess.run([sys.executable, shared / "tools/make_profile.py", *fault,
                        *(str(word) for option in options.items() for word in option)], check=True)
        planted = json.loads((folder / "truth.json").read_text())["planted"]
        true_ranks = {entry["rank"] for entry in planted if "rank" in entry}
        true_links = {(entry["src"], entry["dst"]) for entry in planted if "src" in entry}
        result = json.loads(fdctl("comm", "-d", folder, "--json").stdout)
        found_ranks, found_links = blamed(result)
        if found_ranks - true_ranks or found_links - true_links or (result["findings"] and not true_ranks | true_links):
            wrong.append((options, fault))
        if true_ranks - found_ranks or (true_links and not found_links):
            missed.append((options, fault))
    print(f"\ncomm: of {len(cases)} fresh profiles, {len(wrong)} blame an innocent and {len(missed)} miss a fault")
    assert not wrong and not missed
