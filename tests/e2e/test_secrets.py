"""No password, token or key of a job's logs gets into anything that faultd stores, sends or shows."""
import contextlib
import ctypes
import json
import sqlite3
import struct
import tarfile
import urllib.request

import pytest

from tests.agent.node import error_line
from tests.cluster import Cluster, wait_for
from tests.diag import TRACEBACK, codes, culprits, diagnose_files
from tests.faults import start_job
from tests.old_database import downgrade
from tests.webhook import Webhook
from tests.wire import event, messages, rank_exits

pytest_plugins = ["tests.agent.fixtures"]

SECRET = "n0treal4fake9zq"
LEAK = f"cannot open obs://reader:{SECRET}@bucket/a with --password={SECRET} and max_tokens=4096"
MASKED = LEAK.replace(SECRET, "***")
PLOG = "process_log/debug/plog/plog-77_20260101000000000.log"
# As long as LEAK, so that it can be replaced inside a packed event.
STAND_IN = "x" * len(LEAK)


def logs(message):
    return {"train.log": f"{TRACEBACK}ValueError: {message}\n", PLOG: error_line(77, message, "2026-01-01-00:00:01")}


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(errors="replace")


def assert_masked(text):
    assert SECRET not in text
    assert MASKED in text


def fetch(cluster, path):
    with urllib.request.urlopen(f"{cluster.server}/api/v1/{path}") as answer:
        return answer.read().decode()


def fail_job(cluster, message):
    """As an agent that masks nothing."""
    peer = start_job(cluster, "j", "node-a")
    who = {"job": "j", "process": "p1", "pid": 101}
    peer.send(event(**who, text=message, error={"module": "APP"}), rank_exits("j", 1, signal=11))
    peer.send(rank_exits("j", 0, signal=15))
    return cluster.final_report("j")


def bundle_text(cluster, folder):
    cluster.fdctl("bundle", "j", "-o", folder / "j.tar.gz")
    with tarfile.open(folder / "j.tar.gz") as archive:
        return "".join(file.read().decode() for member in archive if (file := archive.extractfile(member)))


@contextlib.contextmanager
def stopped_database(cluster):
    cluster.aggregator.stop()
    with contextlib.closing(sqlite3.connect(cluster.state_dir / "faultd.db")) as database, database:
        yield database
    cluster.start_aggregator()


def unzstd(frame):
    block = ctypes.create_string_buffer(1 << 20)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(block, ctypes.c_size_t(len(block)), frame,
                                                       ctypes.c_size_t(len(frame)))
    assert size > 0
    return block.raw[:size]


def uncompressed_frame(block):
    """A Zstandard frame that states its size and holds one raw block."""
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(block)) + struct.pack("<I", len(block) << 3 | 1)[:3] + block


def test_report_and_page_are_masked_and_the_verdict_stays(fdctl, tmp_path):
    report = diagnose_files(fdctl, tmp_path, logs(LEAK))
    plain = diagnose_files(fdctl, tmp_path / "plain", logs("cannot open the data"))
    assert (codes(report), culprits(report)) == (codes(plain), culprits(plain))
    assert_masked(json.dumps(report))
    done = fdctl("diag", "-i", tmp_path / "logs", "-o", tmp_path / "out", "--html", tmp_path / "page.html")
    assert_masked(done.stdout + done.stderr + contents(tmp_path / "out"))
    assert SECRET not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("padding", [200, 260, 1750])
def test_a_secret_at_the_end_of_a_quote_is_masked(fdctl, tmp_path, padding):
    report = diagnose_files(fdctl, tmp_path, logs(f"{'-' * padding} obs://reader:{SECRET * 8}@bucket"))
    assert SECRET[:5] not in json.dumps(report)
    assert "obs://reader:***" in json.dumps(report)


def test_every_file_of_a_parsed_folder_is_masked(fdctl, tmp_path):
    diagnose_files(fdctl, tmp_path, logs(LEAK))
    fdctl("parse", "-i", tmp_path / "logs/worker-0", "-o", tmp_path / "parsed")
    assert_masked(contents(tmp_path / "parsed"))
    assert_masked((tmp_path / "parsed/plog-parser-77-1.log").read_text())


def test_an_older_parsed_folder_is_shown_masked(fdctl, tmp_path):
    diagnose_files(fdctl, tmp_path, logs(STAND_IN))
    fdctl("parse", "-i", tmp_path / "logs/worker-0", "-o", tmp_path / "parsed/worker-0")
    for path in (tmp_path / "parsed/worker-0").iterdir():
        path.write_bytes(path.read_bytes().replace(STAND_IN.encode(), LEAK.encode()))
    assert_masked(fdctl("diag", "-i", tmp_path / "parsed", "--json").stdout)


def test_the_agent_neither_spools_nor_sends_a_secret(node):
    node.receiver.refusal = "not yet"
    node.rank().log(LEAK)
    node.start()
    wait_for(lambda: MASKED in contents(node.state), "the line to be spooled")
    assert_masked(contents(node.state))
    node.receiver.refusal = None
    node.receiver.wait("error", MASKED)
    assert not any(SECRET.encode() in batch.SerializeToString() for batch in node.receiver.batches)


def test_an_older_agents_events_are_masked_before_they_are_stored(tmp_path):
    with Webhook() as hook, Cluster(tmp_path, "--webhook", hook.url) as cluster:
        assert_masked(json.dumps(fail_job(cluster, LEAK)))
        hook.wait(status="firing")
        assert SECRET not in json.dumps([post.body for post in hook.posts])
        assert_masked(fetch(cluster, "jobs/j/events"))
        assert_masked(bundle_text(cluster, tmp_path))
        with stopped_database(cluster) as database:
            assert_masked(contents(cluster.state_dir))
            blocks = b"".join(unzstd(frame) for frame, in database.execute("SELECT events FROM parcels"))
            assert_masked(blocks.decode(errors="replace"))


def test_what_the_first_release_stored_is_shown_masked(tmp_path):
    with Webhook(lambda body: (503, {})) as hook, Cluster(tmp_path, "--webhook", hook.url) as cluster:
        fail_job(cluster, STAND_IN)
        wait_for(lambda: hook.posts, "a refused alert")
        with stopped_database(cluster) as database:
            database.execute("UPDATE reports SET checksum = NULL, brief_checksum = NULL, json = replace(json, ?1, ?2), "
                             "brief_json = replace(brief_json, ?1, ?2)", (STAND_IN, LEAK))
            database.execute("UPDATE jobs SET name = ?1, outline = json_set(outline, '$.summary', ?1)", (LEAK,))
            database.execute("UPDATE job_terms SET terms = ?", (LEAK,))
            for table in ("incidents", "messages"):
                database.execute(f"UPDATE {table} SET json = json_set(json, '$.summary', ?)", (LEAK,))
            block = messages()["fd.EventBlock"](events=[event(job="j", text=LEAK, error={"module": "APP"})])
            database.execute("UPDATE parcels SET events = ? WHERE owner IN (SELECT key FROM jobs)",
                             (uncompressed_frame(block.SerializeToString()),))
            database.commit()
            downgrade(cluster, 5)
            hook.answer = lambda body: (200, {})
        hook.wait(summary=MASKED)
        for path in ("jobs", "jobs/j/report", "jobs/j/report?revision=1", "jobs/j/events", "alerts"):
            assert SECRET not in fetch(cluster, path), path
        for path in ("jobs", "jobs/j/report", "jobs/j/events"):
            assert_masked(fetch(cluster, path))
        assert_masked(bundle_text(cluster, tmp_path))
        assert [len(json.loads(fetch(cluster, f"jobs?q={word}"))["jobs"]) for word in ("bucket", SECRET)] == [1, 0]
        assert SECRET not in json.dumps([post.body for post in hook.posts])
