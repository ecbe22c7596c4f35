"""The other ways to build: from a clone, the tarball with its RPM spec, the image, and for Arm."""
import json
import shutil

from tests.cluster import BUILD
from tests.limits import require
from tests.private_root import PACKAGES, SOURCE, PrivateRoot, documented, output_of, pristine_root
from tests.sim.live import FD_SIM

VERSION = (SOURCE / "VERSION").read_text().strip()


def test_a_clone_installs_in_a_clean_root_and_diagnoses_without_its_source(tmp_path):
    with PrivateRoot(tmp_path) as root:
        output_of("git", "clone", "--bare", "--no-local", SOURCE, root.home / "origin.git")
        planted = json.loads(output_of(FD_SIM, "write", "ai-core-fault", "-o", root.home / "logs"))
        # Unoptimised only to save time.
        root.run("export URL=file:///mnt/origin.git CFLAGS=-O0\n" + documented("install.md", "Without packages"))
        report = json.loads(root.run("rm -r faultd origin.git; /usr/local/bin/fdctl diag -i logs --json"))
        assert report["Verdict"]["findings"][0]["devices"] == planted["attempts"][0]["culprits"]
        root.run("systemd-analyze verify --man=no --recursive-errors=no fd-agent.service fd-aggregator.service")


def test_the_tarball_builds_three_rpms(tmp_path):
    output_of("make", "-C", SOURCE, "dist", f"BUILD={BUILD}")
    # Debian's rpm knows neither the installed libraries nor systemd's macros.
    macros = {"_topdir": tmp_path, "optflags": "-O0", "_unitdir": "/usr/lib/systemd/system",
              "systemd_postun_with_restart()": "systemctl try-restart %1"}
    output_of("rpmbuild", "-tb", "--nodeps", *(f"--define={name} {value}" for name, value in macros.items()),
              BUILD / f"faultd-{VERSION}.tar.gz")
    rpms = sorted(tmp_path.glob("RPMS/*/*.rpm"))
    assert output_of("rpm", "-qp", "--queryformat=%{NAME} ", *rpms).split() == PACKAGES
    assert output_of("rpm", "-qp", "--configfiles", *rpms[:2]).split() == [
        "/etc/faultd/agent.conf", "/etc/faultd/aggregator.conf"]
    assert "try-restart fd-agent.service" in output_of("rpm", "-qp", "--scripts", rpms[0])


def test_the_containerfile_builds_an_image_with_all_programs(tmp_path, request):
    def buildah(*arguments):
        return output_of("buildah", f"--root={tmp_path}/images", f"--runroot={tmp_path}/run", "--storage-driver=vfs",
                         *arguments).strip()

    require("Building the image", memory_mb=1000, disk_mb=5000, folder=tmp_path)
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    base = buildah("from", "scratch")
    buildah("add", base, pristine_root(), "/")
    buildah("commit", "--rm", base, "localhost/base")
    # Unoptimised only to save time.
    buildah("build", "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=localhost/faultd",
            "--build-arg=DEB_BUILD_OPTIONS=noopt", "--file", SOURCE / "deploy/Containerfile", SOURCE)
    container = buildah("from", "--pull-never", "localhost/faultd")
    for name in PACKAGES:
        assert buildah("run", "--isolation=chroot", "--user=7440", container, name, "--version").endswith(VERSION)
    assert buildah("run", "--isolation=chroot", container, "lspci", "--version").startswith("lspci")


def test_the_unit_tests_pass_on_arm():
    output_of("make", "-C", SOURCE, "test-arm")
    assert "AArch64" in output_of("readelf", "--file-header", SOURCE / "build/arm64/unit/scenarios")


def test_the_arm_packages_hold_programs_that_run():
    output_of("make", "-C", SOURCE, "deb-arm")
    for name in PACKAGES:
        script = f"dpkg-deb -x build/arm64/deb/{name}_{VERSION}_arm64.deb build/arm64/unpacked"
        script += f" && readelf -h build/arm64/unpacked/usr/bin/{name} && build/arm64/unpacked/usr/bin/{name} --version"
        printed = output_of(SOURCE / "deploy/cross.sh", "sh", "-c", script)
        assert "AArch64" in printed and f"v{VERSION}" in printed
