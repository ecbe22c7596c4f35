"""The packages, installed as docs/install.md says, under real systemd. The tests share one machine, in order."""
import json
import re
import shlex
import shutil

import pytest

from tests.act.acting import await_action
from tests.act.steps import Mark
from tests.bundle.built import NATIVE, PORTABLE
from tests.cluster import SOURCE, Cluster, wait_for
from tests.manual import documented
from tests.private_root import PrivateRoot, output_of
from tests.sim.tools import LIBRARY
from tests.webhook import Webhook

DAEMONS = ["fd-agent", "fd-aggregator"]
ADMIN = ("FD_SERVER=https://faultd.example.org:7441 FD_CA_FILE=/etc/faultd/trust/ca.pem "
         "FD_TOKEN_FILE=/etc/faultd/trust/admin.token")
SLURM = "slurmctld slurmd slurm-client"
GATE = "/run/fd-scontrol.socket"
SLURM_CONF = """
ClusterName=test
SlurmctldHost=worker-0(127.0.0.1)
SlurmUser=slurm
ProctrackType=proctrack/linuxproc
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
CommunicationParameters=NoInAddrAny
NodeName=worker-0 NodeAddr=127.0.0.1
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def booted(debs, tmp_path_factory):
    with PrivateRoot(tmp_path_factory.mktemp("machine")) as root:
        for deb in debs:
            shutil.copy(deb, root.home)
        for program in "fd-sim", "fd-step":
            shutil.copy(PORTABLE / NATIVE / "sim" / program, root.path / "usr/bin")
        root.run(f"apt-get update; apt-get install -y --download-only {SLURM}; useradd --create-home ada")
        root.run("apt-get install -y --no-install-recommends python3-minimal")
        (root.path / "home/ada").chmod(0o700)
        (root.path / "etc/hostname").write_text("worker-0\n")
        (root.path / "etc/hosts").write_text("127.0.0.1 localhost worker-0 faultd.example.org\n")
        root.boot()
        yield root


@pytest.fixture(scope="module")
def webhook(booted):
    with booted.in_its_network(Webhook) as receiver:
        yield receiver


@pytest.fixture(scope="module")
def machine(booted, webhook):
    for step in ("By hand: the aggregator", "By hand: the agents"):
        booted.run(documented("install.md", step).replace("http://hooks.example.org:8080", webhook.url))
    wait_for(lambda: is_reporting(booted), "the agent")
    return booted


def ask(machine, arguments):
    return json.loads(machine.run(f"{ADMIN} fdctl {arguments} --json"))


def is_reporting(machine):
    return [node["state"] for node in ask(machine, "nodes") if node["name"] == "worker-0"] == ["reporting"]


def simulation(job, folder):
    return f"fd-sim run ai-core-fault --servers 2 --culprit 5 --exec-timeout 4 --job {job} -o {folder}"


def blamed(machine, job):
    findings = ask(machine, f"report {job} --wait 60")["Verdict"]["findings"]
    return [device for finding in findings for device in finding["devices"]]


def test_the_last_step_shows_the_node_and_delivers_a_test_alert(machine, webhook):
    assert "worker-0" in machine.run(documented("install.md", "Try it"))
    assert "test" in webhook.wait().body["summary"].lower()


def test_the_units_are_enabled_valid_and_hardened(machine):
    assert machine.run("systemctl is-enabled fd-agent fd-aggregator").split() == ["enabled"] * 2
    machine.run("systemd-analyze verify --man=no --recursive-errors=no fd-agent.service fd-aggregator.service")
    machine.run("systemd-analyze security --threshold=30 fd-aggregator")
    machine.run("systemd-analyze security --threshold=50 fd-agent")
    assert machine.run("stat -c '%a %G' /etc/faultd/aggregator.conf") == "640 faultd\n"


def test_a_job_in_a_private_home_is_diagnosed_and_bundled(machine, webhook):
    machine.run("runuser -u ada -- " + simulation("at-home", "/home/ada/logs"))
    assert blamed(machine, "at-home") == ["worker-0 device-5"]
    webhook.wait(job="at-home", devices=["worker-0 device-5"])
    assert "report.json" in machine.run(f"{ADMIN} fdctl bundle at-home; tar tf faultd-at-home.tar.gz")


def test_a_job_whose_logs_only_its_container_sees_is_diagnosed(machine):
    inside = "mount -t tmpfs tmpfs /srv; " + simulation("contained", "/srv/logs")
    machine.run(f"unshare --mount --pid --fork --mount-proc sh -ec '{inside}'")
    assert blamed(machine, "contained") == ["worker-0 device-5"]


def test_under_its_unit_the_agent_gets_another_users_stack_from_the_packaged_py_spy(machine):
    (machine.path / "home/ada/train.py").write_text("import time\ndef load():\n    time.sleep(600)\nload()\n")
    machine.run("systemd-run -u asleep --uid=ada sh -c 'RANK=0 TORCHELASTIC_RUN_ID=asleep python3 ~/train.py; exit'")
    wait_for(lambda: "asleep" in [job["id"] for job in ask(machine, "jobs") if job["ranks"]], "the job")
    group, = ask(machine, "stacks asleep")["groups"]
    machine.run("systemctl stop asleep")
    assert group["stack"][0] == {"function": "load", "file": "/home/ada/train.py", "line": 3}


def test_the_drivers_tools_can_open_a_device_of_another_user(machine):
    machine.run("""
        mknod -m 600 /dev/davinci0 c 1 5 && chown ada /dev/davinci0
        printf '#!/bin/sh\\nhead -c 4 <>/dev/davinci0 >/var/lib/faultd-agent/from-device\\n' >/usr/local/sbin/npu-smi
        chmod +x /usr/local/sbin/npu-smi
        systemctl restart fd-agent""")
    copy = machine.path / "var/lib/faultd-agent/from-device"
    wait_for(lambda: copy.exists() and copy.read_bytes() == bytes(4), "the tool to read the device")


def mount_namespace(machine, pid):
    return machine.run(f"readlink /proc/{pid}/ns/mnt")


def driver_gap(machine):
    return ask(machine, "nodes")[0]["driver_gap"]


def install_driver_library(machine):
    """Returns its folder, and the pid of the agent's child once that has subscribed to faults."""
    folder = machine.path / "usr/local/dcmi"
    folder.mkdir()
    (folder / "calls").touch()
    (folder / "devices").write_text("2\n")
    shutil.copy(LIBRARY, folder)
    machine.run("systemctl restart fd-agent")
    child = wait_for(lambda: re.search(r"subscribed -1 pid (\d+)", (folder / "calls").read_text()), "the library")[1]
    return folder, child


def test_the_agent_and_its_child_run_in_the_hosts_mount_namespace_and_take_pushed_faults(machine, webhook):
    folder, child = install_driver_library(machine)
    agent = machine.unit("fd-agent", "MainPID")
    assert mount_namespace(machine, agent) == mount_namespace(machine, child) == mount_namespace(machine, 1)
    assert "Seccomp:\t2" in machine.run(f"cat /proc/{child}/status")
    for assertion, status in (1, "firing"), (0, "resolved"):
        with (folder / "dcmi.events").open("a") as events:
            events.write(f"1 80E01801 {assertion}\n")
        webhook.wait(devices=["worker-0 device-1"], status=status, timeout_s=180)
    shutil.rmtree(folder)


def test_a_drop_in_that_unshares_the_mounts_keeps_the_agent_off_the_driver(machine):
    machine.run("""
        printf '#!/bin/sh\\ntouch /var/lib/faultd-agent/asked\\necho Version:\\n' >/usr/local/sbin/npu-smi
        chmod +x /usr/local/sbin/npu-smi
        systemctl stop fd-agent
        rm -f /var/lib/faultd-agent/asked
        mkdir -p /run/systemd/system/fd-agent.service.d
        printf '[Service]\\nProtectSystem=strict\\n' >/run/systemd/system/fd-agent.service.d/strict.conf
        systemctl daemon-reload
        systemctl start fd-agent""")
    assert "plain container" in wait_for(lambda: driver_gap(machine), "the gap")
    assert mount_namespace(machine, machine.unit("fd-agent", "MainPID")) != mount_namespace(machine, 1)
    assert "not in the host's mount namespace" in machine.run("journalctl --unit fd-agent")
    asked = machine.path / "var/lib/faultd-agent/asked"
    assert not asked.exists()
    machine.run("systemctl revert fd-agent; systemctl restart fd-agent")
    wait_for(lambda: asked.exists() and not driver_gap(machine), "npu-smi to be run")


def test_the_agents_capabilities_reach_the_process_connector(tmp_path):
    """The kernel offers it only outside of namespaces, and so not to the private root."""
    kept = re.search("CapabilityBoundingSet=(.*)", (SOURCE / "systemd/fd-agent.service").read_text())[1]
    bounds = "-all," + kept.lower().replace("cap_", "+").replace(" ", ",")
    with Cluster(tmp_path) as cluster:
        checked = output_of("setpriv", f"--bounding-set={bounds}", *cluster.agent_command("node-a", "--check"))
    assert re.search("^ok +exit statuses", checked, re.MULTILINE)


@pytest.mark.parametrize("daemon", DAEMONS)
def test_a_reload_refuses_a_bad_catalogue_and_keeps_the_process(machine, daemon):
    pid = machine.unit(daemon, "MainPID")
    broken = machine.path / "etc/faultd/custom-ascend-kg-config.json"
    broken.write_text("{")
    try:
        machine.run(f"systemctl reload {daemon}")
        wait_for(lambda: broken.name in machine.run(f"journalctl --unit {daemon}"), "the complaint")
    finally:
        broken.unlink()
    assert (machine.unit(daemon, "MainPID"), machine.unit(daemon, "ActiveState")) == (pid, "active")


@pytest.mark.parametrize("daemon", DAEMONS)
def test_the_watchdog_restarts_a_frozen_daemon(machine, daemon):
    override = machine.path / f"etc/systemd/system/{daemon}.service.d/impatient.conf"
    override.parent.mkdir()
    override.write_text("[Service]\nWatchdogSec=5\n")
    machine.run(f"systemctl daemon-reload; systemctl restart {daemon}")
    override.unlink()
    machine.run(f"systemctl kill --kill-who=main --signal=STOP {daemon}")
    wait_for(lambda: machine.unit(daemon, "NRestarts") != "0", "the restart")
    machine.run(f"systemctl daemon-reload; systemctl start {daemon}")
    assert "Watchdog timeout" in machine.run(f"journalctl --unit {daemon}")
    wait_for(lambda: is_reporting(machine), "the agent")


def test_an_upgrade_keeps_settings_and_data_and_restarts(machine):
    machine.run("runuser -u ada -- " + simulation("earlier", "/home/ada/earlier"))
    assert blamed(machine, "earlier") == ["worker-0 device-5"]
    settings = machine.run("cat /etc/faultd/*.conf")
    pids = {machine.unit(daemon, "MainPID") for daemon in DAEMONS}
    machine.run("""
        mkdir newer
        for name in fd-agent fd-aggregator fdctl; do
            dpkg-deb --raw-extract "$name"_*.deb "newer/$name"
            sed -i '/^Version:/s/$/.1/' "newer/$name/DEBIAN/control"
            find "newer/$name" -path '*/etc/*.conf' -exec sed -i '$a# A new setting.' {} +
            dpkg-deb -Znone --build "newer/$name" newer
        done
        cd newer
        """ + documented("operations.md", "Upgrading"))
    assert machine.run("cat /etc/faultd/*.conf") == settings
    assert not {machine.unit(daemon, "MainPID") for daemon in DAEMONS} & {*pids, "0"}
    assert blamed(machine, "earlier") == ["worker-0 device-5"]


def test_a_backup_restores(machine):
    jobs = ask(machine, "jobs")
    machine.run(f"export {ADMIN}\n" + documented("operations.md", "Backup and restore"))
    assert [job["id"] for job in ask(machine, "jobs")] == [job["id"] for job in jobs]


def test_slurm_shows_the_verdict_to_the_jobs_owner(machine):
    machine.run(f"apt-get install -y {SLURM}")
    (machine.path / "etc/slurm/slurm.conf").write_text(SLURM_CONF)
    # This plugin stays idle here, while the other one fails on a machine that has both hierarchies.
    (machine.path / "etc/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    machine.run("cd /etc/faultd/trust\n" + documented("schedulers.md", "Slurm"))
    machine.run("systemctl restart munge slurmctld slurmd")

    def run_job(script):
        job = machine.run(f"runuser -u ada -- sbatch --parsable -D /home/ada --wrap '{script}'").strip()
        wait_for(lambda: not machine.run("squeue --noheader"), "the job and its epilog", timeout_s=180)
        return machine.run(f"runuser -u ada -- cat /home/ada/slurm-{job}.out")

    output = run_job(simulation("$SLURM_JOB_ID", "/home/ada/slurm") + " >/dev/null")
    assert "--- faultd ---" in output and "worker-0 device-5" in output
    assert run_job("echo no NPU") == "no NPU\n"
    assert machine.run("sinfo --noheader --format=%T") == "idle\n"


def slurm_state(machine):
    return machine.run("sinfo --noheader --format='%T %E'").strip()


def slurm_mark(machine, scontrol, node="worker-0"):
    return Mark("slurm", node, lambda request: machine.run(f"runuser -u faultd -- fd-step {shlex.quote(request)}"),
                scontrol=scontrol)


def test_slurm_keeps_the_next_job_off_a_faulty_node_until_its_release(machine):
    def await_done(action):
        await_action(lambda: [row for row in ask(machine, "actions") if row["scheduler"]], "worker-0", action, "done")

    # Of the faults of the tests above.
    machine.run(f"{ADMIN} fdctl node release worker-0 --force", status=None)
    machine.run(documented("schedulers.md", "Draining in Slurm"))
    assert "would let faultd drain" in machine.run("runuser -u faultd -- fd-aggregator --check", status=None)
    folder, _ = install_driver_library(machine)
    (folder / "dcmi.events").write_text("0 80E01801 1\n")
    await_done("take-out")
    assert slurm_state(machine).startswith("drained faultd: ")
    machine.run("runuser -u ada -- sbatch -D /home/ada -o next.out --wrap 'echo ran'")
    wait_for(lambda: re.match("PENDING .*(DRAINED|NotAvail)", machine.run("squeue --noheader --format='%T %r'")),
             "Slurm to pass the job over")
    machine.run(f"{ADMIN} fdctl node release worker-0 --force")
    await_done("bring-back")
    wait_for(lambda: machine.run("cat /home/ada/next.out", status=None) == "ran\n", "the job")


def test_only_the_socket_lets_the_aggregators_user_drain(machine):
    slurm_mark(machine, "scontrol").step("probe", "failed", "Invalid user id. Enable fd-scontrol.socket")
    slurm_mark(machine, "scontrol").step("take_out", "failed", "Invalid user id")
    slurm_mark(machine, GATE).step("probe", "done")
    slurm_mark(machine, GATE, "worker-1").step("take_out", "failed", "no node of this name")
    assert machine.run(f"stat -c '%a %U %G' {GATE}") == "660 root faultd\n"


def test_a_persons_drain_resume_and_down_stand_in_slurm(machine):
    def update(settings):
        machine.run(f"scontrol update NodeName=worker-0 {settings}")

    mark = slurm_mark(machine, GATE)
    update("State=DRAIN Reason='new fan'")
    mark.step("take_out", "left", "new fan")
    mark.step("bring_back", "left")
    assert slurm_state(machine).endswith(" new fan")
    update("State=RESUME")
    for step in "take_out", "take_out", "inspect":
        mark.step(step, "done")
    update("State=RESUME")
    mark.step("inspect", "left", "resumed")
    mark.step("bring_back", "done")

    mark = slurm_mark(machine, GATE)
    mark.step("take_out", "done")
    update("State=DOWN Reason='new board'")
    mark.step("inspect", "left", "new board")
    mark.step("bring_back", "left")
    assert "State=DOWN+DRAIN" in machine.run("scontrol show node worker-0")


def test_removal_stops_the_daemons_and_keeps_the_data(machine):
    machine.run("apt-get purge -y fd-agent fd-aggregator fdctl")
    assert {machine.unit(daemon, "ActiveState") for daemon in DAEMONS} == {"inactive"}
    assert (machine.path / "var/lib/faultd-aggregator/faultd.db").exists()
