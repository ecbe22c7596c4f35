"""Alerts from the real aggregator to receivers on loopback."""
import base64
import hmac
import itertools
import signal
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest

from tests.cluster import BUILD, PROGRAMS, Cluster, wait_for
from tests.faults import crash_job, port_changes
from tests.webhook import Webhook
from tests.wire import Peer, event, now_us, rank_exits, rank_starts


@pytest.fixture
def hook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture
def cluster(tmp_path, hook):
    with Cluster(tmp_path, "--webhook", hook.url, "--public-url", "https://faultd.example/") as running:
        yield running


def fetch(cluster, path):
    with urllib.request.urlopen(cluster.server + path) as answer:
        return answer.read().decode()


def reconnect(cluster, peer):
    again = Peer(cluster, peer.node)
    again.sequence = peer.sequence
    return again


def settle(cluster, hook, name="marker"):
    """Raises another alert, which arrives after all that was due before it."""
    port_changes(Peer(cluster, name), 0, up=False)
    hook.wait(devices=[f"{name} device-0"])


def test_a_crash_is_one_alert_from_the_hang_to_the_acknowledgement(cluster, hook):
    peer = crash_job(cluster, "team/run 1", "node-a")
    alert = hook.wait(status="firing").body
    assert (alert["job"], alert["devices"], alert["action"]) == ("team/run 1", ["node-a device-1"], "fix-job")
    assert (alert["blame"], alert["rank"], alert["pid"]) == ("job", 1, 101)
    assert alert["url"] == "https://faultd.example/#/job/team%2Frun%201?attempt=1"
    assert alert["job_ended"] is None and "node-a device-1" in alert["summary"]
    assert "node-a device-1 (rank 1, pid 101)" in cluster.fdctl("alerts").stdout
    shown = cluster.fdctl("alerts", "list", alert["id"]).stdout
    assert alert["summary"] in shown and "\nJob: team/run 1\n" in shown and "\nDevices: node-a device-1" in shown
    assert alert["severity"] == "warning" and 'faultd_alerts_firing{severity="warning"} 1' in fetch(cluster, "/metrics")

    peer.send(rank_exits("team/run 1", 0, signal=15))
    final = hook.wait(revision=2).body
    assert final["job_ended"] and final["status"] == "firing"
    assert "node-a device-1" in fetch(cluster, final["report_url"].removeprefix("https://faultd.example"))

    assert "resolved" in cluster.fdctl("alerts", "ack", alert["id"]).stdout
    assert hook.wait(status="resolved").body["resolution"] == "job-ended"
    assert {post.body["id"] for post in hook.posts} == {alert["id"]}
    assert cluster.json("alerts", "--firing") == []
    assert "already resolved" in cluster.fdctl("alerts", "ack", alert["id"], status=1).stderr
    assert f"faultd WARNING {alert['id']}" in cluster.aggregator.log()


def test_an_idle_fault_keeps_its_alert_over_a_restart_and_resolves_when_it_clears(cluster, hook):
    peer = Peer(cluster)
    port_changes(peer, 3, up=False)
    alert = hook.wait(status="firing").body
    assert (alert["job"], alert["url"]) == (None, "https://faultd.example/#/device/node-a/3")
    cluster.fdctl("alerts", "ack", alert["id"])
    hook.wait(revision=2)
    wait_for(lambda: not any(sink["queued"] for sink in cluster.json("alerts", "sinks")), "empty queues")

    cluster.aggregator.stop(signal.SIGKILL)
    cluster.start_aggregator()
    settle(cluster, hook)
    assert len(hook.taken(id=alert["id"])) == 2
    assert "acked" in cluster.fdctl("alerts").stdout

    port_changes(reconnect(cluster, peer), 3, up=True)
    assert hook.wait(status="resolved", id=alert["id"]).body["resolution"] == "cleared"


def test_a_silence_outlives_a_restart_and_what_it_held_back_is_sent_when_it_is_lifted(cluster, hook):
    cluster.fdctl("alerts", "silence", "--job", "quiet", "--for", "1h")
    cluster.aggregator.stop()
    cluster.start_aggregator()
    crash_job(cluster, "quiet", "node-a")
    assert wait_for(lambda: cluster.json("alerts"), "the alert")[0]["silenced_until"]
    settle(cluster, hook)
    assert not hook.taken(job="quiet")
    assert [silence["name"] for silence in cluster.json("alerts", "silences")] == ["quiet"]
    cluster.fdctl("alerts", "unsilence", "--job", "quiet")
    hook.wait(job="quiet", status="firing")


def test_a_failure_alerts_though_the_job_was_restarted_before_we_heard_of_it(cluster, hook):
    def at(seconds_ago, process, rank, **fact):
        return event(job="again", process=process, pid=100 + rank, device=rank, time_us=now_us() - seconds_ago * 10**6,
                     **fact)

    def start(seconds_ago, process, rank):
        identity = {"step": "READY", "comm": "world", "rank": rank, "size": 2, "server": "10.9.0.0"}
        return [at(seconds_ago, process, rank, start={"uid": 1000}), at(seconds_ago, process, rank, identity=identity)]

    Peer(cluster).send(*start(300, "old0", 0), *start(300, "old1", 1), at(100, "old1", 1, exit={"signal": 9}),
                       at(80, "old0", 0, exit={"signal": 15}), *rank_starts("again", 0, 2), *rank_starts("again", 1, 2))
    alert = hook.wait(job="again").body
    assert (alert["attempt"], alert["devices"]) == (1, ["node-a device-1"])


def run_attempt(peer, job, number, signals):
    """Both ranks start, and end at once in turn, each on its signal or cleanly."""
    peer.send(*(start for rank in range(2) for start in rank_starts(job, rank, 2, process=f"{job}-{number}-{rank}")))
    for rank, how in signals.items():
        peer.send(rank_exits(job, rank, how, process=f"{job}-{number}-{rank}"))


def test_a_failed_attempt_is_recovered_by_one_that_ends_cleanly_and_by_no_other(cluster, hook):
    crash = {1: signal.SIGSEGV, 0: signal.SIGTERM}
    endings = {"fails": crash, "cancelled": {0: signal.SIGTERM, 1: signal.SIGTERM}, "cut-short": {},
               "mended": {0: 0, 1: 0}, "epilog": {0: 0, 1: 0}}
    for job, ending in endings.items():
        peer = Peer(cluster, f"node-{job}")
        run_attempt(peer, job, 1, crash)
        run_attempt(peer, job, 2, ending)
        if job in ("cut-short", "epilog"):
            cluster.fdctl("job", "end", job)
    for job in ("mended", "epilog"):
        resolved = hook.wait(status="resolved", job=job).body
        assert (resolved["attempt"], resolved["resolution"]) == (1, "recovered")
        assert hook.taken(id=resolved["id"], status="firing")
    assert sorted((alert["job"], alert["attempt"]) for alert in cluster.json("alerts", "--firing")) == [
        ("cancelled", 1), ("cut-short", 1), ("fails", 1), ("fails", 2)]


def test_late_evidence_moves_the_alert_of_an_attempt_that_was_already_replaced(cluster, hook):
    prompt, late = Peer(cluster, "prompt"), Peer(cluster, "late")
    prompt.send(*rank_starts("j", 0, 2))
    late.send(*rank_starts("j", 1, 2))
    first_exit = event(job="j", process="p1", exit={"status": -1, "signal": signal.SIGSEGV})
    prompt.send(event(job="j", process="p0", time_us=now_us() + 800_000, exit={"status": 1}))
    victim = hook.wait(devices=["prompt device-0"]).body
    prompt.send(*rank_starts("j", 0, 2, process="again"))
    hook.wait(id=victim["id"], revision=2)
    late.send(first_exit)
    assert hook.wait(devices=["late device-1"]).body["id"] == victim["id"]


def test_a_slow_job_is_a_warning_until_it_ends(cluster, hook):
    peer = Peer(cluster)
    peer.send(*rank_starts("slow", 0, 2), *rank_starts("slow", 1, 2))
    lowered = {"interval_us": 15_000_000, "npu": {"clock_mhz": 900, "rated_mhz": 1800, "load_percent": 95}}
    peer.send(*(event(device=1, metrics=lowered) for _ in range(8)))
    alert = hook.wait(severity="warning").body
    assert (alert["job"], alert["devices"], alert["reason"]) == ("slow", ["node-a device-1"], "slow")
    peer.send(rank_exits("slow", 0), rank_exits("slow", 1))
    hook.wait(id=alert["id"], status="resolved")


def test_replayed_logs_raise_nothing(cluster, hook, tmp_path):
    subprocess.run([BUILD / "sim/fd-sim", "write", "ai-core-fault", "-o", tmp_path / "logs"], check=True,
                   capture_output=True)
    for node in sorted((tmp_path / "logs").glob("worker-*")):
        cluster.replay(node.name, node, "old")
    assert cluster.final_report("old")["Verdict"]["state"] == "confirmed"
    settle(cluster, hook)
    assert [alert["job"] for alert in cluster.json("alerts")] == [None]


def test_a_sink_that_hangs_delays_no_other_and_one_that_fails_gets_its_alerts_later(tmp_path, hook):
    with socket.create_server(("127.0.0.1", 0)) as deaf, Webhook(lambda body: (503, {})) as failing:
        config = tmp_path / "aggregator.conf"
        config.write_text(f"webhook = http://127.0.0.1:{deaf.getsockname()[1]}/hush\n"
                          f"webhook = {failing.url}/?key=hush\nwebhook = {hook.url}\n")
        with Cluster(tmp_path, "--config", config) as cluster:
            settle(cluster, hook)
            wait_for(lambda: cluster.json("alerts", "sinks")[2]["failure"] == "HTTP status 503", "the failure")
            sinks = cluster.json("alerts", "sinks")
            assert (sinks[1]["queued"], sinks[1]["failure"]) == (1, None)
            assert "hush" not in str(sinks) + cluster.aggregator.log() + fetch(cluster, "/metrics")
            cluster.aggregator.stop(signal.SIGKILL)
            failing.answer = hook.answer
            cluster.start_aggregator()
            assert failing.wait().body == hook.posts[0].body


def test_a_message_that_is_always_refused_holds_up_no_other(cluster, hook):
    hook.answer = lambda body: (400 if body["devices"] == ["odd device-0"] else 200, {})
    port_changes(Peer(cluster, "odd"), 0, up=False)
    wait_for(lambda: hook.posts, "the first try")
    settle(cluster, hook)


def signature(key, message):
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


def test_chat_messages_are_signed_and_an_error_in_the_answer_is_a_failure(tmp_path):
    with Webhook(lambda body: (200, {"code": 0, "errcode": 0})) as chat, \
            Cluster(tmp_path, f"--feishu={chat.url}/feishu#secret=one", f"--slack={chat.url}/slack",
                    f"--dingtalk={chat.url}/dingtalk?access_token=t#secret=two",
                    f"--wecom={chat.url}/wecom") as cluster:
        assert cluster.fdctl("alerts", "test").stdout.count(": ok\n") == 5
        posts = {urllib.parse.urlsplit(post.path).path: post for post in chat.posts}
        feishu = posts["/feishu"].body
        assert feishu["sign"] == signature(f"{feishu['timestamp']}\none", "")
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(posts["/dingtalk"].path).query))
        assert query["access_token"] == "t" and query["sign"] == signature("two", f"{query['timestamp']}\ntwo")
        assert "a test" in posts["/wecom"].body["text"]["content"] and "a test" in posts["/slack"].body["text"]

        chat.answer = lambda body: (200, {"code": 19021, "errcode": 310000})
        assert cluster.fdctl("alerts", "test", status=1).stdout.splitlines() == [
            "journal: ok", "feishu-1: failed: feishu error 19021", "dingtalk-1: failed: dingtalk error 310000",
            "wecom-1: failed: wecom error 310000", "slack-1: ok"]
        assert cluster.json("alerts") == []


def texts(chat):
    return [post.body["text"]["content"] for post in chat.taken()]


def test_a_storm_reaches_a_chat_as_a_digest_at_its_pace_also_over_a_restart_and_a_test(tmp_path, hook):
    with Webhook(lambda body: (200, {"errcode": 0})) as chat, \
            Cluster(tmp_path, "--wecom", chat.url, "--webhook", hook.url) as cluster:
        settle(cluster, hook, "first")
        wait_for(lambda: cluster.json("alerts", "sinks")[2]["sent"], "the first message")
        chat.answer = lambda body: (503, {})
        for node in range(30):
            port_changes(Peer(cluster, f"node-{node}"), 0, up=False)
        wait_for(lambda: len(hook.taken()) == 31, "the storm")
        settle(cluster, hook, "newest")
        cluster.aggregator.stop(signal.SIGKILL)
        cluster.start_aggregator()
        chat.answer = lambda body: (200, {"errcode": 0})
        cluster.fdctl("alerts", "test")
        wait_for(lambda: len(chat.taken()) == 3, "the digest and the test")

        [digest] = [text for text in texts(chat) if text.startswith("faultd DIGEST of 31 alerts: 31 firing")]
        assert "newest" in digest.splitlines()[2] and len(digest.encode()) <= 2048
        assert all(f"node-{node} device-0" in digest for node in range(30))
        assert all(later.arrived_s - post.arrived_s > 60 / 20 for post, later in itertools.pairwise(chat.posts))


def test_a_chat_that_says_too_fast_is_left_alone_for_as_long_as_it_asks(tmp_path, hook):
    with Webhook(lambda body: (200, {}) if slack.posts else (429, {}, ("Retry-After", "3"))) as slack, \
            Webhook(lambda body: (200, {"errcode": 410100})) as dingtalk, \
            Cluster(tmp_path, "--slack", slack.url, "--dingtalk", dingtalk.url, "--webhook", hook.url) as cluster:
        settle(cluster, hook, "first")
        wait_for(lambda: slack.posts, "the first try")
        settle(cluster, hook, "second")
        taken = slack.wait()
        assert taken.arrived_s - slack.posts[0].arrived_s >= 3 and "DIGEST of 2 alerts" in taken.body["text"]

        wait_for(lambda: cluster.json("alerts", "sinks")[2]["paused_until"], "the pause")
        assert "dingtalk-1: failed: it asked for a pause" in cluster.fdctl("alerts", "test", status=1).stdout
        assert len(dingtalk.posts) == 1


def test_mistakes_are_named(cluster):
    for words, status, message in (("ack", 2, "expected ack ID"), ("ack nope", 1, "unknown alert"),
                                   ("silence", 2, "give one of"), ("silence --job j --for 5", 2, "such as"),
                                   ("silence --node nope", 1, "unknown node"), ("unsilence --job j", 1, "not silenced"),
                                   ("list nope", 1, "unknown alert"), ("shout", 2, "unknown action")):
        assert message in cluster.fdctl("alerts", *words.split(), status=status).stderr


def test_a_bad_url_is_refused_without_being_shown(tmp_path):
    done = subprocess.run([PROGRAMS / "fd-aggregator", "--config", "/dev/null", "--state-dir", tmp_path, "--check",
                           "--slack", "hooks.example/hush"], capture_output=True, text=True)
    assert done.returncode == 2 and "--slack" in done.stderr and "hush" not in done.stderr
