"""What the browser tests of the aggregator's page share."""
import contextlib
import threading

from tests.cluster import Cluster, wait_for
from tests.faults import ecc_alarm
from tests.wire import Peer, event, now_us

CARD_FAULT, SECOND_US = "FD_AICORE_HARDWARE", 1_000_000


def visit(browser, cluster, path, selector, words):
    browser.open("about:blank")
    browser.open(f"{cluster.server}/#/{path}")
    browser.wait_for_text(selector, words)


def await_all_parts(browser):
    """Unless the aggregator is unreachable. Of parts in a row, only the first shows that it is loading."""
    browser.wait(lambda: not browser.all(".loading:not(.stale *)"))


def shoot(browser, name):
    """In both schemes, and on a phone, where nothing may stick out sideways."""
    await_all_parts(browser)
    for scheme in ("dark", "light"):
        browser.use_scheme(scheme)
        browser.screenshot(f"page-{name}-{scheme}")
    assert browser.overflow_on_a_phone(f"page-{name}-narrow") <= 0


def open_hurried(browser, server):
    """The views that `change_view` then shows have timeouts, and so refreshes, a tenth as long."""
    browser.open(f"{server}/#/no-such-view")
    browser.evaluate("const set = setTimeout; window.setTimeout = (action, ms) => set(action, ms / 10)")


def change_view(browser, path):
    """Without loading the page anew."""
    browser.evaluate(f"location.hash = '#/{path}'; await new Promise(done => addEventListener('hashchange', done))")
    await_all_parts(browser)


def run_attempt(peer, job, began_s_ago, culprit=None, runs_on=False):
    """Four ranks, for 20 s unless it `runs_on`. A `culprit` is a device that fails it."""
    start_us = now_us() - began_s_ago * SECOND_US
    ranks = [{"job": job, "process": f"{job}-{began_s_ago}-{rank}", "pid": 100 + rank, "device": rank}
             for rank in range(4)]
    events = [event(**who, time_us=start_us, **fact) for rank, who in enumerate(ranks) for fact in (
        {"start": {"uid": 1000}},
        {"identity": {"step": "READY", "comm": "world", "rank": rank, "size": 4, "server": "10.9.0.1"}})]
    if culprit is not None:
        events.append(event(**ranks[culprit], time_us=start_us + 15 * SECOND_US, fault={"code": CARD_FAULT},
                            text=f"line of device {culprit}"))
    ending = {"status": 0} if culprit is None else {"status": -1, "signal": 6}
    exits = [event(**who, time_us=start_us + 20 * SECOND_US, exit=ending) for who in ranks if not runs_on]
    peer.send(*events, *exits)


@contextlib.contextmanager
def reporting(*peers):
    """Keeps their nodes from going silent."""
    over = threading.Event()

    def beat():
        while not over.wait(0.5):
            for peer in peers:
                peer.send()
    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextlib.contextmanager
def troubled_cluster(folder):
    """The job "twice" failed on device 1 of node-a, and then on device 2. "fine" ended well on node-b. "again" failed
    on node-c, and has run anew for 85 s. A card of node-d is out of service, and node-e is in maintenance.
    node-f has stopped reporting.
    """
    with Cluster(folder) as cluster:
        a, b, c, d, e = peers = [Peer(cluster, f"node-{letter}") for letter in "abcde"]
        run_attempt(a, "twice", 200, culprit=1)
        run_attempt(a, "twice", 100, culprit=2)
        run_attempt(b, "fine", 100)
        run_attempt(c, "again", 200, culprit=3)
        run_attempt(c, "again", 85, runs_on=True)
        d.send(ecc_alarm(5))
        for peer in (e, Peer(cluster, "node-f")):
            peer.send(event(device=0, port={"up": True}))
        with reporting(*peers):
            cluster.fdctl("node", "maintain", "node-e", "--for", "2h")
            for job in ("twice", "fine"):
                cluster.fdctl("job", "end", job)
            wait_for(lambda: len(cluster.json("alerts")) == 4, "the incidents")
            yield cluster
