"""The verdict of fdctl comm on jobs with known faults."""
import json

import pytest

from tests.profiles import CALL, KERNEL, Job, declare_two_stages

TEXT = ("summary_text", "timeline_text")


@pytest.fixture
def verdict(fdctl, tmp_path):
    def run(job, *arguments, **how):
        return json.loads(fdctl("comm", "-d", job.write(tmp_path, **how), "--json", *arguments).stdout)
    return run


def blamed(result):
    return [(finding["kind"], finding["ranks"], [(link["src"], link["dst"]) for link in finding["links"]])
            for finding in result["findings"]]


def check(result, name):
    return next(each for each in result["checks"] if each["name"] == name)


@pytest.mark.parametrize("seed, ranks", [(1, 2), (2, 4), (3, 8), (4, 16)])
def test_a_healthy_job_blames_nobody(verdict, seed, ranks):
    result = verdict(Job(ranks=ranks, seed=seed, steps=2), "--fail-on-fault")
    assert (result["verdict"], result["findings"], result["notes"]) == ("healthy", [], [])
    assert not [each for each in result["checks"] if each["status"] == "found"]


@pytest.mark.parametrize("fault, bound, operation", [("slow_host", "host", CALL), ("slow_device", "device", KERNEL)])
def test_a_slow_card_is_named_with_its_cause_and_cost_but_its_victims_are_not(verdict, fault, bound, operation):
    result = verdict(Job(**{fault: (6,)}))
    assert result["verdict"] == "slow_card" and blamed(result) == [("slow_rank", [6], [])]
    finding = result["findings"][0]
    assert (finding["bound"], finding["operation"]) == (bound, operation)
    assert finding["cost_ms"] == pytest.approx(5 * 12, rel=0.03)
    assert check(result, "correlation")["r"] < -0.9


@pytest.mark.parametrize("layout, exports", [
    ("pytorch", ("summary_text",)), ("pytorch", ("timeline_db",)), ("pytorch", ("timeline_text",)),
    ("mindspore", ("summary_db", "timeline_db")), ("msprof", ("summary_text",)), ("msprof", ("timeline_db",)),
    ("msprof", ("summary_db",))])
def test_every_layout_shows_the_same_faults(verdict, layout, exports):
    result = verdict(Job(slow_device=(5,), link_speeds={0: 0.4}), layout=layout, exports=exports)
    assert sorted(blamed(result)) == [("slow_link", [], [(0, 1)]), ("slow_rank", [5], [])]


def test_two_slow_cards_are_both_named(verdict):
    result = verdict(Job(ranks=16, slow_host=(2,), slow_device=(13,)))
    assert sorted((finding["ranks"], finding["bound"]) for finding in result["findings"]) == [
        ([2], "host"), ([13], "device")]


def test_a_slow_link_is_named_and_the_ranks_that_it_makes_late_are_not(verdict):
    result = verdict(Job(link_speeds={5: 0.25}))
    assert result["verdict"] == "slow_transmission" and blamed(result) == [("slow_link", [], [(5, 6)])]
    assert result["findings"][0]["links"][0]["gb_per_s"] == pytest.approx(6, rel=0.02)


def test_a_retransmission_does_not_hide_a_slow_card(verdict):
    result = verdict(Job(stall=(3, 5), slow_host=(1,)))
    assert blamed(result) == [("retransmission", [], [(3, 4)]), ("slow_rank", [1], [])]
    assert result["findings"][0]["cost_ms"] == pytest.approx(4200, rel=0.01)


def test_links_that_are_all_slow_blame_the_fabric(verdict):
    result = verdict(Job(ranks=4, link_speeds=dict.fromkeys(range(4), 0.2)))
    assert blamed(result) == [("low_bandwidth", [], [])] and "HCCS" in result["findings"][0]["text"]


def test_small_packets_that_cost_time_are_a_finding(verdict):
    assert blamed(verdict(Job(sizes=(4 << 20, 40 << 20), small_speed=0.1))) == [("small_packets", [], [])]


def test_misaligned_sizes_and_costly_settings_are_hints(verdict):
    result = verdict(Job(sizes=(36 << 20, (36 << 20) + 100), with_stack=True))
    assert result["verdict"] == "healthy" and check(result, "misalignment")["operator_count"] == 12
    assert "with_stack" in check(result, "profiling_overhead")["text"]


@pytest.mark.parametrize("exports", [("summary_db", "timeline_db"), TEXT])
def test_contention_with_a_matrix_multiplication(verdict, exports):
    result = verdict(Job(overlap=True), exports=exports)
    assert blamed(result) == [("contention", [], [])] and check(result, "contention")["operator_count"] == 8


def test_a_partial_capture_says_that_the_late_rank_is_missing(verdict):
    result = verdict(Job(slow_host=(3,)), only=[0, 1])
    assert {kind for kind, _, _ in blamed(result)} == {"uncaptured_rank"}
    assert not any(finding["ranks"] for finding in result["findings"])
    assert "Only 2 of at least 8 ranks" in result["notes"][0]


def test_a_healthy_partial_capture_blames_nobody(verdict):
    assert verdict(Job(), only=[2, 3, 4])["findings"] == []


def test_level_0_still_finds_a_slow_card(verdict):
    result = verdict(Job(slow_device=(2,)), exports=["level0_db"])
    assert blamed(result) == [("slow_rank", [2], [])] and result["findings"][0]["operation"] == KERNEL
    assert "Level1" in result["notes"][0]


def test_level_0_cannot_clear_the_links(verdict):
    assert verdict(Job(link_speeds={1: 0.25}), exports=["level0_db"])["verdict"] == "undetermined"


def test_step_times_alone_can_single_out_a_card(fdctl, tmp_path):
    for path in Job(slow_host=(4,)).write(tmp_path, ["summary_text"]).glob("*/*/communication*.json"):
        path.unlink()
    assert blamed(json.loads(fdctl("comm", "-d", tmp_path, "--json").stdout)) == [("slow_rank", [4], [])]


def test_a_heavier_pipeline_stage_is_not_a_slow_card(fdctl, tmp_path):
    declare_two_stages(Job(slow_device=(4, 5, 6, 7)).write(tmp_path))
    result = json.loads(fdctl("comm", "-d", tmp_path, "--json").stdout)
    assert blamed(result) == [("uneven_stages", [], [])] and result["findings"][0]["stage"] == 1


def test_the_text_starts_with_the_answer_and_leaves_the_input_alone(fdctl, tmp_path):
    Job(slow_host=(6,), host_name="a\x1b[2Jb{}").write(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    text = fdctl("comm", "-d", tmp_path, "--fail-on-fault", status=3).stdout
    assert text.startswith("Slow card: it costs") and "Rank 6 (a?[2Jb1 device 2) is host-bound" in text
    assert max(map(len, text.splitlines())) <= 80
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
