"""The manifests, installed as docs/schedulers.md says, against a real API server on loopback."""
import base64
import json
import os
import secrets
import shutil
from pathlib import Path

import pytest

from tests.cluster import PROGRAMS, Daemon, free_ports, wait_for
from tests.limits import require
from tests.private_root import SOURCE, documented, output_of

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
                "--disable-admission-plugins=ServiceAccount", "--allow-privileged"], folder / "apiserver.log")]


def kubectl(*arguments, **options):
    return output_of("kubectl", "--namespace=faultd", *arguments, **options)


def get(kind, name):
    return json.loads(kubectl("get", kind, name, "--output=json"))


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    install_tools()
    folder = tmp_path_factory.mktemp("kubernetes")
    (folder / "deploy").symlink_to(SOURCE / "deploy")
    servers = start_servers(folder)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", f"{PROGRAMS}:{TOOLS}/bin:{os.environ['PATH']}")
            patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
            patch.setenv("KUBECACHEDIR", str(folder / "cache"))
            servers[1].wait_for(lambda: kubectl("get", "--raw=/readyz", status=None) == "ok", "the API server")
            kubectl("create", "--filename=-", input=json.dumps(NODE))
            output_of("bash", "-euo", "pipefail", "-c", documented("schedulers.md", "Kubernetes"), cwd=folder)
            yield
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


class Container:
    """A pod's one container as plain processes: its volumes are folders, and its addresses are on loopback."""

    def __init__(self, pod, folder, replacements):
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
        self.daemon = Daemon([*map(self.local, self.spec["command"]), f"--state-dir={folder}/state"], folder / "log",
                             env=self.environment)

    def local(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return text

    def files(self, volume):
        if "configMap" in volume:
            data = get("configmap", volume["configMap"]["name"])["data"]
            return {name: self.local(text) for name, text in data.items()}
        data = get("secret", volume["secret"]["secretName"])["data"] if "secret" in volume else {}
        return {name: base64.b64decode(text).decode() for name, text in data.items()}

    def run(self, *command, status=0):
        return output_of(*map(self.local, command), env=self.environment, status=status)


def test_the_daemons_connect_with_the_manifests_settings_and_secrets(tmp_path, request):
    agents, api = free_ports(2)
    replacements = {"0.0.0.0": "127.0.0.1", "fd-aggregator.faultd.svc": "127.0.0.1", ":7440": f":{agents}",
                    ":7441": f":{api}", "$(NODE)": "worker-0"}
    aggregator = Container(pod_of("statefulset", "fd-aggregator"), tmp_path / "aggregator", replacements)
    request.addfinalizer(aggregator.daemon.stop)
    agent = Container(pod_of("daemonset", "fd-agent"), tmp_path / "agent", replacements)
    request.addfinalizer(agent.daemon.stop)
    wait_for(lambda: '"reporting"' in aggregator.run("fdctl", "nodes", "--json", status=None), "the agent")
    aggregator.run(*aggregator.spec["livenessProbe"]["exec"]["command"])
    assert "accepts worker-0" in agent.run(*agent.spec["readinessProbe"]["exec"]["command"])
