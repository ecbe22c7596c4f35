"""The bundle on three machines with Debian 11 and no network but their own: the playbook, the RPMs, the tarball and
the demo. The tests share the machines, in order."""
import contextlib
import json
import os
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from tests.bundle.built import NATIVE, PORTABLE, VERSION, bundle
from tests.cluster import SOURCE, wait_for
from tests.manual import documented
from tests.private_root import OLDEST, PrivateRoot, output_of
from tests.webhook import Webhook

AGGREGATOR, WITH_DPKG, WITH_RPM = "faultd.example.org", "worker-0", "worker-1"
NODES = [f"worker-{number}" for number in range(int(os.environ.get("FAULTD_TEST_NODES", 2)))]
ADDRESSES = {name: f"192.0.2.{number + 1}" for number, name in enumerate([AGGREGATOR, *NODES])}
SECRET = "key-of-the-webhook"
ASK = f"FD_SERVER=https://{AGGREGATOR}:7441 FD_TOKEN_FILE=/etc/faultd/trust/admin.token"
ADMIN = f"{ASK} FD_CA_FILE=/etc/faultd/trust/ca.pem"
# Debian's rpm has an empty database. This stands for all that the RPMs may ask of a system.
BASE_SPEC = """
Name: base
Version: 1
Release: 1
Summary: What every system has
License: none
Provides: /bin/sh systemd libc.so.6(GLIBC_2.28)(64bit) libgcc_s.so.1()(64bit) libsystemd.so.0()(64bit)
%description
%files
"""


def build_rpms(folder, spec, **macros):
    macros |= {"_topdir": folder, "_rpmdir": folder}
    output_of("rpmbuild", "-bb", *(f"--define={name} {value}" for name, value in macros.items()), spec)
    return sorted((folder / NATIVE).glob("*.rpm"))


def join_network(machines):
    """The bridge is in the aggregator's namespace."""
    hub = machines[AGGREGATOR]
    hub.run(f"ip link add lan up type bridge; ip address add {ADDRESSES[AGGREGATOR]}/24 dev lan")
    for name in NODES:
        output_of("nsenter", f"--net={hub.namespaces}/net", "ip", "link", "add", name, "up", "master", "lan", "type",
                  "veth", "peer", "name", "lan", "netns", machines[name].namespaces.parent.name)
        machines[name].run(f"ip link set lan up; ip address add {ADDRESSES[name]}/24 dev lan")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    copy = folder / "build/bundle"
    shutil.copytree(bundle().parent, copy, ignore=lambda path, names: {"aarch64", "x86_64"} - {NATIVE})
    output_of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    hosts = "".join(f"Host {name}\nHostName {address}\n" for name, address in ADDRESSES.items())
    (folder / "ssh.conf").write_text(f"{hosts}Host *\nIdentityFile {folder}/key\nStrictHostKeyChecking accept-new\n"
                                     f"UserKnownHostsFile {folder}/known_hosts\n")
    (folder / "base.spec").write_text(BASE_SPEC)
    with contextlib.ExitStack() as stack:
        machines = {name: stack.enter_context(PrivateRoot(folder / name, OLDEST)) for name in ADDRESSES}
        for name, machine in machines.items():
            (machine.path / "etc/hostname").write_text(name.split(".")[0])
            (machine.path / "etc/hosts").write_text(f"127.0.0.1 localhost\n{ADDRESSES[AGGREGATOR]} {AGGREGATOR}\n")
            (machine.path / "etc/default/ssh").write_text("SSHD_OPTS=-oUsePAM=no\n")
            (machine.home / ".ssh").mkdir(exist_ok=True)
            shutil.copy(folder / "key.pub", machine.home / ".ssh/authorized_keys")
            machine.boot()
            machine.run("systemctl start ssh")
        join_network(machines)
        shutil.copy(*build_rpms(folder, folder / "base.spec"), machines[WITH_RPM].home)
        machines[WITH_RPM].run("rpm --install base-*.rpm; rm base-*.rpm")
        webhook = stack.enter_context(machines[AGGREGATOR].in_its_network(Webhook))
        yield SimpleNamespace(folder=folder, machines=machines, webhook=webhook, bundle=copy / NATIVE)


def run_playbook(site, *arguments, fails=False):
    """From the aggregator's network. Returns all that it prints at its most verbose."""
    commands = documented("install.md", "2. Install them").replace("worker-[0:63]", f"worker-[0:{len(NODES) - 1}]")
    commands = commands.replace("https://hooks.example.org/faultd", f"{site.webhook.url}/{SECRET}")
    commands = f"{commands.rstrip()} {shlex.join(arguments)}{' && exit 1; true' * fails}"
    settings = {"ANSIBLE_SSH_ARGS": f"-F {site.folder}/ssh.conf -o ControlMaster=auto -o ControlPersist=5",
                "ANSIBLE_HOME": str(site.folder / "ansible"), "ANSIBLE_VERBOSITY": "3"}
    return output_of("nsenter", f"--net={site.machines[AGGREGATOR].namespaces}/net", "bash", "-ec",
                     "exec 2>&1 </dev/null\n" + commands, cwd=site.folder, env={**os.environ, **settings})


def ask(site, arguments):
    return json.loads(site.machines[AGGREGATOR].run(f"{ADMIN} fdctl {arguments} --json"))


def test_three_commands_lead_to_a_test_alert_and_show_no_secret(site):
    printed = run_playbook(site)
    assert "test" in site.webhook.wait().body["summary"].lower()
    assert {node["name"]: node["state"] for node in ask(site, "nodes")} == dict.fromkeys(NODES, "reporting")
    assert site.machines[WITH_RPM].run("rpm --verify --noconfig fd-agent; rpm -q fd-agent").startswith("fd-agent-")
    assert site.machines[WITH_DPKG].run("dpkg --verify fd-agent | grep -v ' c /etc' || true") == ""

    tokens = {(site.machines[name].path / "etc/faultd/node.token").read_text().strip() for name in NODES}
    assert len(tokens) == len(NODES)
    logs = printed + "".join(machine.run("journalctl --all --output=verbose") for machine in site.machines.values())
    assert not [secret for secret in (*tokens, SECRET) if secret in logs]
    assert site.machines[WITH_RPM].run("stat -c %a /etc/faultd/node.token") == "600\n"


def test_systemd_247_knows_every_setting_of_the_units(site):
    for name, daemon in (AGGREGATOR, "fd-aggregator"), (WITH_RPM, "fd-agent"):
        assert daemon not in site.machines[name].run(f"systemd-analyze verify --man=no {daemon}.service 2>&1")
        assert site.machines[name].run(f"systemctl is-enabled {daemon}") == "enabled\n"


def test_a_second_run_upgrades_what_is_newer_and_changes_nothing_else(site):
    for old in site.bundle.glob("*.rpm"):
        old.unlink()
    for rpm in build_rpms(site.folder / "newer", SOURCE / "deploy/bundle/faultd.spec", faultd_version=VERSION + ".1",
                          faultd_release=1, staged=PORTABLE / NATIVE / "packaging/rpm"):
        shutil.copy(rpm, site.bundle)
    node = site.machines[WITH_RPM]
    files, pid = node.run("cat /etc/faultd/*"), node.unit("fd-agent", "MainPID")
    changed = dict(re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", run_playbook(site), re.MULTILINE))
    assert [name for name in ADDRESSES if changed[name] != "0"] == [WITH_RPM]
    assert node.run("rpm -q --queryformat=%{VERSION} fd-agent") == VERSION + ".1"
    assert node.run("cat /etc/faultd/*") == files
    assert node.unit("fd-agent", "MainPID") not in (pid, "0")


def test_settings_are_checked_first_and_keep_what_people_wrote(site):
    machine = site.machines[AGGREGATOR]
    path = machine.path / "etc/faultd/aggregator.conf"
    by_hand = f"webhook = {site.webhook.url}/by-hand\n"
    path.write_text(before := f"{path.read_text()}{by_hand}retention-days = 7\n")

    def configure(settings, **expected):
        return run_playbook(site, "--limit=aggregator", "-e", json.dumps({"faultd_aggregator_settings": settings}),
                            **expected)
    printed = configure({"langauge": "zh"}, fails=True)
    assert "unknown key 'langauge'" in printed and SECRET not in printed and path.read_text() == before
    configure({"retention_days": 9, "read-user": ["nobody", "daemon"]})
    assert re.findall(r"^(retention-days|read-user) = (\w+)", path.read_text(), re.MULTILINE) == [
        ("retention-days", "9"), ("read-user", "nobody"), ("read-user", "daemon")]
    assert f"\n{by_hand}" in path.read_text() and SECRET in path.read_text()
    assert machine.run("stat -c '%a %G' /etc/faultd/aggregator.conf") == "640 faultd\n"
    assert machine.unit("fd-aggregator", "ActiveState") == "active"


def test_an_agent_is_not_pointed_at_an_address_that_fails(site):
    node = site.machines[WITH_DPKG]
    before = node.run("cat /etc/faultd/agent.conf")
    wrong = {"faultd_agent_settings": {"aggregator": f"tls+tcp://{AGGREGATOR}:7439"}}
    assert "Connection refused" in run_playbook(site, f"--limit=aggregator,{WITH_DPKG}", "-e", json.dumps(wrong),
                                                fails=True)
    assert node.run("cat /etc/faultd/agent.conf") == before


def test_a_job_on_the_node_with_rpms_is_diagnosed(site):
    node = site.machines[WITH_RPM]
    shutil.copy(PORTABLE / NATIVE / "sim/fd-sim", node.path / "usr/bin")
    node.run("fd-sim run ai-core-fault --servers 2 --culprit 5 --exec-timeout 4 --job old -o /srv/logs")
    assert site.webhook.wait(job="old").body["devices"] == [f"{WITH_RPM} device-5"]


def test_the_systems_authorities_are_found_where_rpm_systems_keep_them(site):
    machine = site.machines[AGGREGATOR]
    machine.run("rm -f /etc/ssl/certs/ca-certificates.crt")
    machine.run(f"{ASK} fdctl nodes", status=1)
    machine.run("install -D /etc/faultd/trust/ca.pem /etc/pki/tls/certs/ca-bundle.crt")
    assert WITH_RPM in machine.run(f"{ASK} fdctl nodes")
    machine.run(f"{ASK} fdctl nodes --ca-file pkcs11:token=none", status=1)


def expect_working_pair(machine):
    wait_for(lambda: "reporting" in machine.run("fdctl nodes", status=None), "the agent")
    assert machine.run("stat -c '%a %G' /etc/faultd/aggregator.conf") == "640 faultd\n"
    assert re.search("^ok +py-spy", machine.run("fd-agent --check"), re.MULTILINE)


def test_all_rpms_install_and_go_again(site):
    machine = site.machines[WITH_RPM]
    machine.run("rpm --erase fd-agent; rm -r /etc/faultd")
    assert machine.unit("fd-agent", "ActiveState") == "inactive"
    for rpm in site.bundle.glob("*.rpm"):
        shutil.copy(rpm, machine.home)
    machine.run(documented("install.md", "RPM"))
    expect_working_pair(machine)
    machine.run("rpm --erase fd-agent fd-aggregator fdctl")
    assert machine.unit("fd-aggregator", "ActiveState") == "inactive"
    assert not machine.run("find /usr /etc -name 'fd-a*' -o -name fdctl -o -name faultd")
    assert (machine.path / "var/lib/faultd-aggregator/faultd.db").exists()


def test_the_tarball_installs(site):
    machine = site.machines[WITH_RPM]
    shutil.copy(*site.bundle.glob("faultd-*.tar.gz"), machine.home)
    machine.run("umask 077\n" + documented("install.md", "Tarball"))
    expect_working_pair(machine)
    machine.run("runuser -u faultd -- cat /etc/faultd/aggregator.conf; chmod 700 /etc/faultd")
    refusal = machine.run("runuser -u faultd -- /usr/local/bin/fd-aggregator --check 2>&1", status=2)
    assert "Permission denied" in refusal


def test_the_demo_runs_on_the_installed_programs(site):
    machine = site.machines[WITH_DPKG]
    for deb in site.bundle.glob("*.deb"):
        shutil.copy(deb, machine.home)
    shutil.copytree(SOURCE / "tests", machine.home / "tests")
    (machine.home / "sim").mkdir()
    shutil.copy(PORTABLE / NATIVE / "sim/fd-sim", machine.home / "sim")
    machine.run("systemctl stop fd-agent; dpkg --install fd-aggregator_*.deb fdctl_*.deb")
    screens = " ".join(machine.run("FAULTD_BUILD=/root FAULTD_PROGRAMS=/usr/bin python3 -m tests.demo.show").split())
    assert re.search(r"Rank 11 \(worker-1 device-3, pid \d+\) is waiting for its data loader", screens)
    assert "worker-0 device-2" in screens and "At fault the network" in screens
