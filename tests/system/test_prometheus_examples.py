"""The example rules and scrape configuration."""
import re
import shutil
import urllib.request

from tests.cluster import Cluster
from tests.private_root import SOURCE, output_of

EXAMPLES = SOURCE / "deploy/prometheus"


def test_promtool_accepts_the_configuration_and_its_rules(tmp_path, fdctl):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    fdctl("trust", tmp_path)
    assert "6 rules found" in output_of("promtool", "check", "config", tmp_path / "prometheus.yml")


def test_each_rule_fires_in_trouble_and_only_then():
    assert "SUCCESS" in output_of("promtool", "test", "rules", SOURCE / "tests/system/prometheus_rules.yml")


def test_the_rules_use_metrics_that_exist(tmp_path):
    with Cluster(tmp_path) as cluster, urllib.request.urlopen(cluster.server + "/metrics") as answer:
        served = {line.split()[0] for line in answer.read().decode().splitlines()}
    served |= {series.split("{")[0] for series in served}
    used = set(re.findall(r"faultd_\w+(?:{.*?})?", (EXAMPLES / "rules.yml").read_text()))
    assert used and used <= served
