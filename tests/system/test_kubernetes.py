"""The manifests, installed as docs/schedulers.md says, and acting, against a real API server on loopback.

The tests share that server, in order. ClusterD is a stand-in.
"""
import base64
import json
import os
import re
import secrets
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest

from tests import wire
from tests.act.acting import NO_BREAKER, await_action, report_fault
from tests.act.api_server import ApiClient, Front
from tests.act.clusterd import RECEIPT, ClusterD
from tests.act.steps import Mark
from tests.cluster import PATIENCE_S, PROGRAMS, SOURCE, Cluster, Daemon, free_ports, wait_for
from tests.limits import require
from tests.manual import documented, examples
from tests.private_root import output_of
from tests.webhook import Webhook
from tests.wire import Peer

TOOLS = Path(os.environ.get("FAULTD_CACHE", "/var/cache/faultd")) / "kubernetes"
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker-0", "labels": {"faultd/agent": "true"}}}


def install_tools():
    if (TOOLS / "bin/kubectl").exists():
        return
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is missing; it is needed to install kube-apiserver and etcd from conda-forge")
    output_of("micromamba", "create", "--yes", "--prefix", TOOLS, "--override-channels", "--channel", "conda-forge",
              "kubernetes-server", "kubernetes-client", "etcd")


def start_servers(folder):
    """Returns their Daemons, and writes `folder`/kubeconfig."""
    require("Kubernetes' API server", memory_mb=1000, disk_mb=500, folder=folder)
    clients, peers, api = free_ports(3)
    etcd, key, token = f"http://127.0.0.1:{clients}", folder / "accounts.key", secrets.token_hex()
    output_of("openssl", "genrsa", "-out", key)
    (folder / "users.csv").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").write_text(json.dumps({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{api}",
                                                  "certificate-authority": str(folder / "apiserver.crt")}}]}))
    return [
        Daemon([TOOLS / "bin/etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={etcd}", "--unsafe-no-fsync",
                f"--advertise-client-urls={etcd}", f"--listen-peer-urls=http://127.0.0.1:{peers}"],
               folder / "etcd.log"),
        Daemon([TOOLS / "bin/kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={folder}", f"--secure-port={api}",
                "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                f"--token-auth-file={folder}/users.csv", f"--service-account-key-file={key}",
                f"--service-account-signing-key-file={key}", "--service-account-issuer=https://127.0.0.1",
                "--disable-admission-plugins=ServiceAccount", "--allow-privileged", "--authorization-mode=RBAC"],
               folder / "apiserver.log")]


def kubectl(*arguments, **options):
    return output_of("kubectl", "--namespace=faultd", *arguments, **options)


def get(kind, name):
    return json.loads(kubectl("get", kind, name, "--output=json"))


def follow_manual(heading, folder):
    output_of("bash", "-euo", "pipefail", "-c", documented("schedulers.md", heading), cwd=folder)


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    install_tools()
    folder = tmp_path_factory.mktemp("kubernetes")
    shutil.copytree(SOURCE / "deploy/kubernetes", folder / "deploy/kubernetes")
    servers = start_servers(folder)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", f"{PROGRAMS}:{TOOLS}/bin:{os.environ['PATH']}")
            patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
            patch.setenv("KUBECACHEDIR", str(folder / "cache"))
            servers[1].wait_for(lambda: kubectl("get", "--raw=/readyz", status=None) == "ok", "the API server")
            kubectl("create", "--filename=-", input=json.dumps(NODE))
            follow_manual("Kubernetes", folder)
            yield folder
    finally:
        for server in servers:
            server.process.kill()
            server.process.wait()


def pod_of(kind, name):
    """What the workload's controller would create."""
    workload = get(kind, name)["spec"]
    spec = workload["template"]["spec"]
    for claim in workload.get("volumeClaimTemplates", []):
        spec["volumes"].append({"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "claim"}})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def test_the_manifests_pass_strict_validation_without_a_warning():
    applied = kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--kustomize",
                      SOURCE / "deploy/kubernetes")
    assert "daemonset.apps/fd-agent" in applied and "statefulset.apps/fd-aggregator" in applied


def test_the_aggregator_is_admitted_as_restricted_and_the_agent_as_privileged():
    def admit(pod, status):
        kubectl("create", "--dry-run=server", "--filename=-", input=json.dumps(pod), status=status)

    admit(pod_of("daemonset", "fd-agent"), status=0)
    kubectl("label", "--overwrite", "namespace", "faultd", "pod-security.kubernetes.io/enforce=restricted")
    admit(pod_of("statefulset", "fd-aggregator"), status=0)
    admit(pod_of("daemonset", "fd-agent"), status=1)
    kubectl("label", "--overwrite", "namespace", "faultd", "pod-security.kubernetes.io/enforce=privileged")


def agent_pod(node="worker-0", **changes):
    """One that exists, on that node."""
    pod = pod_of("daemonset", "fd-agent")
    pod["metadata"] = {"generateName": "fd-agent-"}
    pod["spec"].update(nodeName=node, **changes)
    return json.loads(kubectl("create", "--filename=-", "--output=json", input=json.dumps(pod)))


def token_of(pod, audience="faultd"):
    """As its kubelet would get it."""
    return kubectl("create", "token", pod["spec"]["serviceAccountName"], f"--audience={audience}",
                   "--bound-object-kind=Pod", f"--bound-object-name={pod['metadata']['name']}").strip()


class Container:
    """A pod's one container as plain processes: its volumes are folders, and its addresses are on loopback."""

    def __init__(self, pod, folder, replacements, *flags):
        self.pod = pod
        self.spec = pod["spec"]["containers"][0]
        self.replacements = {**replacements, "/etc/faultd": f"{folder}/etc/faultd"}
        self.environment = {**os.environ, **{variable["name"]: self.local(variable.get("value", "worker-0"))
                                             for variable in self.spec["env"]}}
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in self.spec["volumeMounts"]:
            for name, text in self.files(volumes[mount["name"]]).items():
                path = Path(self.local(mount["mountPath"])) / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        self.daemon = Daemon([*map(self.local, self.spec["command"]), f"--state-dir={folder}/state", *flags],
                             folder / "log", env=self.environment)

    def local(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return text

    def files(self, volume):
        if "configMap" in volume:
            data = get("configmap", volume["configMap"]["name"])["data"]
            return {name: self.local(text) for name, text in data.items()}
        if "serviceAccountToken" in volume:
            wanted = volume["serviceAccountToken"]
            return {wanted["path"]: token_of(self.pod, wanted["audience"])}
        if "projected" in volume:
            return dict(file for source in volume["projected"]["sources"] for file in self.files(source).items())
        data = get("secret", volume["secret"]["secretName"])["data"] if "secret" in volume else {}
        return {name: base64.b64decode(text).decode() for name, text in data.items()}

    def run(self, *command, status=0):
        return output_of(*map(self.local, command), env=self.environment, status=status)


@pytest.fixture
def start_aggregator(api, token, tmp_path, request, monkeypatch):
    """Starts the manifests' aggregator, and returns it with what turns the pods' addresses into its own."""
    account = tmp_path / "account"
    account.mkdir()
    shutil.copy(api.ca_file, account / "ca.crt")
    (account / "token").write_text(token)
    (account / "namespace").write_text("faultd")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.port))
    agents, http = free_ports(2)
    replacements = {"0.0.0.0": "127.0.0.1", "fd-aggregator.faultd.svc": "127.0.0.1", ":7440": f":{agents}",
                    ":7441": f":{http}", "$(NODE)": "worker-0"}

    def start():
        pod = pod_of("statefulset", "fd-aggregator")
        assert pod["spec"]["serviceAccountName"] == "fd-aggregator"
        aggregator = Container(pod, tmp_path / "aggregator", replacements, f"--kubernetes-account-dir={account}")
        request.addfinalizer(aggregator.daemon.stop)
        aggregator.daemon.wait_for(lambda: "listening" in aggregator.daemon.log(), "the aggregator")
        return aggregator, replacements
    return start


def test_the_daemons_connect_with_the_manifests_settings_and_the_pods_token(start_aggregator, tmp_path, request):
    aggregator, replacements = start_aggregator()
    agent = Container(agent_pod(), tmp_path / "agent", replacements)
    request.addfinalizer(agent.daemon.stop)
    wait_for(lambda: '"reporting"' in aggregator.run("fdctl", "nodes", "--json", status=None), "the agent")
    aggregator.run(*aggregator.spec["livenessProbe"]["exec"]["command"])
    assert "accepts worker-0" in agent.run(*agent.spec["readinessProbe"]["exec"]["command"])
    assert re.search("ok +pod tokens +the API", output_of(*aggregator.daemon.command, "--check"))
    assert '"secret' not in json.dumps(agent.pod["spec"]["volumes"])


def test_a_token_of_the_first_releases_secret_holds_until_the_manual_retires_it(installed, start_aggregator, tmp_path):
    def check_old_agent():
        return output_of("fd-agent", "--check", "--config", os.devnull, "--node=worker-0", f"--state-dir={tmp_path}",
                         aggregator.local("--aggregator=tls+tcp://fd-aggregator.faultd.svc:7440"),
                         f"--ca-file={installed}/trust/ca.pem", f"--token-file={tmp_path}/worker-0", status=None)

    (tmp_path / "worker-0").write_text(output_of("fdctl", "enroll", "--trust-dir", installed / "trust", "worker-0"))
    kubectl("create", "secret", "generic", "fd-agent", f"--from-file={tmp_path}/worker-0")
    aggregator, _ = start_aggregator()
    assert "accepts worker-0" in check_old_agent()
    follow_manual("Retiring the nodes' Secret", installed)
    aggregator.daemon.stop()
    aggregator.daemon.log_path.unlink()
    aggregator, _ = start_aggregator()
    assert "was not made for that name" in check_old_agent()
    assert kubectl("get", "secrets", "--output=name").split() == ["secret/fd-aggregator"]


def test_the_default_install_has_only_the_rights_for_reviews():
    def rights(account, namespace):
        listed = kubectl("auth", "can-i", "--list", f"--as=system:serviceaccount:faultd:{account}", "-n", namespace)
        return {" ".join(line.split()) for line in listed.splitlines()}

    anybody, reviews = rights("default", "faultd"), "tokenreviews.authentication.k8s.io [] [] [create]"
    assert rights("fd-agent", "faultd") == anybody
    assert rights("fd-aggregator", "faultd") - anybody == {reviews, "pods [] [] [get]"}
    assert rights("fd-aggregator", "default") - anybody == {reviews}


@pytest.fixture(scope="module")
def api(installed):
    """With an administrator's rights."""
    config = json.loads((installed / "kubeconfig").read_text())
    port = int(config["clusters"][0]["cluster"]["server"].rpartition(":")[2])
    return ApiClient(port, installed / "apiserver.crt", config["users"][0]["user"]["token"])


@pytest.fixture(scope="module")
def token():
    return kubectl("create", "token", "fd-aggregator")


@pytest.fixture
def front(api, token, tmp_path, monkeypatch):
    with Front(tmp_path / "account", token, api) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def new_node(api):
    return lambda: api("POST", "nodes", {"metadata": {"generateName": "node-"}})["metadata"]["name"]


@pytest.fixture
def mark(front, new_node):
    return Mark("kubernetes", new_node(), account_dir=front.folder)


@pytest.fixture
def reviewing(front):
    with Cluster(front.folder.parent / "cluster", "--kubernetes-agent-account", "fd-agent", "--kubernetes-account-dir",
                 front.folder, secure=True) as cluster:
        yield cluster


@pytest.mark.parametrize("names_the_node", [True, False], ids=["from 1.30", "before 1.30"])
def test_a_pods_token_proves_its_own_node_and_no_other_token_proves_any(reviewing, front, new_node, names_the_node):
    def forward_as_an_older_server(call):
        status, answer = front.forward(call)
        answer["status"].get("user", {}).get("extra", {}).pop("authentication.kubernetes.io/node-name", None)
        return status, answer

    front.answer = front.forward if names_the_node else forward_as_an_older_server
    node = new_node()
    pod = agent_pod(node)
    good = token_of(pod)
    Peer(reviewing, node, good).send()
    assert [call.method for call in front.calls] == (["POST"] if names_the_node else ["POST", "GET"])
    assert f"of a pod on {node}" in Peer(reviewing, "worker-0", good).offer().message
    for wrong, cause in ((token_of(pod, "another"), "audience"),
                         (token_of(agent_pod(node, serviceAccountName="fd-aggregator")), "service account"),
                         (kubectl("create", "token", "fd-agent", "--audience=faultd").strip(), "bound to no pod"),
                         (good.rpartition(".")[0] + ".AAAA", "does not accept")):
        refusal = Peer(reviewing, node, wrong).offer()
        assert refusal.status == wire.UNAUTHORIZED and cause in refusal.message


def test_a_token_holds_while_the_api_server_is_away_and_ends_with_its_pod(reviewing, front, api):
    pod = agent_pod()
    peer = Peer(reviewing, "worker-0", token_of(pod))
    peer.send()
    front.answer = lambda call: (503, {})
    kubectl("delete", "pod", pod["metadata"]["name"], "--force")
    wait_for(lambda: peer.send() and "answered 503" in reviewing.aggregator.log(), "a second review", pause_s=0.2)
    peer.send()
    front.answer = front.forward
    wait_for(lambda: "its pod is gone" in peer.offer().message, "the refusal", pause_s=0.2)


def acting_cluster(front, scheduler, *flags):
    return Cluster(front.folder.parent / "cluster", "--act", scheduler, "--kubernetes-account-dir", front.folder,
                   *NO_BREAKER, *flags, secure=True)


def await_outcome(cluster, *wanted):
    return await_action(lambda: cluster.json("actions"), *wanted)


def marks_on(api, name):
    """Whether the node is cordoned, has faultd's annotation, and has its condition."""
    node = api("GET", f"nodes/{name}")
    return (node["spec"].get("unschedulable", False), "faultd/mark" in node["metadata"].get("annotations", {}),
            any((condition["type"], condition["status"]) == ("FaultdOutOfService", "True")
                for condition in node["status"].get("conditions", [])))


def events_of(api, name):
    events = api("GET", f"namespaces/default/events?fieldSelector=involvedObject.name%3D{name}")["items"]
    return sorted(event["reason"] for event in events)


def grant(heading, installed, mark):
    follow_manual(heading, installed)
    wait_for(lambda: mark.step("probe", None).status == "done", "the rights")
    pod = pod_of("statefulset", "fd-aggregator")["spec"]
    settings = get("configmap", pod["volumes"][0]["configMap"]["name"])["data"]["aggregator.conf"]
    assert f"\nact = {mark.fields['scheduler']}\n" in settings


def test_a_missing_right_shows_and_the_manuals_roles_let_the_aggregator_cordon_and_release(installed, api, front, mark):
    node = mark.node
    mark.step("probe", "failed", "may not get nodes, patch nodes, patch nodes/status, create events in default")
    with acting_cluster(front, "kubernetes") as cluster:
        report_fault(cluster, node)
        report_fault(cluster, "stranger")
        assert 'cannot get resource "nodes"' in await_outcome(cluster, node, "take-out", "failing")["detail"]
        grant("Cordoning in Kubernetes", installed, mark)
        await_outcome(cluster, node, "take-out", "done")
        assert marks_on(api, node) == (True, True, True)
        assert re.search(r"Warning +OutOfService .* faultd ", kubectl("describe", "node", node))
        wait_for(lambda: "no node of this name" in await_outcome(cluster, "stranger", "take-out", "failing")["detail"],
                 "the unknown node's failure")
        cluster.fdctl("node", "release", node, "--force")
        await_outcome(cluster, node, "bring-back", "done")
    assert marks_on(api, node) == (False, False, False)
    assert events_of(api, node) == ["BackInService", "OutOfService"]


def test_a_crash_between_a_cordon_and_its_record_cordons_nothing_twice(api, front, new_node):
    for is_uncordoned_meanwhile in False, True:
        node, killed = new_node(), threading.Event()

        def forward_and_kill(call):
            answer = front.forward(call)
            if call.cordons():
                cluster.aggregator.stop(signal.SIGKILL)
                killed.set()
            return answer

        with acting_cluster(front, "kubernetes") as cluster:
            front.answer = forward_and_kill
            report_fault(cluster, node)
            assert killed.wait(PATIENCE_S)
            front.answer = front.forward
            if is_uncordoned_meanwhile:
                kubectl("uncordon", node)
            cluster.start_aggregator()
            await_outcome(cluster, node, "take-out", "left" if is_uncordoned_meanwhile else "done")
            assert len([row for row in cluster.json("actions")
                        if (row["node"], row["action"]) == (node, "take-out")]) == 1
        assert len([call for call in front.calls if call.cordons() and node in call.path]) == 1
        assert marks_on(api, node)[0] != is_uncordoned_meanwhile
        assert events_of(api, node).count("OutOfService") != is_uncordoned_meanwhile
        shutil.rmtree(cluster.folder)


def test_a_hanging_api_server_delays_no_alert_and_a_busy_one_gets_its_pause(api, front, new_node):
    asked, alerted, times_s = threading.Event(), threading.Event(), []
    first, second = new_node(), new_node()

    def hang_then_refuse(call):
        if not asked.is_set():
            asked.set()
            alerted.wait(PATIENCE_S)
            times_s.append(time.monotonic())
            return 429, {"message": "Too many requests"}, ("Retry-After", 4)
        if first in call.path:
            times_s.append(time.monotonic())
        return front.forward(call)

    front.answer = hang_then_refuse
    with Webhook() as webhook, acting_cluster(front, "kubernetes", "--webhook", webhook.url) as cluster:
        report_fault(cluster, first)
        assert asked.wait(PATIENCE_S)
        report_fault(cluster, second)
        webhook.wait(devices=[f"{second} device-2"])
        assert len(front.calls) == 1
        alerted.set()
        assert "429" in await_outcome(cluster, first, "take-out", "failing")["detail"]
        await_outcome(cluster, first, "take-out", "done")
    assert times_s[1] - times_s[0] >= 4


def test_repeated_steps_write_nothing_more_and_spare_other_conditions(api, front, mark):
    api("PATCH", f"nodes/{mark.node}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    for step in "take_out", "take_out", "inspect", "bring_back", "bring_back":
        mark.step(step, "done")
    assert len([call for call in front.calls if call.method == "PATCH"]) == 4
    assert events_of(api, mark.node) == ["BackInService", "OutOfService"]
    assert [condition["type"] for condition in get("node", mark.node)["status"]["conditions"]] == ["Ready"]


def before_first_write(front, disturb):
    def answer(call):
        if call.method == "PATCH":
            front.answer = front.forward
            disturb()
        return front.forward(call)

    front.answer = answer


def test_after_a_conflict_the_node_is_read_again(api, front, mark):
    before_first_write(front, lambda: kubectl("label", "node", mark.node, "rack=7"))
    mark.step("take_out", "done")
    assert [call.method for call in front.calls[:4]] == ["GET", "PATCH"] * 2
    assert marks_on(api, mark.node) == (True, True, True)


def test_a_persons_cordon_that_wins_the_race_stays(api, front, mark):
    before_first_write(front, lambda: kubectl("cordon", mark.node))
    mark.step("take_out", "left", "somebody else's cordon")
    assert marks_on(api, mark.node) == (True, True, True)
    mark.step("bring_back", "left")
    assert marks_on(api, mark.node) == (True, False, False)


def test_a_person_who_lifts_their_own_cordon_between_two_tries_is_respected(api, mark):
    kubectl("cordon", mark.node)
    mark.step("take_out", "left")
    kubectl("uncordon", mark.node)
    mark.step("take_out", "left", "uncordoned")
    assert not marks_on(api, mark.node)[0]


@pytest.mark.parametrize("commands, stays", [
    (["uncordon NODE"], False), (["uncordon NODE", "cordon NODE"], True), (["annotate node NODE faultd/mark-"], True)])
@pytest.mark.parametrize("is_inspected", [False, True])
def test_a_persons_later_decision_stands(api, mark, commands, stays, is_inspected):
    mark.step("take_out", "done")
    for command in commands:
        kubectl(*command.replace("NODE", mark.node).split())
        if is_inspected:
            mark.step("inspect", "left")
    mark.step("bring_back", "left" if stays else "done")
    assert marks_on(api, mark.node) == (stays, False, False)


def test_a_deleted_node_needs_nothing_undone(api, mark):
    mark.step("take_out", "done")
    api("DELETE", f"nodes/{mark.node}")
    mark.step("inspect", "left", "deleted")
    mark.step("bring_back", "done")


def test_a_token_that_rotates_during_a_call_is_read_again(front, token, mark):
    def rotate(call):
        (front.folder / "token").write_text(token)
        return front.forward(call)

    (front.folder / "token").write_text(kubectl("create", "token", "fd-aggregator", "--audience=another"))
    mark.step("take_out", "failed", "answered 401")
    front.answer = rotate
    mark.step("take_out", "done")


def test_a_step_that_fails_after_the_cordon_is_finished_by_the_next(api, front, mark):
    front.answer = lambda call: (503, {}, ("Retry-After", 7)) if "/status" in call.path else front.forward(call)
    assert mark.step("take_out", "failed", "is cordoned, but its condition").retry_after_s == 7
    front.answer = front.forward
    mark.step("take_out", "done")
    assert marks_on(api, mark.node) == (True, True, True) and events_of(api, mark.node) == ["OutOfService"]


def test_a_refused_event_keeps_no_node_from_coming_back(api, front, mark):
    front.answer = lambda call: (403, {}) if "/events" in call.path else front.forward(call)
    mark.step("take_out", "failed", "is cordoned, but the Event")
    mark.step("bring_back", "done", "but the Event")
    assert marks_on(api, mark.node) == (False, False, False)


def documented_settings():
    return json.loads(*examples("schedulers.md", "Public faults in MindCluster", "json"))


@pytest.fixture
def fault(front, new_node):
    return Mark("mindcluster", new_node(), account_dir=front.folder)


@pytest.fixture
def clusterd(api):
    with ClusterD(api, documented_settings()) as stand_in:
        yield stand_in


def config_map(fault):
    return f"namespaces/faultd-faults/configmaps/{fault.id}"


def edit_message(api, fault, edit):
    message = json.loads(api("GET", config_map(fault))["data"]["PublicFault"])
    edit(message)
    message["id"] += "-edited"
    api("PATCH", config_map(fault), {"data": {"PublicFault": json.dumps(message)}})


def let_a_minute_pass(api, fault):
    edit_message(api, fault, lambda message: message.update(timestamp=message["timestamp"] - 60_000))


def test_the_manuals_roles_are_all_that_mindcluster_needs(installed, api, fault):
    kubectl("delete", "clusterrolebinding", "faultd-cordon")
    api("POST", "namespaces", {"metadata": {"name": "cluster-system"}})
    fault.step("probe", "failed", "create configmaps in faultd-faults")
    grant("Public faults in MindCluster", installed, fault)
    for right in "patch nodes", "patch configmaps", "list configmaps --namespace=cluster-system":
        kubectl("auth", "can-i", *right.split(), "--as=system:serviceaccount:faultd:fd-aggregator", status=1)


def test_each_faulty_chip_gets_a_public_fault_that_outlasts_clusterds_restart_until_the_release(api, front, new_node,
                                                                                                clusterd):
    def done(action):
        return [row["outcome"] for row in cluster.json("actions") if row["action"] == action] == ["done"] * 2

    node = new_node()
    with acting_cluster(front, "mindcluster") as cluster:
        report_fault(cluster, node, devices=(2, 5))
        wait_for(lambda: done("take-out"), "both receipts")
        assert sorted((entry["devIds"], entry["level"]) for entry in clusterd.receipt()[node]) == [
            ([2], "PreSeparateNPU"), ([5], "PreSeparateNPU")]
        assert len(clusterd.messages) == 2
        clusterd.stop()
        cluster.fdctl("node", "release", node, "--force")
        await_outcome(cluster, node, "bring-back", "pending")
        clusterd.start()
        wait_for(lambda: done("bring-back"), "both recoveries")
        assert node not in clusterd.receipt()
    assert not api("GET", "namespaces/faultd-faults/configmaps")["items"]
    assert marks_on(api, node) == (False, False, False)


def test_a_fault_that_clusterd_drops_fails_with_the_likely_cause_and_is_sent_again(api, fault, clusterd):
    fault.fields.update(is_whole_node=True, devices=0xff, fault_us=0, reason="风扇\t" * 1000)
    clusterd.settings["publicFaultResource"] = ["CCAE"]
    fault.step("take_out", "waiting")
    fault.step("take_out", "waiting")
    let_a_minute_pass(api, fault)
    fault.step("take_out", "failed", "publicCustomization.json lists the sender faultd and the code 110011001")
    wait_for(lambda: api("GET", config_map(fault))["metadata"]["resourceVersion"] in clusterd.seen, "the drop")
    clusterd.stop()
    clusterd.settings = documented_settings()
    clusterd.start()
    wait_for(lambda: fault.step("take_out", None).status == "done", "the receipt")
    assert [(entry["type"], entry["devIds"]) for entry in clusterd.receipt()[fault.node]] == [("Node", [*range(8)])]


def test_a_level_that_keeps_no_job_off_and_an_unknown_node_are_failures(front, fault, clusterd):
    clusterd.settings["publicFaultCode"] = {"SubHealthFaultCodes": ["010011001"]}
    fault.finish("take_out", "failed", "SubHealthFault, which does not keep jobs off")
    stranger = Mark("mindcluster", "stranger", account_dir=front.folder)
    stranger.step("take_out", "failed", "no node of this name")
    stranger.step("bring_back", "done")


def test_a_fault_that_a_person_recovers_does_not_return_with_clusterd(api, fault, clusterd):
    fault.finish("take_out", "done")
    fault.step("inspect", "done")
    del clusterd.faults[fault.node, fault.id]
    wait_for(lambda: fault.node not in clusterd.receipt(), "the recovery")
    fault.step("inspect", "left")
    assert "labels" not in api("GET", config_map(fault))["metadata"]
    fault.step("bring_back", "waiting")
    fault.step("take_out", "left")
    let_a_minute_pass(api, fault)
    fault.step("bring_back", "done")
    assert not api("GET", config_map(fault))


def test_the_config_map_stays_until_a_receipt_that_can_be_trusted_shows_the_recovery(api, fault, clusterd):
    fault.finish("take_out", "done")
    clusterd.stop()
    api("DELETE", config_map(fault))
    fault.step("bring_back", "waiting")
    let_a_minute_pass(api, fault)
    fault.step("bring_back", "failed", "has not confirmed `recover`")
    api("PATCH", RECEIPT, {"data": {"PublicFaults": "{}", "Description": "too large"}})
    fault.step("bring_back", "failed", "too many public faults")
    fault.step("inspect", "failed", "too many public faults")
    api("DELETE", RECEIPT)
    fault.step("inspect", "failed", "is gone")
    assert api("GET", config_map(fault))
