"""fdctl check bandwidth --hccl-test, with no aggregator."""
import json

import pytest

from tests.cluster import free_ports


@pytest.fixture
def check(fdctl, tmp_path):
    """Takes each run as servers=GB/s, with one letter for each server. Returns the checks by id."""
    def run(*flags, size=4 << 30, **speeds):
        files = []
        for servers, gb_per_s in speeds.items():
            (tmp_path / servers).write_text("data_size(Bytes): | avg_time(us): | alg_bandwidth(GB/s): | check_result:\n"
                                            f"{size} | {size / gb_per_s / 1000:.2f} | 1.0 | success\n")
            files.append(f"{tmp_path / servers}={','.join(servers)}")
        done = fdctl("--server", f"http://127.0.0.1:{free_ports(1)[0]}", "check", "bandwidth", "--json", *flags,
                     "--hccl-test", *files)
        return {check["id"]: check for check in json.loads(done.stdout)["checks"]}
    return run


def having(checks, status):
    return {name for name, check in checks.items() if check["status"] == status}


def test_a_fast_run_passes_and_leaves_the_cluster_unknown(check):
    checks = check("--expected", 80, abcd=78)
    assert having(checks, "pass") == {"test-size", "peak-bandwidth", "slow-server", "spine-port"}
    assert not having(checks, "fail")


def test_without_an_expected_figure_equal_runs_prove_nothing(check):
    assert having(check(ab=20, cd=20), "pass") == {"test-size"}


def test_a_small_size_blames_no_server(check):
    checks = check("--expected", 80, size=64 << 20, abcd=20)
    assert having(checks, "fail") == {"test-size", "peak-bandwidth"}


def test_halves_are_proposed_until_one_server_is_left(check):
    assert "a,b and c,d" in check("--expected", 80, abcd=40)["slow-server"]["note"]
    assert "c,a and d,a" in check("--expected", 80, abcd=40, ab=80, cd=40)["slow-server"]["note"]
    checks = check(abcd=40, ab=80, cd=40, ca=79, da=41)
    assert having(checks, "fail") == {"slow-server"} and checks["slow-server"]["nodes"] == ["d"]


def test_a_server_alone_is_compared_only_with_others_alone(check):
    checks = check(a=150, b=149, c=90, ab=80)
    assert checks["slow-server"]["nodes"] == ["c"]


def test_fast_halves_of_a_slow_whole_point_between_the_switches(check):
    assert having(check(abcd=40, ab=80, cd=80), "fail") == {"spine-port"}


def test_a_file_without_results_is_named(fdctl, tmp_path):
    (tmp_path / "run.txt").write_text("This is an error in init_hcclComm.\n")
    assert "run.txt: the test failed to start" in fdctl("check", "bandwidth", "--hccl-test", tmp_path / "run.txt",
                                                        status=1).stderr
