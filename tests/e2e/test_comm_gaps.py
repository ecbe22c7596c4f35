"""fdctl comm on captures in which a rank's files are missing or damaged."""
import json
import shutil
import sqlite3

import pytest

from tests.profiles import Job, declare_two_stages

DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "without operators": lambda path: path.write_bytes(b"{}"),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:900]),
    "folder deleted": lambda path: shutil.rmtree(path.parent.parent),
}
SOURCES = [("summary_text", "communication.json"), ("summary_db", "analysis.db")]


def file_of(folder, rank, name):
    return next(folder.glob(f"w{rank}_*/*/{name}"))


@pytest.fixture
def verdict(fdctl, tmp_path):
    return lambda status: json.loads(fdctl("comm", "-d", tmp_path, "--json", "--fail-on-fault", status=status).stdout)


def blamed(result):
    return {(finding["kind"], rank) for finding in result["findings"] for rank in finding["ranks"]}


@pytest.mark.parametrize("export, name", SOURCES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unread_slow_rank_is_named_by_the_waits_of_the_others(verdict, tmp_path, export, name, damage):
    DAMAGE[damage](file_of(Job(slow_host=(6,)).write(tmp_path, [export]), 6, name))
    result = verdict(3)
    assert blamed(result) == {("uncaptured_rank", 6)} and result["unread_ranks"] == [6]
    assert "profile folder of rank 6" in result["findings"][0]["action"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unread_healthy_rank_is_not_blamed_for_the_slow_one(verdict, tmp_path, damage):
    DAMAGE[damage](file_of(Job(slow_host=(6,)).write(tmp_path, ["summary_text"]), 1, "communication.json"))
    assert blamed(verdict(3)) == {("slow_rank", 6)}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_job_with_an_unread_rank_gets_no_clean_bill(verdict, tmp_path, damage):
    DAMAGE[damage](file_of(Job().write(tmp_path, ["summary_text"]), 7, "communication.json"))
    result = verdict(3)
    assert (result["verdict"], result["findings"], result["unread_ranks"]) == ("undetermined", [], [7])
    assert "rank 7" in result["summary"]


def test_of_two_unread_ranks_of_a_group_neither_is_blamed(verdict, tmp_path):
    Job(slow_host=(6,)).write(tmp_path, ["summary_text"], only=[0, 1, 2, 3, 4, 7])
    result = verdict(3)
    assert not blamed(result) and "missing: ranks 5, 6" in result["findings"][0]["text"]


def test_a_slow_link_without_its_matrix_leaves_the_links_unjudged(verdict, tmp_path):
    file_of(Job(link_speeds={5: 0.25}).write(tmp_path, ["summary_text"]), 5, "communication_matrix.json").unlink()
    assert "matrix of rank 5" in verdict(3)["summary"]


def test_another_source_stands_in_for_a_damaged_file(verdict, tmp_path):
    DAMAGE["cut"](file_of(Job().write(tmp_path), 2, "analysis.db"))
    assert verdict(0)["verdict"] == "healthy"


@pytest.mark.parametrize("change", ["DELETE FROM {} WHERE step = 'step2'", "UPDATE {} SET elapse_time = NULL"])
def test_a_rank_that_lacks_some_times_is_unread_and_not_late(verdict, tmp_path, change):
    database = sqlite3.connect(file_of(Job(steps=2).write(tmp_path, ["summary_db"]), 3, "analysis.db"))
    database.executescript(change.format("CommAnalyzerTime"))
    database.close()
    assert verdict(3)["unread_ranks"] == [3]


def test_cut_step_times_make_no_pipeline_stage_look_light(verdict, tmp_path):
    declare_two_stages(Job(steps=2).write(tmp_path, ["summary_text"]))
    steps = file_of(tmp_path, 1, "step_trace_time.csv")
    steps.write_text("".join(steps.read_text().splitlines(keepends=True)[:2]))
    assert "step times of rank 1" in verdict(3)["summary"]
