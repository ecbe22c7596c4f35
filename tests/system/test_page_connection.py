"""The page tells an aggregator that has stopped from one that is slow."""
import contextlib
import http.server
import signal
import threading
import urllib.request

from tests.cluster import PATIENCE_S, wait_for
from tests.system.pages import change_view, open_hurried


@contextlib.contextmanager
def holding_reports(cluster, until):
    """A proxy that answers no request for a report before the event. Gives its URL, and the paths it was asked for."""
    paths = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            if "/report" in self.path:
                until.wait(PATIENCE_S)
            with urllib.request.urlopen(cluster.server + self.path) as answer, contextlib.suppress(OSError):
                self.send_response(answer.status)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(answer.read())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", paths
        finally:
            until.set()
            server.shutdown()


def test_a_stopped_aggregator_gets_a_banner_until_it_goes_on(browser, cluster):
    open_hurried(browser, cluster.server)
    change_view(browser, "fleet")
    cluster.aggregator.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: browser.shows("#connection", "Aggregator unreachable"), "the banner", timeout_s=25)
    finally:
        cluster.aggregator.process.send_signal(signal.SIGCONT)
    browser.wait(lambda: not browser.shows("#connection", "unreachable"))


def test_a_slow_report_is_awaited_without_a_banner(browser, troubled):
    answer = threading.Event()
    with holding_reports(troubled, answer) as (server, paths):
        open_hurried(browser, server)
        change_view(browser, "jobs")
        browser.click("#jobs a[href$=twice]")
        wait_for(lambda: any("/report" in path for path in paths), "the request")
        # Twenty probes take a minute by the hurried page's clock.
        until = paths.count("/healthz") + 20
        browser.wait(lambda: browser.shows("#connection", "unreachable") or paths.count("/healthz") > until)
        assert not browser.shows("#connection", "unreachable")
        assert sum("/report" in path for path in paths) == 1
        answer.set()
        browser.wait_for_text("#verdict", "node-a device-2")
