"""The example rules, scrape configuration and dashboard, in the real Prometheus."""
import json
import re
import shutil
import urllib.request
from urllib.parse import urlencode

import pytest

from tests.cluster import SOURCE, Cluster, Daemon, free_ports
from tests.faults import ecc_alarm, past_job
from tests.private_root import output_of
from tests.webhook import Webhook
from tests.wire import Peer, event, now_us, rank_starts

EXAMPLES = SOURCE / "deploy/prometheus"
DASHBOARD = json.loads((SOURCE / "deploy/grafana/faultd.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]


class Prometheus:
    """Runs the example configuration against the cluster, only faster."""

    def __init__(self, folder, cluster):
        shutil.copytree(EXAMPLES, folder)
        for name in ("ca.pem", "read.token"):
            shutil.copy(cluster.trust_dir / name, folder)
        configuration = folder / "prometheus.yml"
        configuration.write_text("global: {scrape_interval: 200ms, evaluation_interval: 200ms}\n" +
                                 configuration.read_text().replace("faultd.example.org:7441",
                                                                   f"127.0.0.1:{cluster.http_port}"))
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        self.daemon = Daemon(["prometheus", f"--config.file={configuration}", f"--storage.tsdb.path={folder}/data",
                              f"--web.listen-address={self.address}"], folder / "log")

    def get(self, path, **parameters):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}") as answer:
            return json.load(answer)["data"]

    def query(self, expression):
        """With the dashboard's variables filled in as Grafana does for "All"."""
        filled = expression.replace("$instance", ".*").replace("$__rate_interval", "1m")
        return self.get("query", query=filled)["result"]

    def rules(self):
        return [rule for group in self.get("rules")["groups"] for rule in group["rules"]]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """Watches a cluster in which every metric has a sample."""
    folder = tmp_path_factory.mktemp("prometheus")
    acting = ("--act", "slurm", "--scontrol", shutil.which("false"))
    with Webhook() as hook, Cluster(folder / "cluster", "--webhook", hook.url, *acting, secure=True) as cluster:
        peer = Peer(cluster, "node-a", cluster.fdctl("enroll", "node-a").stdout.strip())
        past_job(cluster, peer, "earlier", 2)
        peer.send(*rank_starts("steady", 0, 1), ecc_alarm(7), *(
            event(job="steady", process="p0", time_us=now_us() - (40 - step) * 10**6,
                  progress={"source": "FRAMEWORK", "series": 1, "step": step, "step_us": 10**6}) for step in range(40)))
        server = Prometheus(folder / "server", cluster)
        try:
            server.daemon.wait_for(lambda: "ready to receive web requests" in server.daemon.log(), "Prometheus")
            server.daemon.wait_for(lambda: server.query("count_over_time(faultd_device_service[1m]) > 1"), "scrapes")
            yield server
        finally:
            server.daemon.stop()


def selectors(expression):
    return re.findall(r"faultd_\w+(?:{.*?})?", expression)


@pytest.mark.parametrize("cases", ["prometheus_rules.yml", "prometheus_long_rules.yml"])
def test_each_rule_fires_in_trouble_and_only_then(cases):
    assert "SUCCESS" in output_of("promtool", "test", "rules", SOURCE / "tests/system" / cases)


def test_the_rules_run_and_select_series_that_exist(prometheus):
    prometheus.daemon.wait_for(lambda: {rule["health"] for rule in prometheus.rules()} == {"ok"}, "the rules to run")
    used = {selector for rule in prometheus.rules() for selector in selectors(rule["query"])}
    assert len(prometheus.rules()) == 14 and len(used) > 10
    assert [selector for selector in used if not prometheus.query(selector)] == []


def test_each_query_of_the_dashboard_gives_series_with_the_labels_of_its_legend(prometheus):
    targets = [target for panel in PANELS for target in panel["targets"]]
    assert len(targets) > 20
    for target in targets:
        results, labels = prometheus.query(target["expr"]), re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        assert results and all(set(labels) <= set(result["metric"]) for result in results), target


def test_the_dashboard_follows_its_variables(prometheus):
    variables = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variables["instance"]["query"]).groups()
    assert label in prometheus.query(metric)[0]["metric"] and variables["datasource"]["type"] == "datasource"
    assert {panel["datasource"]["uid"] for panel in PANELS} == {"${datasource}"}
    assert all('instance=~"$instance"' in selector
               for panel in PANELS for target in panel["targets"] for selector in selectors(target["expr"]))
