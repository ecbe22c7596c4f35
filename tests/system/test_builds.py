"""What `make bundle` writes: its programs on glibc 2.28 and on aarch64, its checks, its notices and the image."""
import errno
import os
import shutil
import sys

import pytest

from tests.bundle.built import NATIVE, PORTABLE, VERSION, bundle
from tests.cluster import SOURCE
from tests.limits import require
from tests.old_kernel import refusing_newer_calls
from tests.private_root import PACKAGES, output_of, pristine_root

PROCESSORS = ["x86_64", "aarch64"]
TOUR = ["tests/bundle/test_tour.py", "tests/e2e/test_aggregator_trust.py::"
        "test_the_listener_survives_a_connection_reset_before_its_greeting"]


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_tarballs_programs_work_on_glibc_2_28(processor, tmp_path):
    bundle(processor)
    trial = PORTABLE / processor / "trial"
    emulator = [] if processor == NATIVE else [SOURCE / "tests/bundle/emulated.sh", trial / "system"]
    output_of(*emulator, sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/tour", *TOUR, cwd=SOURCE,
              env={**os.environ, "FAULTD_BUILD": str(trial)})


def test_the_emulated_processor_has_large_pages_and_no_sve():
    trial = PORTABLE / bundle("aarch64").name / "trial"
    printed = output_of(SOURCE / "tests/bundle/emulated.sh", trial / "system", "env", "QEMU_SET_ENV=LD_SHOW_AUXV=1",
                        trial / "bin/fdctl", "version")
    told = dict(line.split()[:2] for line in printed.splitlines())
    neon, sve = 1 << 1, 1 << 22
    assert (told["AT_PAGESZ:"], int(told["AT_HWCAP:"], 16) & (neon | sve)) == ("65536", neon)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_format_holds_the_same_programs_and_notices(processor, tmp_path):
    folder = bundle(processor)
    output_of("sha256sum", "--check", "SHA256SUMS", cwd=folder)
    output_of("tar", "-xf", next(folder.glob("faultd-*.tar.gz")), "--strip-components=1", "-C", tmp_path)
    for name in PACKAGES:
        (deb,), (rpm,) = folder.glob(f"{name}_*.deb"), folder.glob(f"{name}-*.rpm")
        assert output_of("rpm", "-qp", "--queryformat=%{ARCH}", rpm) == processor
        output_of("dpkg-deb", "--extract", deb, tmp_path / "deb")
        in_rpm = dict(map(str.split, output_of("rpm", "-qp", "--queryformat=[%{FILENAMES} x%{FILEDIGESTS}\n]",
                                               rpm).splitlines()))
        for path in f"bin/{name}", f"share/doc/{name}/copyright":
            assert (tmp_path / path).read_bytes() == (tmp_path / "deb/usr" / path).read_bytes()
            assert in_rpm[f"/usr/{path}"] == "x" + output_of("sha256sum", tmp_path / path).split()[0]
    notices = (tmp_path / "share/doc/fd-agent/copyright").read_text()
    assert all(f"======== {name}" in notices for name in ("glib2.0 2.", "gnutls28 3.", "nng 1.10", "curl 8."))
    assert ("======== py-spy" in notices) == (tmp_path / "lib/faultd/bin/py-spy").exists()


@pytest.mark.parametrize("compiler, flags, complaint", [
    ("gcc", [], "needs GLIBC_2.34"),
    (PORTABLE / NATIVE / "libraries/cc", ["-Wl,--no-as-needed", "-lutil"], "needs libutil.so.1"),
    (PORTABLE / "aarch64/libraries/cc", ["-Wl,-z,max-page-size=4096"], "pages of 4096 bytes"),
], ids=["glibc", "library", "pages"])
def test_the_build_refuses_a_program_that_needs_more(tmp_path, compiler, flags, complaint):
    for processor in PROCESSORS:
        bundle(processor)
    output_of(compiler, "-xc", "-", *flags, "-o", tmp_path / "program", input="int main(void) { return 0; }")
    assert complaint in output_of("sh", "-c", '"$0" "$1" 2>&1', SOURCE / "deploy/bundle/check-elf.sh",
                                  tmp_path / "program", status=1)


def test_the_programs_can_be_linked_with_another_build_of_a_library(tmp_path):
    output_of("tar", "-xf", next(bundle().glob("relink-*.tar.gz")), "--strip-components=1", "-C", tmp_path)
    # This machine's shared one then takes its place.
    (tmp_path / "lib/libglib-2.0.a").unlink()
    output_of(tmp_path / "relink.sh")
    for name in PACKAGES:
        assert output_of(tmp_path / name, "--version").strip().endswith(VERSION)
        assert "libglib" in output_of("readelf", "--dynamic", tmp_path / name)


def test_the_image_runs_the_daemons_under_an_old_seccomp_profile(tmp_path, request):
    def buildah(*arguments):
        return output_of("buildah", f"--root={tmp_path}/images", f"--runroot={tmp_path}/run", "--storage-driver=vfs",
                         *arguments).strip()

    bundle()
    require("Building the image", memory_mb=1000, disk_mb=5000, folder=tmp_path)
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    base = buildah("from", "scratch")
    buildah("add", base, pristine_root(), "/")
    buildah("commit", "--rm", base, "localhost/base")
    buildah("build", "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=localhost/faultd",
            "--file", SOURCE / "deploy/Containerfile", SOURCE)
    files = buildah("mount", buildah("from", "--pull-never", "localhost/faultd"))
    # buildah's own helper cannot start threads under such a profile.
    printed = output_of(
        "unshare", "--net", "sh", "-ec", 'ip link set lo up; "$@"', "-",
        SOURCE / "deploy/root.sh", "run", files, tmp_path,
        "setpriv", "--reuid=7440", "--regid=7440", "--clear-groups", "timeout", 60, "sh", "-ec", """
        perl -e 'syscall(435, 0, 0); print "clone3: $!\\n"'
        cd /tmp
        fd-aggregator --config /dev/null --state-dir aggregator >&2 &
        fd-agent --config /dev/null --state-dir agent --node boxed --plog-dir /tmp >&2 &
        until fdctl nodes 2>&1 | grep 'boxed.*reporting'; do sleep 0.2; done
        fd-agent --config /dev/null --state-dir agent --check""",
        preexec_fn=refusing_newer_calls(errno.EPERM, of_clone3=errno.EPERM))
    assert "clone3: Operation not permitted" in printed
    assert all(f"ok       {name}" in printed for name in ("aggregator", "lspci", "py-spy")), printed
