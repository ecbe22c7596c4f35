"""The Debian packages, and the private roots in which they are tried."""
import subprocess

from tests.cluster import SOURCE
from tests.private_root import PACKAGES, PrivateRoot, output_of


def test_lintian_accepts_three_packages(debs):
    assert [deb.name.split("_")[0] for deb in debs] == PACKAGES
    # The libraries are linked in on purpose, and the copyright files quote them with their licences.
    accepted = ["embedded-library", "initial-upload-closes-no-bugs", "copyright-file-contains-full-gpl-license",
                "copyright-file-contains-full-apache-2-license"]
    output_of("lintian", "--fail-on=error,warning", f"--suppress-tags={','.join(accepted)}", *debs)


def test_no_packaged_file_names_the_source_tree(debs):
    for deb in debs:
        assert bytes(SOURCE) + b"/" not in subprocess.check_output(["dpkg-deb", "--fsys-tarfile", deb])


def test_a_private_root_reaches_no_disk_kernel_setting_or_clock(tmp_path):
    restart_and_clock = 1 << 22 | 1 << 25
    with PrivateRoot(tmp_path) as root:
        for start in (lambda: None), root.boot:
            start()
            assert not root.run("find /dev -type b -o -name kmsg -type c; find /proc/sys/kernel/panic -writable")
            assert not int(root.run("sed -n 's/^CapBnd://p' /proc/self/status"), 16) & restart_and_clock
