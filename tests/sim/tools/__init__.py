"""One simulated node's hccn_tool, npu-smi, msnpureport, libdcmi.so and py-spy.

node_tools.sh, libdcmi.c and py_spy.sh list the state files.
"""
import time
from pathlib import Path

from tests.cluster import BUILD

ASSERTIONS = ["recovered", "raised", "one-off"]
LIBRARY = BUILD.resolve() / "sim/libdcmi.so"
SCRIPT = Path(__file__).resolve().with_name("node_tools.sh")
PY_SPY = SCRIPT.with_name("py_spy.sh")


class NodeTools:
    """Makes a healthy, idle node's state folder. `number` keeps its addresses apart from other nodes'."""

    def __init__(self, folder: Path, number: int = 0, devices: int = 8, dies: int = 1, library: bool = False) -> None:
        self.folder, self.number = folder, number
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("hccn_tool", "npu-smi", "msnpureport"):
            (folder / name).symlink_to(SCRIPT)
        self.library = folder / "libdcmi.so" if library else None
        if self.library:
            self.library.symlink_to(LIBRARY)
        (folder / "calls").touch()
        self.addresses = [f"198.18.{number}.{device + 1}" for device in range(devices)]
        self.set("devices", devices)
        self.set("dies", dies)
        for device, address in enumerate(self.addresses):
            self.set(f"{device}.ip", address)
            self.put_card(device)
        self.set("hccn.conf", "\n".join(f"address_{device}={address}\nnetmask_{device}=255.255.0.0\nmtu_{device}=8192"
                                        for device, address in enumerate(self.addresses)))

    def agent_flags(self) -> list[str]:
        files = {"hccn-tool": "hccn_tool", "npu-smi": "npu-smi", "hccn-conf": "hccn.conf"}
        return [f"--dcmi={self.library or 'none'}", f"--py-spy={PY_SPY}",
                *(f"--{flag}={self.folder / name}" for flag, name in files.items())]

    def calls(self, text: str) -> list[str]:
        """The calls so far, to a tool or the library, whose line has the text."""
        return [call for call in (self.folder / "calls").read_text().splitlines(keepends=True) if text in call]

    def set(self, name: str, value: object = "") -> None:
        """Replaces a state file in one step, so that a running tool never sees half of it."""
        draft = self.folder / f".{name}"
        draft.write_text(f"{value}\n")
        draft.replace(self.folder / name)

    def unset(self, name: str) -> None:
        (self.folder / name).unlink()

    def append(self, name: str, line: str) -> None:
        file = self.folder / name
        self.set(name, (file.read_text() if file.exists() else "") + line)

    def put_card(self, device: int, generation: int = 0) -> str:
        """Another generation is another card in the same place. Returns its serial."""
        serial = f"D25BF66C 00C024B1 {self.number:08X} {device:08X} {generation:08X}"
        self.set(f"{device}.die", serial)
        return serial

    def port(self, device: int, up: bool, seconds_ago: float = 0) -> None:
        self.append(f"{device}.link", f"{int(time.time() - seconds_ago)} {'UP' if up else 'DOWN'}")

    def traffic(self, device: int, frames_per_s: int, pfc_per_s: int = 0) -> None:
        self.append(f"{device}.traffic", f"{int(time.time() * 1000)} {frames_per_s} {pfc_per_s}")

    def push(self, device: int, code: str, assertion: str, listed: bool = True) -> None:
        """A fault event from the library. As in the driver, the device's codes show it while it is raised, unless it
        is not `listed` there yet."""
        if listed and assertion != "one-off":
            self.set(f"{device}.health", code if assertion == "raised" else "")
        with (self.folder / "dcmi.events").open("a") as events:
            events.write(f"{device} {code} {ASSERTIONS.index(assertion)}\n")
