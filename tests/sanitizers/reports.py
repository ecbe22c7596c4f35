"""A pytest plugin: a sanitizer's report fails the test during which it was written, whichever process wrote it."""
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

FOLDER = pytest.StashKey[Path]()


def pytest_configure(config: pytest.Config) -> None:
    """Each of xdist's workers gets here too, and so has a folder of its own."""
    folder = config.stash[FOLDER] = Path(tempfile.mkdtemp(prefix="faultd-sanitizers-"))
    folder.chmod(0o1777)  # Some programs run as other users.
    config.add_cleanup(lambda: shutil.rmtree(folder))
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        os.environ[name] = f"{os.environ.get(name, '')}:log_path={folder}/report:log_exe_name=1"
    # GLib's own allocator would hide leaks and reuse.
    os.environ["G_SLICE"] = "always-malloc"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Iterator[None]:
    """After the teardown, which stops the daemons, and for a file's last test also those that its tests shared."""
    outcome = yield
    files = sorted(item.config.stash[FOLDER].iterdir()) if call.when == "teardown" else []
    if files:
        report = outcome.get_result()  # type: ignore[attr-defined]
        texts = [f"{file.name}:\n{file.read_text(errors='replace')}" for file in files]
        report.outcome, report.longrepr = "failed", "\n".join([*texts, report.longreprtext])
        for file in files:
            file.unlink()
