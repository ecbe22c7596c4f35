"""One simulated node's hccn_tool, npu-smi and msnpureport. node_tools.sh lists the state files."""
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve().with_name("node_tools.sh")


class NodeTools:
    """Makes a healthy, idle node's state folder. `number` keeps its addresses apart from other nodes'."""

    def __init__(self, folder: Path, number: int = 0, devices: int = 8, dies: int = 1) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("hccn_tool", "npu-smi", "msnpureport"):
            (folder / name).symlink_to(SCRIPT)
        self.addresses = [f"198.18.{number}.{device + 1}" for device in range(devices)]
        self.set("devices", devices)
        self.set("dies", dies)
        for device, address in enumerate(self.addresses):
            self.set(f"{device}.ip", address)
        self.set("hccn.conf", "\n".join(f"address_{device}={address}\nnetmask_{device}=255.255.0.0\nmtu_{device}=8192"
                                        for device, address in enumerate(self.addresses)))

    def agent_flags(self) -> list[str]:
        return [f"--{flag}={self.folder / name}" for flag, name in
                (("hccn-tool", "hccn_tool"), ("npu-smi", "npu-smi"), ("hccn-conf", "hccn.conf"))]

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

    def port(self, device: int, up: bool, seconds_ago: float = 0) -> None:
        self.append(f"{device}.link", f"{int(time.time() - seconds_ago)} {'UP' if up else 'DOWN'}")

    def traffic(self, device: int, frames_per_s: int, pfc_per_s: int = 0) -> None:
        self.append(f"{device}.traffic", f"{int(time.time() * 1000)} {frames_per_s} {pfc_per_s}")
