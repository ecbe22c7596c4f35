"""Alerts as Debian's Prometheus Alertmanager holds them."""
import json
import urllib.request

from tests.cluster import Cluster, Daemon, free_ports, wait_for
from tests.faults import port_changes
from tests.wire import Peer

REMINDER_S = 60


def active_alerts(url):
    """None while it is not listening."""
    try:
        with urllib.request.urlopen(f"{url}/api/v2/alerts") as answer:
            return json.load(answer)
    except OSError:
        return None


def test_an_incident_is_one_alert_that_is_updated_repeated_and_resolved(tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    url = f"http://{address}"
    config = tmp_path / "alertmanager.yml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    manager = Daemon(["prometheus-alertmanager", f"--config.file={config}", f"--storage.path={tmp_path / 'data'}",
                      f"--web.listen-address={address}", "--cluster.listen-address="], tmp_path / "alertmanager.log")
    try:
        manager.wait_for(lambda: active_alerts(url) == [], "Alertmanager")
        with Cluster(tmp_path, "--alertmanager", url) as cluster:
            peer = Peer(cluster)
            port_changes(peer, 3, up=False)
            [alert] = wait_for(lambda: active_alerts(url), "the alert")
            incident = cluster.json("alerts")[0]["id"]
            assert alert["labels"] == {"alertname": "FaultdFault", "severity": "critical", "incident": incident}
            assert alert["annotations"]["devices"] == "node-a device-3"
            assert alert["generatorURL"] == f"{cluster.server}/#/device/node-a/3"

            cluster.fdctl("alerts", "ack", incident)
            wait_for(lambda: "acknowledged_by" in active_alerts(url)[0]["annotations"], "the update")
            assert len(active_alerts(url)) == 1

            # It forgets every alert when it restarts.
            manager.stop()
            manager.start()
            wait_for(lambda: active_alerts(url), "the reminder", 2 * REMINDER_S)

            port_changes(peer, 3, up=True)
            wait_for(lambda: active_alerts(url) == [], "the resolution")
            assert "alertmanager-1: ok" in cluster.fdctl("alerts", "test").stdout
            assert active_alerts(url)[0]["labels"]["alertname"] == "FaultdTest"
    finally:
        manager.stop()
